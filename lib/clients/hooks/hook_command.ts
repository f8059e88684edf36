/** Formats and parses a hook's command line for the shell that the client uses. */
import { Buffer } from "node:buffer";
import { join, split } from "shlex";
import { isShellSafeWord, quoteShellWord, type ShellKind } from "../../util/shell.ts";
import type { ClientAdapter } from "../client_adapter.ts";

const ENCODED_COMMAND_PREFIX = "powershell -NoProfile -NonInteractive -EncodedCommand ";
/** Matches one single-quoted, double-quoted or unquoted argument in a PowerShell or cmd.exe command line. */
const WINDOWS_ARGUMENT_PATTERN = /['‘’‚‛]((?:[^'‘’‚‛]|['‘’‚‛]{2})*)['‘’‚‛]|"([^"]*)"|\S+/g;

export function getHookShell({ hooks }: ClientAdapter): ShellKind {
  return Deno.build.os === "windows" ? hooks?.windowsShell ?? "powershell" : "sh";
}

export function formatHookCommand(words: readonly string[], shell: ShellKind): string {
  if (shell === "sh") return join([...words]);
  if (words.every(isShellSafeWord)) return words.join(" ");
  // Without the operator, PowerShell prints a quoted program's path instead of running it.
  const line = `& ${words.map((word) => quoteShellWord(word, "powershell")).join(" ")}`;
  // Encode the command: cmd.exe expands %NAME% even in quotes, and some clients escape quotes before passing them on.
  return shell === "cmd" ? ENCODED_COMMAND_PREFIX + Buffer.from(line, "utf16le").toString("base64") : line;
}

/** Decodes a PowerShell `-EncodedCommand` line. Returns any other `line` unchanged. */
export function decodeHookCommand(line: string): string {
  return line.startsWith(ENCODED_COMMAND_PREFIX)
    ? Buffer.from(line.slice(ENCODED_COMMAND_PREFIX.length), "base64").toString("utf16le")
    : line;
}

/** Splits `line`, written by `setup` or by the user, into arguments by the quoting rules of `shell`. */
export function splitCommandLine(line: string, shell: ShellKind): string[] {
  if (shell === "sh") return split(line);
  return [...decodeHookCommand(line).replace(/^& /, "").matchAll(WINDOWS_ARGUMENT_PATTERN)]
    .map(([bare, single, double]) => single?.replace(/(['‘’‚‛])./g, "$1") ?? double ?? bare);
}
