/** Retries a supervisor's calls while the mailbox is unavailable. */
import { toAppError } from "../util/app_error.ts";
import { delay } from "../util/async.ts";

const RETRY_INTERVAL_MS = 1_000;
const RETRY_TIMEOUT_MS = 30 * 60_000;
const TRANSIENT_ERROR_CODES = ["unreachable", "outcome_unknown", "overloaded", "timeout", "busy", "store_failed"];

export function isTransientError(error: unknown): boolean {
  return TRANSIENT_ERROR_CODES.includes(toAppError(error).code);
}

/** Retries the idempotent `call` after transient errors, until `RETRY_TIMEOUT_MS` has passed and `mayGiveUp` holds. */
export async function retryTransient<T>(call: () => Promise<T>, mayGiveUp: () => boolean = () => true): Promise<T> {
  for (const deadline = performance.now() + RETRY_TIMEOUT_MS;; await delay(RETRY_INTERVAL_MS)) {
    try {
      return await call();
    } catch (error) {
      if (!isTransientError(error) || (performance.now() > deadline && mayGiveUp())) throw error;
    }
  }
}
