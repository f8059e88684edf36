/** Parses the output of `codex exec --json`. Its errors have a message and no structured fields. */
import type { FailedEvent, FailureCause, RateLimitedEvent, RunEvent, RunOutputParser } from "../../run_events.ts";
import { isQuotaResetTime } from "../common/quota.ts";

interface CodexItem {
  readonly id: string;
  readonly type: string;
  readonly text?: string;
  readonly message?: string;
  readonly command?: string;
  readonly tool?: string;
  readonly changes?: readonly { readonly path: string }[];
}

export interface CodexOutput {
  readonly type: string;
  readonly thread_id?: string;
  readonly item?: CodexItem;
  readonly message?: string;
  readonly error?: { readonly message: string };
  readonly usage?: { readonly input_tokens: number; readonly output_tokens: number };
}

const RETRY_PREFIX = /^Reconnecting\.\.\. (?:\d+\/\d+|waiting for network) \((.*)\)$/s;
const INCOMPLETE_RESPONSE = /Incomplete response returned, reason: (\w+)/;
const QUOTA_EXHAUSTED_PATTERN = /hit your usage limit/;
const RATE_LIMIT_PATTERN = /status:? 429|rate limit/i;
const MISSING_VARIABLE = /^Missing environment variable: `(\w+)`/;
/** Matches the warning that an administrator's requirements have overridden the run's permission profile. */
const PROFILE_REJECTED_PATTERN = /`(permission_profile|sandbox_mode)` is disallowed by requirements/;
/** The first pattern that matches the error message determines the failure cause. */
const CAUSE_PATTERNS: readonly (readonly [FailureCause, RegExp])[] = [
  ["billing", /^Quota exceeded|out of credits|spend (cap|limit)|upgrade to Plus: |status:? 402/],
  ["unsupported_version", /requires a newer version of Codex/],
  ["authentication", /status:? 401|could not be refreshed|sign in again|not logged in/i],
  ["provider_unavailable", /status:? 5\d\d|experiencing high demand|at capacity|capacity (is )?unavailable/],
  ["network", /Connection failed|error sending request|stream disconnected|request timed out|waiting for network/],
];
/** Matches the stderr lines that Codex prints when it exits before starting a turn. */
const FATAL_LOG_PATTERNS: readonly (readonly [FailureCause, RegExp])[] = [
  ["conversation_not_found", /^Error:.*(no rollout found|thread not found)/i],
  ["unsupported_version", /^error: (unexpected argument|unrecognized subcommand)/],
];

export function createCodexParser(getNow: () => number = Date.now): RunOutputParser<CodexOutput> {
  const reportedItemIds = new Set<string>();

  function parseItem(item: CodexItem, isCompleted: boolean): RunEvent[] {
    if (item.type === "agent_message") return isCompleted && item.text ? [{ type: "text", text: item.text }] : [];
    if (item.type === "error") return parseWarning(item.message ?? "");
    // Deduplicate by `item.id`: most tool calls emit a start and a completion event, and some only the latter.
    if (reportedItemIds.has(item.id)) return [];
    reportedItemIds.add(item.id);
    return parseToolCall(item);
  }

  return {
    parseOutput({ type, thread_id, item, message = "", error, usage }) {
      if (type === "thread.started" && thread_id) return [{ type: "started", conversationId: thread_id }];
      if (item) return parseItem(item, type === "item.completed");
      if (type === "turn.failed") return parseTurnFailure(error?.message ?? "", getNow());
      // Only reconnection errors are handled here, because `turn.failed` repeats every other `error` event.
      if (type === "error" && message.startsWith("Reconnecting...")) {
        return [{ ...classifyError(message.replace(RETRY_PREFIX, "$1"), getNow()), willRetry: true }];
      }
      if (type !== "turn.completed") return [];
      const tokens = usage && usage.input_tokens + usage.output_tokens;
      return [{ type: "usage", scope: "conversation", tokens }, { type: "completed" }];
    },
    parseLogLine(message) {
      const cause = FATAL_LOG_PATTERNS.find(([, pattern]) => pattern.test(message))?.[0];
      return cause ? [{ type: "failed", cause, message }] : [];
    },
  };
}

function parseToolCall({ type, command = "", changes = [], tool = type }: CodexItem): RunEvent[] {
  if (type === "command_execution") return [{ type: "tool_call", tool, kind: "command", target: command }];
  if (type === "file_change") {
    return changes.map(({ path }) => ({ type: "tool_call", tool, kind: "edit", target: path }));
  }
  // The mail server is a run's only MCP server.
  if (type === "mcp_tool_call") return [{ type: "tool_call", tool, kind: "mail" }];
  // `exec` only wraps other calls, which have their own items.
  return type === "tool_call" && tool !== "exec" ? [{ type: "tool_call", tool, kind: "other" }] : [];
}

function parseWarning(message: string): RunEvent[] {
  if (!PROFILE_REJECTED_PATTERN.test(message)) return [];
  const remediation = 'Ask your administrator to allow the permission profile "mcpmessage_agent" in requirements.toml.';
  return [{ type: "failed", cause: "sandbox_unavailable", message, remediation }];
}

function parseTurnFailure(message: string, now: number): RunEvent[] {
  const reason = message.match(INCOMPLETE_RESPONSE)?.[1];
  if (reason === undefined) return [classifyError(message, now)];
  const incompleteReason = reason === "max_output_tokens"
    ? "it reached its output token limit"
    : `the provider stopped the response (${reason})`;
  return [{ type: "completed", incompleteReason }];
}

function classifyError(message: string, now: number): FailedEvent | RateLimitedEvent {
  const variable = message.match(MISSING_VARIABLE)?.[1];
  if (variable) {
    const remediation = `Set ${variable}, and run "mcpmessage agent set NAME --env ${variable}".`;
    return { type: "failed", cause: "authentication", message, remediation };
  }
  const cause = CAUSE_PATTERNS.find(([, pattern]) => pattern.test(message))?.[0];
  const isUsageLimit = QUOTA_EXHAUSTED_PATTERN.test(message);
  if (isUsageLimit || (cause !== "billing" && RATE_LIMIT_PATTERN.test(message))) {
    const resetsAt = parseResetTime(message, now);
    const isQuotaExhausted = isUsageLimit || isQuotaResetTime(resetsAt, now);
    return { type: "rate_limited", message, resetsAt, isQuotaExhausted };
  }
  return { type: "failed", cause: cause ?? "unknown", message };
}

/** Parses "10:01 AM" (today) and "Jan 11th, 2027 8:01 AM" as local time, and "2027-01-08 07:02:49 UTC". */
function parseResetTime(message: string, now: number): number | undefined {
  const text = message.match(/try again at (.+?(?:[AP]M|UTC))/i)?.[1]?.replace(/(?<=\d)(st|nd|rd|th),/, ",");
  if (text === undefined) return undefined;
  return Date.parse(/^\d+:/.test(text) ? `${new Date(now).toDateString()} ${text}` : text) || undefined;
}
