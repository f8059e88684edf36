import { IN_FLIGHT_LIMITS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { KeyedSemaphore } from "../../util/keyed_semaphore.ts";
import type { Principal } from "../model/call_context.ts";

/** A reservation of memory. It holds 0 bytes initially, and disposal releases it. */
export interface MemoryLease extends Disposable {
  /** Waits until `bytes` may be loaded. Rejects with `overloaded` if the queue is full or the wait times out. */
  acquireBytes(bytes: number, signal?: AbortSignal): Promise<void>;
  /** Sets the reservation to `bytes` without waiting. */
  resize(bytes: number): void;
}

/**
 * Limits the memory that large requests, payloads and responses use in one process, in total and for each token. A
 * call is admitted while usage is under both limits, regardless of its size. The largest call can therefore always
 * run, and one token cannot reach the total limit.
 */
export class MemoryLimiter {
  /** Keyed by token hash. Principals without a token share the key `undefined`. */
  readonly #bytes = new KeyedSemaphore<string | undefined>({
    getKeyLimit: () => IN_FLIGHT_LIMITS.tokenBytes,
    totalLimit: IN_FLIGHT_LIMITS.bytes,
    queue: {
      maxWeight: IN_FLIGHT_LIMITS.waitingBytes,
      timeoutMs: IN_FLIGHT_LIMITS.waitMs,
      createError: createOverloadedError,
    },
  });
  readonly #transactions = new KeyedSemaphore<string>({ getKeyLimit: () => IN_FLIGHT_LIMITS.tokenTransactions });

  /** Runs `work` within a token's limit on concurrent store calls. A nested call from `work` could deadlock. */
  limitConcurrency<T>(principal: Principal, work: () => Promise<T>): Promise<T> {
    return principal.kind === "token" ? this.#transactions.runWithPermit(principal.hash, work) : work();
  }

  createLease(principal: Principal): MemoryLease {
    const permit = this.#bytes.createPermit(principal.kind === "token" ? principal.hash : undefined);
    return {
      acquireBytes: (bytes, signal) => isSmallPayload(bytes) ? Promise.resolve() : permit.acquire(bytes, signal),
      resize: (bytes) => permit.resize(isSmallPayload(bytes) ? 0 : bytes),
      [Symbol.dispose]: permit[Symbol.dispose],
    };
  }
}

export function isSmallPayload(bytes: number): boolean {
  return bytes <= IN_FLIGHT_LIMITS.smallBytes;
}

function createOverloadedError(): AppError {
  return new AppError(
    "overloaded",
    "Too many large calls are in progress, so nothing was stored or read. Try again with fewer concurrent calls.",
  );
}
