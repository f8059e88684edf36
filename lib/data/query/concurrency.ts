// Memory and CPU time are process-wide resources, so all callers in a process share these semaphores.
import { LARGE_DATA_BYTES, MAX_SMALL_QUERIES, MAX_WAITING_QUERIES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { KeyedSemaphore } from "../../util/keyed_semaphore.ts";

/** Identifies the caller of a query, for concurrency limits and cancellation. */
export interface QueryContext {
  /** The chat token, or `undefined` for the owner and local chats. */
  readonly token?: string;
  readonly signal?: AbortSignal;
}

/** Counts the running and waiting queries of each token. */
const PENDING_QUERIES = new KeyedSemaphore<string | undefined>({ getKeyLimit: () => MAX_WAITING_QUERIES + 1 });
/** A chat token runs one query at a time, so that it cannot fill a pool. */
const ACTIVE_QUERIES = new KeyedSemaphore<string | undefined>({
  getKeyLimit: (token) => token === undefined ? Infinity : 1,
});
const QUERY_POOLS = new KeyedSemaphore<"small" | "large">({
  getKeyLimit: (pool) => pool === "small" ? MAX_SMALL_QUERIES : 1,
});

/** Runs `work` when the pool for data of size `bytes` has a free slot. Rejects if the queue of `token` is full. */
export async function runInQueryPool<Result>(
  bytes: number,
  { token, signal }: QueryContext,
  work: () => Promise<Result>,
): Promise<Result> {
  if (PENDING_QUERIES.findExceededLimit(token, 1)) {
    throw new AppError(
      "overloaded",
      "Too many queries are waiting. Try again when the earlier ones have been answered.",
    );
  }
  using permit = PENDING_QUERIES.createPermit(token);
  permit.resize(1);
  const pool = bytes > LARGE_DATA_BYTES ? "large" : "small";
  return await ACTIVE_QUERIES.runWithPermit(token, () => QUERY_POOLS.runWithPermit(pool, work, signal), signal);
}
