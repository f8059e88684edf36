/** Parses the output of `opencode run --format=json`, versions 1 and 2, and the reports of opencode_run_plugin.js. */
import { SERVER_NAME } from "../../client_adapter.ts";
import type {
  FailedEvent,
  FailureCause,
  RateLimitedEvent,
  RunEvent,
  RunOutputParser,
  ToolCallEvent,
} from "../../run_events.ts";

/** opencode 1 sets `name` and `data`. opencode 2 sets the other properties. */
interface OpencodeError {
  readonly name?: string;
  readonly data?: { readonly message?: string; readonly statusCode?: number; readonly responseBody?: string };
  readonly type?: string;
  readonly message?: string;
  readonly status?: number;
  readonly response?: { readonly body?: string };
}

interface TokenCounts {
  readonly total?: number;
  readonly input?: number;
  readonly output?: number;
  readonly reasoning?: number;
  readonly cache?: { readonly read: number; readonly write: number };
}

interface MessagePart {
  readonly messageID?: string;
  readonly text?: string;
  readonly tool?: string;
  readonly state?: {
    readonly input?: { readonly filePath?: string; readonly path?: string; readonly pattern?: string };
    readonly error?: string;
  };
  readonly reason?: string;
  readonly cost?: number;
  readonly tokens?: TokenCounts;
}

export interface OpencodeOutput {
  readonly type: string;
  readonly sessionID?: string;
  readonly part?: MessagePart;
  readonly error?: OpencodeError;
}

type PluginReport =
  | { readonly type: "loaded" | "idle" }
  | { readonly type: "summary"; readonly messageId: string }
  | { readonly type: "retry"; readonly error: OpencodeError; readonly delayMs: number; readonly retryAt: number };

const REPORT_PREFIX = "mcpmessage-report ";
/** A longer retry delay comes from the provider's `Retry-After` header, and means that a quota is exhausted. */
const MAX_RETRY_DELAY_MS = 120_000;
/** opencode 2 caps `Retry-After` at this delay, so the reset time is unknown when the delay equals this value. */
const CAPPED_RETRY_DELAY_MS = 900_000;
/** opencode's backoff is exponential, so a retry after this total delay would at least double the run's outage. */
const MAX_TOTAL_RETRY_DELAY_MS = 60_000;

const TOOL_KINDS: Readonly<Record<string, ToolCallEvent["kind"]>> = {
  read: "read",
  grep: "search",
  glob: "search",
  edit: "edit",
  write: "edit",
  patch: "edit",
  apply_patch: "edit",
};

/** The first pattern that matches "STATUS TYPE MESSAGE BODY" determines the failure cause. */
const ERROR_PATTERNS: readonly (readonly [RegExp, FailureCause | "quota" | "rate_limit"])[] = [
  [/^402 |insufficient.(quota|balance|credits|funds)|credit balance|CreditsError/i, "billing"],
  [/usage.?limit|provider\.quota|daily quota/i, "quota"],
  [/^429 |provider\.rate-limit/, "rate_limit"],
  [/^40[13] |ProviderAuthError|provider\.auth|API key is missing/i, "authentication"],
  [/^5\d\d |provider\.internal|overloaded/i, "provider_unavailable"],
  [
    /provider\.(transport|timeout)|(cannot|unable to) connect|fetch failed|socket|ECONN|ENOTFOUND|timed out/i,
    "network",
  ],
  [/Session not found/i, "conversation_not_found"],
];

const INCOMPLETE_REASONS: Readonly<Record<string, string>> = {
  "length": "it reached its output token limit",
  "content-filter": "the provider's content filter stopped it",
  "tool-calls": "it stopped after a tool call, without an answer",
};

function parseError({ data, ...error }: OpencodeError): FailedEvent | RateLimitedEvent {
  const [status, type] = [data?.statusCode ?? error.status, error.name ?? error.type];
  const text = data?.message ?? error.message ?? type;
  const description = [status, type, text, data?.responseBody ?? error.response?.body].join(" ");
  const cause = ERROR_PATTERNS.find(([pattern]) => pattern.test(description))?.[1] ?? "unknown";
  const message = [status, text].join(" ").trim();
  if (cause === "quota") return { type: "rate_limited", message, isQuotaExhausted: true };
  return cause === "rate_limit" ? { type: "rate_limited", message } : { type: "failed", cause, message };
}

