/** Parses Claude Code's `stream-json` output into run events. */
import { SERVER_NAME } from "../../client_adapter.ts";
import type { FailedEvent, FailureCause, RateLimitedEvent, RunEvent, RunOutputParser } from "../../run_events.ts";
import { isQuotaResetTime } from "../common/quota.ts";
import { createToolCallEvent, type ToolKinds } from "../common/tool_call_event.ts";
import { type ClaudeCodeUsage, createTokenCounter, sumTokens } from "./token_counter.ts";

interface ContentBlock {
  readonly type: string;
  readonly text?: string;
  readonly name?: string;
  readonly input?: Readonly<Record<string, unknown>>;
}

export interface ClaudeCodeOutput {
  readonly type: string;
  readonly subtype?: string;
  readonly session_id?: string;
  readonly message?: {
    readonly id?: string;
    readonly usage?: ClaudeCodeUsage;
    readonly model?: string;
    readonly content: string | readonly ContentBlock[];
  };
  /** Marks a user message that the client wrote, such as its request to continue a truncated response. */
  readonly isSynthetic?: boolean;
  /** The category of an API error, on a retry and on the assistant message that holds the error's text. */
  readonly error?: string;
  readonly attempt?: number;
  readonly retry_delay_ms?: number;
  readonly error_status?: number | null;
  readonly api_error?: string;
  readonly api_error_status?: number | null;
  readonly rate_limit_info?: { readonly status: string; readonly resetsAt?: number };
  readonly result?: string;
  readonly stop_reason?: string | null;
  readonly is_error?: boolean;
  readonly errors?: readonly string[];
  readonly total_cost_usd?: number;
  readonly usage?: ClaudeCodeUsage;
}

/** Claude Code refreshes an expired token after the first rejection, but retries an invalid token for minutes. */
const MAX_AUTHENTICATION_ATTEMPTS = 3;
/** The cap of Claude Code's own backoff, 32 s plus 25% jitter. Only a longer retry delay must be the provider's. */
const MAX_CLIENT_BACKOFF_MS = 40_000;
const TOOL_KINDS: ToolKinds = {
  Read: "read",
  Grep: "search",
  Glob: "search",
  Edit: "edit",
  Write: "edit",
  Bash: "command",
};
/** Maps an `api_error` value or an error category to its failure cause. */
const FAILURE_CAUSES: Readonly<Record<string, FailureCause>> = {
  authentication_failed: "authentication",
  oauth_org_not_allowed: "authentication",
  cloud_credential_error: "authentication",
  billing_error: "billing",
  connection_failed: "network",
  overloaded: "provider_unavailable",
  server_error: "provider_unavailable",
};
/** Maps an `api_error` or `stop_reason` value to the reason why the response is incomplete. */
const INCOMPLETE_REASONS: Readonly<Record<string, string>> = {
  max_output_tokens: "it reached its output token limit",
  max_tokens: "it reached its output token limit",
  model_context_window_exceeded: "its context window is full",
  refusal: "the provider's safety filter stopped it",
};

