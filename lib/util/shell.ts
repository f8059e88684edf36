/** Quoting and invocation for the shells in which users and clients run commands. */
import { type Environment, getHomeDirectory } from "./environment.ts";

/** `sh` covers every shell with compatible quoting, including fish and Git Bash. */
export type ShellKind = "sh" | "powershell" | "cmd";

/** Detects the user's interactive shell from `env`. */
export function detectShell(env: Environment): ShellKind {
  if (env.SHELL) return /\bpwsh/.test(env.SHELL) ? "powershell" : "sh";
  if (Deno.build.os !== "windows") return "sh";
  // cmd.exe sets `PROMPT` even when it runs a command wrapper for PowerShell. PowerShell is recognized by the user's
  // module directory in `PSModulePath`.
  return env.PROMPT && !env.PSModulePath?.includes(getHomeDirectory(env) ?? "") ? "cmd" : "powershell";
}

/** Returns whether `word` needs no quoting in any shell. */
export function isShellSafeWord(word: string): boolean {
  return /^(?![@~])[\p{L}\p{N}_./:=+@~-]+$/u.test(word);
}

export function quoteShellWord(word: string, shell: ShellKind): string {
  if (isShellSafeWord(word)) return word;
  if (shell === "cmd") return `"${word}"`;
  // PowerShell treats curly quotes as straight quotes.
  return `'${shell === "sh" ? word.replaceAll("'", `'\\''`) : word.replace(/['‘’‚‛]/g, "$&$&")}'`;
}

/** Returns the command that sets the environment variable `name` for subsequent commands. */
export function formatVariableAssignment(name: string, value: string, shell: ShellKind): string {
  if (shell === "sh") return `export ${name}=${quoteShellWord(value, shell)}`;
  if (shell === "cmd") return `set "${name}=${value}"`;
  return `$env:${name} = ${isShellSafeWord(value) ? `'${value}'` : quoteShellWord(value, shell)}`;
}

/**
 * Returns `command` with the variable `name` set to the single line in `file`, so that the value is never displayed.
 */
export function formatCommandWithFileVariable(name: string, file: string, command: string, shell: ShellKind): string {
  const path = quoteShellWord(file, shell);
  if (shell === "sh") return `${name}="$(cat ${path})" ${command}`;
  if (shell === "cmd") return `set /p ${name}=<${path} & ${command}`;
  return `$env:${name} = Get-Content -LiteralPath ${path}; ${command}`;
}

/** Returns the program and arguments that run `line` in `shell`. */
export function buildShellInvocation(shell: ShellKind, line: string, env: Environment, program?: string) {
  if (shell === "sh") return { program: program ?? "/bin/sh", args: ["-c", line] };
  if (shell === "powershell") {
    return { program: program ?? "powershell.exe", args: ["-NoProfile", "-NonInteractive", "-Command", line] };
  }
  return { program: env.ComSpec ?? "cmd.exe", args: ["/d", "/s", "/c", `"${line}"`], windowsRawArguments: true };
}
