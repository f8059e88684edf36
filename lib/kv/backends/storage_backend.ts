import type { CommitBatch } from "../commit_batch.ts";
import { HEAD_KEY, type HeadRecord } from "../head_record.ts";
import type { ReadCache } from "../read_cache.ts";
import type { StoreReader } from "../types.ts";

/** The cache validation and commit strategy, which differs between a shared file and a hosted database. */
export interface StorageBackend {
  /** The error message for a timeout. Default: the message for a file database. */
  readonly timeoutMessage?: string;
  /** Runs the read-only `work` without waiting for writers. */
  read<T>(work: (reader: StoreReader) => Promise<T>): Promise<T>;
  /** Runs one commit attempt. `run` calls `beginBatch`, then `validateReads` or `commit`. */
  runAttempt<T>(run: () => Promise<T>): Promise<T>;
  /**
   * Returns the cache that a new batch reads from. The cache may be stale, which `validateReads` or `commit` detects.
   */
  beginBatch(): Promise<ReadCache>;
  /** Returns whether the values that the read-only `batch` read are still current. */
  validateReads(batch: CommitBatch): Promise<boolean>;
  /** Commits `batch` and returns the new head, or `undefined` on a conflict with another writer. */
  commit(batch: CommitBatch): Promise<HeadRecord | undefined>;
  /** Discards the cache after a failure. */
  clearCache(): void;
}

/**
 * Builds an atomic operation that stores the writes of `batch` and `head` only if the head is unchanged since `batch`
 * began.
 */
export function buildAtomicOperation(kv: Deno.Kv, batch: CommitBatch, head: Uint8Array): Deno.AtomicOperation {
  const operation = kv.atomic().check({ key: HEAD_KEY, versionstamp: batch.cache.versionstamp }).set(HEAD_KEY, head);
  for (const check of batch.checks) operation.check(check);
  for (const { key, bytes } of batch.writes.values()) {
    if (bytes) operation.set(key, bytes);
    else operation.delete(key);
  }
  return operation;
}