export function createClaudeCodeParser(): RunOutputParser<ClaudeCodeOutput> {
  const countNewTokens = createTokenCounter();
  let hasText = false;
  let lastBlock: "text" | "truncated_text" | "other" = "other";
  let errorCategory: string | undefined;
  let resetsAt: number | undefined;

  function parseBlock({ type, text, name = "", input }: ContentBlock): RunEvent[] {
    if (type === "tool_use") {
      lastBlock = "other";
      return [createToolCallEvent(name, input, TOOL_KINDS, `mcp__${SERVER_NAME}__`)];
    }
    if (type !== "text" || !text) return [];
    const isContinuation = lastBlock === "truncated_text";
    [hasText, lastBlock] = [true, "text"];
    return [{ type: "text", text, isContinuation }];
  }

  function parseResult(output: ClaudeCodeOutput): RunEvent[] {
    const { api_error = "", api_error_status, stop_reason, is_error, result, errors, subtype } = output;
    const incompleteReason = INCOMPLETE_REASONS[api_error] ?? INCOMPLETE_REASONS[stop_reason ?? ""];
    if (!is_error || (incompleteReason && hasText)) {
      const text: RunEvent[] = hasText || !result ? [] : [{ type: "text", text: result }];
      return [...text, { type: "completed", incompleteReason }];
    }
    const message = result ?? errors?.join(" ") ?? subtype ?? "";
    if (api_error === "usage_limit_reached" || (api_error_status === 429 && resetsAt)) {
      return [{ type: "rate_limited", message, resetsAt, isQuotaExhausted: true }];
    }
    const category = api_error in FAILURE_CAUSES ? api_error : errorCategory;
    return parseMessage(message) ?? [createErrorEvent(message, category, api_error_status)];
  }

  return {
    parseOutput(output) {
      const { type, subtype, session_id, message, error, rate_limit_info } = output;
      if (type === "result") return [...parseUsage(output), ...parseResult(output)];
      if (type === "system" && subtype === "api_retry") return [parseRetry(output)];
      if (type === "system" && session_id) return [{ type: "started", conversationId: session_id }];
      if (type === "user" && output.isSynthetic && lastBlock === "text") lastBlock = "truncated_text";
      // A run with extra usage continues after status "rejected", so only the result event reports the rate limit.
      if (rate_limit_info) {
        const { status, resetsAt: seconds } = rate_limit_info;
        resetsAt = status === "rejected" && seconds ? seconds * 1000 : undefined;
      }
      if (type !== "assistant" || !Array.isArray(message?.content)) return [];
      errorCategory = error;
      if (error || message.model === "<synthetic>") return [];
      return [...message.content.flatMap(parseBlock), ...countNewTokens(message)];
    },
    parseLogLine: (line) => parseMessage(line) ?? [],
  };
}

/** Classifies by `message` text the failures that have no structured field. */
function parseMessage(message: string): RunEvent[] | undefined {
  if (/^error: (unknown option|option .* is invalid)/.test(message)) {
    return [{ type: "failed", cause: "unsupported_version", message }];
  }
  if (/No conversation found/.test(message)) return [{ type: "failed", cause: "conversation_not_found", message }];
}

function parseUsage({ usage, total_cost_usd }: ClaudeCodeOutput): RunEvent[] {
  // The result of an interrupted run has zero counts, which must not replace the counts of its requests.
  const tokens = sumTokens(usage) || undefined;
  return [{ type: "usage", scope: "run", tokens }, { type: "usage", scope: "conversation", costUsd: total_cost_usd }];
}

function parseRetry({ error = "unknown", error_status, attempt = 1, retry_delay_ms = 0 }: ClaudeCodeOutput): RunEvent {
  const category = error === "unknown" && !error_status ? "connection_failed" : error;
  const message = error_status ? `HTTP ${error_status} (${category})` : category;
  const willRetry = FAILURE_CAUSES[category] !== "authentication" || attempt < MAX_AUTHENTICATION_ATTEMPTS;
  const event = { ...createErrorEvent(message, category, error_status), willRetry };
  if (event.type !== "rate_limited" || retry_delay_ms <= MAX_CLIENT_BACKOFF_MS) return event;
  const now = Date.now();
  const resetsAt = now + Math.round(retry_delay_ms);
  return { ...event, resetsAt, isQuotaExhausted: isQuotaResetTime(resetsAt, now) };
}

function createErrorEvent(message: string, category = "", status?: number | null): FailedEvent | RateLimitedEvent {
  const cause = FAILURE_CAUSES[category] ?? (status && status >= 500 ? "provider_unavailable" : "unknown");
  const isRateLimit = cause === "unknown" && (category === "rate_limit" || status === 429);
  return isRateLimit ? { type: "rate_limited", message } : { type: "failed", cause, message };
}