function parseRetry({ error, delayMs, retryAt }: Extract<PluginReport, { type: "retry" }>): RunEvent {
  const event = parseError(error);
  if (event.type === "failed") return event.cause === "billing" ? event : { ...event, willRetry: true };
  if (delayMs <= MAX_RETRY_DELAY_MS) return event.isQuotaExhausted ? event : { ...event, willRetry: true };
  return { ...event, isQuotaExhausted: true, ...delayMs !== CAPPED_RETRY_DELAY_MS && { resetsAt: retryAt } };
}

function parseToolCall({ tool = "", state }: MessagePart): ToolCallEvent {
  const kind = tool.startsWith(`${SERVER_NAME}_`) ? "mail" : TOOL_KINDS[tool] ?? "other";
  return {
    type: "tool_call",
    tool,
    kind,
    target: state?.input?.pattern ?? state?.input?.filePath ?? state?.input?.path,
  };
}

function countTokens({ total, input = 0, output = 0, reasoning = 0, cache }: TokenCounts = {}): number {
  return total ?? input + output + reasoning + (cache?.read ?? 0) + (cache?.write ?? 0);
}

export function createOpencodeParser(): RunOutputParser<OpencodeOutput> {
  /** The ids of the compaction summary messages, which are excluded from the answer. */
  const summaryIds = new Set<string | undefined>();
  let isPluginLoaded = false;
  let finishReason: string | undefined;
  let isContinuation = false;
  /** The sum of the retry delays since the last model response. */
  let totalRetryDelayMs = 0;
  /** Reported only when the run ends, because opencode recovers from some errors, such as a context overflow. */
  let lastError: OpencodeError | undefined;

  function finishRun(): RunEvent[] {
    if (lastError) return [parseError(lastError)];
    if (finishReason === undefined) return [];
    if (!isPluginLoaded) {
      return [{ type: "failed", cause: "unknown", message: "opencode did not load the plugin that grants its tools." }];
    }
    if (finishReason === "stop") return [{ type: "completed" }];
    const incompleteReason = INCOMPLETE_REASONS[finishReason] ?? `its response ended with reason "${finishReason}"`;
    return [{ type: "completed", incompleteReason }];
  }

  function parseReport(report: PluginReport): RunEvent[] {
    if (report.type === "loaded") isPluginLoaded = true;
    if (report.type === "summary") summaryIds.add(report.messageId);
    if (report.type === "retry") {
      const event = totalRetryDelayMs >= MAX_TOTAL_RETRY_DELAY_MS ? parseError(report.error) : parseRetry(report);
      totalRetryDelayMs += report.delayMs;
      return [event];
    }
    return report.type === "idle" ? finishRun() : [];
  }

  return {
    parseOutput({ type, sessionID, part = {}, error }) {
      const isSummary = summaryIds.has(part.messageID);
      switch (type) {
        case "step_start":
          finishReason = undefined;
          return sessionID ? [{ type: "started", conversationId: sessionID }] : [];
        case "text": {
          if (isSummary || !part.text) return [];
          const event = { type, text: part.text, ...isContinuation && { isContinuation } };
          isContinuation = false;
          return [event];
        }
        case "tool_use":
          return [parseToolCall(part)];
        case "step_finish":
          totalRetryDelayMs = 0;
          if (!isSummary) finishReason = part.reason ?? "unknown";
          if (finishReason === "stop") lastError = undefined;
          isContinuation = finishReason === "length";
          return [{ type: "usage", scope: "request", tokens: countTokens(part.tokens), costUsd: part.cost }];
        case "error":
          lastError = error;
          return [];
        default:
          return [];
      }
    },
    parseLogLine(line) {
      if (line.startsWith(REPORT_PREFIX)) return parseReport(JSON.parse(line.slice(REPORT_PREFIX.length)));
      return /Session not found/i.test(line)
        ? [{ type: "failed", cause: "conversation_not_found", message: line }]
        : [];
    },
    parseExit: finishRun,
  };
}
