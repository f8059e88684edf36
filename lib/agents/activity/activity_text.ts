/** Describes run events for the user: tool names, paths and commands, and never file contents or model output. */
import { isAbsolute, sep } from "node:path";
import { split } from "shlex";
import type { RunEvent, ToolCallEvent } from "../../clients/run_events.ts";
import { MAX_ACTIVITY_CHARS } from "../../limits.ts";
import { truncateText } from "../../mail/model/text.ts";
import { getRelativeSegments } from "../../util/paths.ts";
import { redactInlineCredentials, redactSecrets, type SecretSource } from "../secrets.ts";

/** Codex passes each command to a login shell as one quoted argument. */
const SHELL_WRAPPER = /^\S*sh -l?c (?=["'])/;
/** A line break or a here-document, after which a command may hold a file's contents. */
const COMMAND_BODY_START = /[\r\n]|<</;
/** Bounds the cost of redacting by pattern. Exceeds `MAX_ACTIVITY_CHARS`, because redaction shortens a text. */
const MAX_SCANNED_CHARS = 2_000;

export interface ActivitySource {
  /** The client's working directory. Paths in it are shown relative to it. */
  readonly directory: string;
  /** Shown as `~`. */
  readonly home: string;
  readonly secrets: readonly SecretSource[];
}

/** Returns the sanitized description of `event`, or `undefined` for an event that does not change the activity. */
export function describeRunEvent(event: RunEvent, source: ActivitySource): string | undefined {
  if (event.type === "tool_call") return sanitizeActivity(describeToolCall(event, source), source.secrets);
  if (event.type === "text") return "writing";
  if (event.type === "rate_limited" && event.willRetry) return "waiting for a rate limit";
  if (event.type === "failed" && event.willRetry) return "retrying a failed model request";
}

/** Returns `text` as one line of at most `MAX_ACTIVITY_CHARS`, without secrets and without control characters. */
export function sanitizeActivity(text: string, secrets: readonly SecretSource[]): string {
  const redacted = redactInlineCredentials(truncateText(redactAllSecrets(text, secrets), MAX_SCANNED_CHARS));
  const line = redacted.replace(/[\s\p{Cc}\p{Cf}]+/gu, " ").trim().toWellFormed();
  return line.length > MAX_ACTIVITY_CHARS ? `${truncateText(line, MAX_ACTIVITY_CHARS - 1)}…` : line;
}

function describeToolCall({ tool, kind, target }: ToolCallEvent, source: ActivitySource): string {
  // A search pattern can quote a file.
  if (kind === "search") return "searching files";
  if (kind === "mail") return "using the mailbox";
  // The model chooses the arguments, so `target` can have any JSON type.
  if (kind === "other" || typeof target !== "string" || !target) return `using ${tool}`;
  // Redact first: a secret that has been cut or rewritten no longer matches its variable.
  const redacted = redactAllSecrets(target, source.secrets);
  if (kind === "command") return `running ${formatCommand(redacted, source)}`;
  return `${kind === "read" ? "reading" : "editing"} ${formatPath(redacted, source)}`;
}

function formatPath(path: string, { directory, home }: ActivitySource): string {
  if (!isAbsolute(path)) return path;
  const segments = getRelativeSegments(directory, path);
  if (segments) return segments.join("/") || ".";
  const homeSegments = getRelativeSegments(home, path);
  return homeSegments ? ["~", ...homeSegments].join("/") : path;
}

function formatCommand(command: string, { directory, home, secrets }: ActivitySource): string {
  const script = redactAllSecrets(unwrapShellCommand(command), secrets).trim();
  const [firstLine] = script.split(COMMAND_BODY_START, 1);
  const createPathPattern = (path: string, suffix: string): RegExp =>
    new RegExp(`(?<![\\w./-])${RegExp.escape(path)}${suffix}`, "g");
  const pathEnd = "(?![\\w.-])";
  return firstLine
    .replace(createPathPattern(directory + sep, "(?=[\\w.])"), "")
    .replace(createPathPattern(directory, pathEnd), ".")
    .replace(createPathPattern(home, pathEnd), "~") + (firstLine.length < script.length ? " …" : "");
}

function unwrapShellCommand(command: string): string {
  if (!SHELL_WRAPPER.test(command)) return command;
  try {
    return split(command).slice(2).join(" ");
  } catch {
    // The command has an unterminated quote.
    return command;
  }
}

function redactAllSecrets(text: string, secrets: readonly SecretSource[]): string {
  return secrets.reduce(redactSecrets, text);
}
