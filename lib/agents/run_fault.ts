/** Tells the failures that are the agent's own, such as a usage limit, from those that its task caused. */
import type { ClientResult } from "./client_run.ts";
import type { ErrorCause } from "./error_cause.ts";
import { getFailureCause } from "./failure_messages.ts";

/** A failure that another agent, or a later run, would not necessarily repeat. */
export interface RunFault {
  readonly cause: ErrorCause;
  /** Epoch milliseconds at which a limit resets, if the client reports it. */
  readonly resetsAt?: number;
  /** Whether the model had responded before the failure. */
  readonly hasProgress: boolean;
}

/**
 * Returns undefined if the client completed its turn, or was stopped at its deadline without an error. Call this only
 * for a run that the supervisor has not stopped.
 */
export function findRunFault(result: ClientResult, isTimedOut: boolean): RunFault | undefined {
  const { error, hasProgress } = result;
  const cause = isTimedOut && !error ? undefined : getFailureCause(result);
  return cause && { cause, resetsAt: error?.type === "rate_limited" ? error.resetsAt : undefined, hasProgress };
}
