/** Classifies the error of a run. */
import type { FailedEvent, FailureCause, RateLimitedEvent } from "../clients/run_events.ts";

export type RunError = FailedEvent | RateLimitedEvent;
export type ErrorCause = FailureCause | "rate_limit" | "usage_limit" | "missing_variable";

/** For errors without a structured cause. The first match wins. */
const MESSAGE_PATTERNS: readonly (readonly [ErrorCause, RegExp])[] = [
  ["missing_variable", /(missing|unset|undefined) env\w* var|env\w* var\w*\b.{0,80}\b(not set|missing|empty)/i],
  ["billing", /\b402\b|credit balance|out of credits|insufficient.(credit|quota|balance|funds)/i],
  ["usage_limit", /usage limit|hit your [\w -]*limit|daily quota/i],
  ["rate_limit", /\b429\b|rate.?limit|too many requests|quota|resource.exhausted/i],
  [
    "authentication",
    /\b401\b|unauthori[sz]ed|unauthenticated|authentication|auth method|\/login|log(ged)? ?in\b|api.key/i,
  ],
  ["provider_unavailable", /\b(50[0234]|529)\b(?!:\d)|overloaded|service unavailable|bad gateway/i],
  ["network", /\bE(CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN|NETUNREACH)\b|fetch failed|connection error/i],
];

export function getErrorCause(error: RunError): ErrorCause {
  if (error.type === "rate_limited") return error.isQuotaExhausted ? "usage_limit" : "rate_limit";
  return error.cause === "unknown" ? classifyMessage(error.message) : error.cause;
}

export function classifyMessage(message: string): ErrorCause {
  return MESSAGE_PATTERNS.find(([, pattern]) => pattern.test(message))?.[0] ?? "unknown";
}

/** Whether the provider was unreachable or unavailable, so that the same request may succeed later. */
export function isOutageError(error: RunError): boolean {
  return ["network", "provider_unavailable"].includes(getErrorCause(error));
}
