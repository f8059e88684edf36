import { IN_FLIGHT_LIMITS } from "../limits.ts";
import { type AuthenticatedPrincipal, findToken } from "../mail/model/call_context.ts";
import { AppError } from "../util/app_error.ts";
import { KeyedSemaphore } from "../util/keyed_semaphore.ts";

/** Limits the number of concurrently open calls, long polls and streams. */
export class OpenCallLimiter {
  /** Keyed by token hash. The owner has the key `undefined` and is subject only to the total limit. */
  readonly #calls = new KeyedSemaphore<string | undefined>({
    getKeyLimit: (tokenHash) => tokenHash === undefined ? Infinity : IN_FLIGHT_LIMITS.tokenCalls,
    totalLimit: IN_FLIGHT_LIMITS.calls,
  });

  /**
   * Counts `callCount` calls as open until the returned function is called, or throws `overloaded`. Each principal may
   * have `reservedCalls` calls open even when the total limit is reached.
   */
  acquireCalls(principal: AuthenticatedPrincipal, callCount: number): () => void {
    const tokenHash = findToken({ principal })?.hash;
    const exceededLimit = this.#calls.findExceededLimit(tokenHash, callCount);
    if (exceededLimit === "key") {
      throw createTooManyCallsError(`A chat token may have ${IN_FLIGHT_LIMITS.tokenCalls} calls and streams open`);
    }
    if (exceededLimit && this.#calls.getHeldWeight(tokenHash) + callCount > IN_FLIGHT_LIMITS.reservedCalls) {
      throw createTooManyCallsError(`The server has ${IN_FLIGHT_LIMITS.calls} calls and streams open`);
    }
    const permit = this.#calls.createPermit(tokenHash);
    permit.resize(callCount);
    return permit[Symbol.dispose];
  }
}

function createTooManyCallsError(cause: string): AppError {
  return new AppError("overloaded", `${cause}, so nothing was stored or read. Try again when some have ended.`);
}
