/** Parses Gemini CLI's `stream-json` output, its log and its record of the model's responses into run events. */
import { SERVER_NAME } from "../../client_adapter.ts";
import type { FailedEvent, FailureCause, RateLimitedEvent, RunEvent, RunOutputParser } from "../../run_events.ts";
import { isQuotaResetTime } from "../common/quota.ts";
import { createToolCallEvent, type ToolKinds } from "../common/tool_call_event.ts";

export interface GeminiOutput {
  readonly type: string;
  readonly session_id?: string;
  readonly role?: string;
  readonly content?: string;
  readonly tool_name?: string;
  readonly parameters?: Readonly<Record<string, unknown>>;
  readonly message?: string;
  readonly status?: string;
  readonly error?: { readonly message: string };
  readonly stats?: { readonly total_tokens: number };
}

interface Candidate {
  readonly content?: { readonly parts?: readonly { readonly text?: string; readonly thought?: boolean }[] };
  readonly finishReason?: string;
}

type ErrorEvent = FailedEvent | RateLimitedEvent;

const TOOL_KINDS: ToolKinds = {
  read_file: "read",
  list_directory: "search",
  glob: "search",
  grep_search: "search",
  write_file: "edit",
  replace: "edit",
};
/** The first pattern that matches the error message determines the failure cause. */
const FAILURE_PATTERNS: readonly (readonly [FailureCause | "rate_limit", RegExp])[] = [
  ["conversation_not_found", /Error resuming session|Invalid session identifier|No previous sessions/i],
  ["unsupported_version", /^Unknown arguments?: /],
  ["billing", /credits are depleted|BILLING_DISABLED|requires billing|insufficient.*credits/i],
  ["rate_limit", /\b429\b|RESOURCE_EXHAUSTED|quota|exhausted your/i],
  ["authentication", /\b401\b|UNAUTHENTICATED|API.key.(not.valid|invalid|expired)|IneligibleTierError/i],
  ["provider_unavailable", /(status|code)\W{1,4}5\d\d\b|5xx error|UNAVAILABLE|overloaded/i],
  ["network", /fetch failed|\bE(CONN\w+|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|terminated/],
];
/** Matches the log lines that report a startup failure. Other lines may quote a file or a retried error. */
const STARTUP_ERROR = /^(Error resuming session|Invalid session identifier|No previous sessions|Unknown arguments?: )/i;
const LOGIN_ERROR =
  /IneligibleTierError|Please set an Auth method|Manual authorization is required|you must specify the GEMINI_API_KEY/;
const AUTHENTICATION_EXIT_CODE = 41;
/** Gemini CLI's exit code is the HTTP status of its last request, truncated to the low byte on POSIX. */
const EXIT_STATUSES = [401, 429, 500, 502, 503, 504, 529];

/**
 * stdout omits the finish reason, and includes the partial text of retried responses. The answer is therefore parsed
 * from `readResponseLog`, which returns the contents of the `--record-responses` file. stdout is the fallback if that
 * log is unavailable.
 */
export function createGeminiParser(readResponseLog: () => string): RunOutputParser<GeminiOutput> {
  let streamedText = "";
  let responseCount = 0;
  let incompleteReason: string | undefined;
  let lastWarning: string | undefined;
  let unclassifiedError: string | undefined;

  /** Returns the text since the last tool result. */
  function flushText(): RunEvent[] {
    const responses = parseResponseLog(readResponseLog());
    const response = responses.length > responseCount ? responses.at(-1) : undefined;
    const text = response?.text ?? streamedText;
    if (response) incompleteReason = getIncompleteReason(response.finishReason);
    [streamedText, responseCount] = ["", responses.length];
    return text.trim() ? [{ type: "text", text }] : [];
  }

  function parseResult({ status, error, stats }: GeminiOutput): RunEvent[] {
    const events: RunEvent[] = [...flushText(), { type: "usage", scope: "run", tokens: stats?.total_tokens }];
    if (!error) {
      const stopReason = lastWarning ?? (status === "error" ? "the client reported an error" : undefined);
      return [...events, { type: "completed", incompleteReason: stopReason ?? incompleteReason }];
    }
    const event = classifyError(error.message);
    if (event.type === "rate_limited" || event.cause !== "unknown") return [...events, event];
    unclassifiedError = error.message;
    return events;
  }

  return {
    parseOutput(output) {
      const { type, session_id, role, content = "", tool_name = "", parameters, message } = output;
      if (type === "init" && session_id) return [{ type: "started", conversationId: session_id }];
      if (type === "tool_use") return [createToolCallEvent(tool_name, parameters, TOOL_KINDS, `mcp_${SERVER_NAME}_`)];
      if (type === "tool_result") return flushText();
      if (type === "result") return parseResult(output);
      // An `error` event reports, for example, a loop or an invalid response. The result can still be "success".
      if (type === "error") lastWarning = `the client stopped it (${message})`;
      if (type !== "message" || role !== "assistant") return [];
      streamedText += content;
      // An empty text event signals that the provider is responding again after a retry.
      return [{ type: "text", text: "", isContinuation: true }];
    },
    parseLogLine(line) {
      if (STARTUP_ERROR.test(line.trim())) return [classifyError(line)];
      if (LOGIN_ERROR.test(line)) return [createLoginFailure(line)];
      if (!/^Attempt \d+ failed/.test(line)) return [];
      // Only a rate limit with a retry delay is logged without an HTTP status or a network error.
      const event = /Retrying after \d+ms/.test(line) ? { type: "rate_limited", message: line } as const : undefined;
      return [{ ...event ?? classifyError(line), willRetry: true }];
    },
    parseExit(exitCode) {
      const message = unclassifiedError ?? `Exit code ${exitCode}`;
      if (exitCode === AUTHENTICATION_EXIT_CODE) return [createLoginFailure(message)];
      const status = EXIT_STATUSES.find((status) => status === exitCode || status % 256 === exitCode);
      if (status) return [{ ...classifyError(`status ${status}`), message }];
      return unclassifiedError ? [{ type: "failed", cause: "unknown", message }] : flushText();
    },
  };
}

function classifyError(message: string): ErrorEvent {
  const [cause] = FAILURE_PATTERNS.find(([, pattern]) => pattern.test(message)) ?? ["unknown" as const];
  if (cause !== "rate_limit") return { type: "failed", cause, message };
  const delaySeconds = /retry (?:after|in) ([\d.]+)s/i.exec(message)?.[1];
  const now = Date.now();
  const resetsAt = delaySeconds ? now + Number(delaySeconds) * 1000 : undefined;
  const isQuotaExhausted = /daily quota|exhausted your/i.test(message) || isQuotaResetTime(resetsAt, now);
  return { type: "rate_limited", message, resetsAt, isQuotaExhausted };
}

function createLoginFailure(message: string): FailedEvent {
  return { type: "failed", cause: "authentication", message };
}

/** Returns the streamed responses in `log` that the client received completely. */
function parseResponseLog(log: string): { text: string; finishReason?: string }[] {
  return log.split("\n").slice(0, -1).map((line) => JSON.parse(line))
    .filter(({ method }) => method === "generateContentStream")
    .map(({ response }: { response: { candidates?: Candidate[] }[] }) => {
      const candidates = response.flatMap((chunk) => chunk.candidates?.slice(0, 1) ?? []);
      const parts = candidates.flatMap(({ content }) => content?.parts ?? []);
      return {
        text: parts.map(({ text = "", thought }) => thought ? "" : text).join(""),
        finishReason: candidates.findLast(({ finishReason }) => finishReason)?.finishReason,
      };
    });
}

function getIncompleteReason(finishReason?: string): string | undefined {
  if (finishReason === "STOP") return undefined;
  if (finishReason === "MAX_TOKENS") return "it reached its output token limit";
  return finishReason ? `the provider stopped it with the finish reason ${finishReason}` : "its response was cut off";
}
