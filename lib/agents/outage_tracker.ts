/** Decides how long a run keeps retrying while its model requests fail. */
import type { RunEvent } from "../clients/run_events.ts";
import { OUTAGE_TIMING_MS } from "../limits.ts";
import type { RunError } from "./error_cause.ts";
import { isProgressEvent } from "./run_report.ts";

/** Tracks consecutive failed requests across all client processes of one run. Times are epoch milliseconds. */
export class OutageTracker {
  #startedAt: number | undefined;

  /** Starts an outage at an error, and ends it when the model responds. */
  recordEvent(event: RunEvent, now: number): void {
    if (event.type === "failed" || event.type === "rate_limited") this.#startedAt ??= now;
    else if (isProgressEvent(event)) this.#startedAt = undefined;
  }

  /**
   * Returns how long a client that retries after `error` may go on without another event. The delay is long while
   * retries are allowed, because a retry that succeeds produces no event until the model has finished a message.
   */
  getStopDelayMs(error: RunError, now: number): number {
    const isUnrecoverable = error.type === "rate_limited" &&
      (error.isQuotaExhausted || (error.resetsAt ?? now) - now > OUTAGE_TIMING_MS.tolerated);
    return isUnrecoverable || this.#getDurationMs(now) >= OUTAGE_TIMING_MS.tolerated ? 0 : OUTAGE_TIMING_MS.silentRetry;
  }

  /** Returns the delay in ms before an exited client is restarted, or undefined if the outage has lasted too long. */
  getRestartDelayMs(now: number): number | undefined {
    const durationMs = this.#getDurationMs(now);
    if (durationMs >= OUTAGE_TIMING_MS.tolerated) return undefined;
    const backoffMs = Math.min(
      Math.max(durationMs, OUTAGE_TIMING_MS.minRestartDelay),
      OUTAGE_TIMING_MS.maxRestartDelay,
    );
    return Math.min(backoffMs, OUTAGE_TIMING_MS.tolerated - durationMs);
  }

  #getDurationMs(now: number): number {
    return now - (this.#startedAt ?? now);
  }
}
