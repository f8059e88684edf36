/** Reduces a run's events to its result. */
import type { RunEvent, UsageEvent } from "../clients/run_events.ts";
import type { RunError } from "./error_cause.ts";

type UsageFigures = Pick<UsageEvent, "tokens" | "costUsd">;

export interface RunReport {
  conversationId?: string;
  text: string;
  /** Whether the model has responded at all. */
  hasProgress: boolean;
  /** The first final error with a known cause, or else the latest error that no response has followed. */
  error?: RunError;
  isCompleted: boolean;
  incompleteReason?: string;
  runUsage: UsageFigures;
  conversationUsage: UsageFigures;
}

export function createRunReport(): RunReport {
  return { text: "", hasProgress: false, isCompleted: false, runUsage: {}, conversationUsage: {} };
}

/** Whether `event` shows that a model request has succeeded. */
export function isProgressEvent(event: RunEvent): boolean {
  if (event.type === "usage") return event.scope === "request" && Boolean(event.tokens);
  return event.type === "text" || event.type === "tool_call";
}

export function applyRunEvent(report: RunReport, event: RunEvent): void {
  if (event.type === "failed" || event.type === "rate_limited") {
    if (!report.error || supersedesError(event, report.error)) report.error = event;
    return;
  }
  report.hasProgress ||= isProgressEvent(event);
  if (report.error?.willRetry && (isProgressEvent(event) || event.type === "completed")) report.error = undefined;
  if (event.type === "started") report.conversationId ??= event.conversationId;
  if (event.type === "text") report.text += (event.isContinuation || !report.text ? "" : "\n\n") + event.text;
  if (event.type === "completed") {
    Object.assign(report, { isCompleted: true, incompleteReason: event.incompleteReason });
  }
  if (event.type === "usage") {
    const field = event.scope === "conversation" ? "conversationUsage" : "runUsage";
    // A client that fails may report a total of 0 after it has reported the tokens of its requests.
    const figures = addUsage({}, { ...event, tokens: event.tokens || undefined });
    report[field] = event.scope === "request" ? addUsage(report[field], figures) : { ...report[field], ...figures };
  }
}

/** Returns the report of a run whose client was started again after `earlier`. */
export function mergeRunReports<Report extends RunReport>(earlier: RunReport, later: Report): Report {
  return {
    ...later,
    conversationId: later.conversationId ?? (earlier.hasProgress ? earlier.conversationId : undefined),
    text: [earlier.text, later.text].filter(Boolean).join("\n\n"),
    hasProgress: earlier.hasProgress || later.hasProgress,
    runUsage: addUsage(earlier.runUsage, later.runUsage),
    conversationUsage: { ...earlier.conversationUsage, ...later.conversationUsage },
  };
}

function supersedesError(later: RunError, earlier: RunError): boolean {
  const isUnknown = (error: RunError): boolean => error.type === "failed" && error.cause === "unknown";
  return Boolean(earlier.willRetry) || (!later.willRetry && isUnknown(earlier) && !isUnknown(later));
}

/** A figure that neither argument has stays absent. */
function addUsage(base: UsageFigures, added: UsageFigures): UsageFigures {
  const sum = { ...base };
  for (const name of ["tokens", "costUsd"] as const) {
    if (added[name] !== undefined) sum[name] = (base[name] ?? 0) + added[name];
  }
  return sum;
}
