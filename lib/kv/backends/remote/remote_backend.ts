import { encodeUtf8 } from "../../../util/utf8.ts";
import type { BatchingReader } from "../../batching_reader.ts";
import type { ChangeFeed } from "../../change_feed.ts";
import type { CommitBatch } from "../../commit_batch.ts";
import type { KvConnection } from "../../connection.ts";
import { createDirectReader } from "../../direct_reader.ts";
import { createOutcomeUnknownError, REMOTE_TIMEOUT_MESSAGE, wrapReadError } from "../../errors.ts";
import { buildNextHead, type CommitAttemptId, type HeadRecord, stringifyHead } from "../../head_record.ts";
import { MAX_PREFETCH_KEYS, PREFETCH_TTL_MS } from "../../limits.ts";
import { ReadCache } from "../../read_cache.ts";
import type { StoreKey, StoreReader } from "../../types.ts";
import { buildAtomicOperation, type StorageBackend } from "../storage_backend.ts";
import { recordCommitAttempt, resolveCommitOutcome } from "./commit_outcome.ts";
import { readWithSpeculativeCache } from "./speculative_read.ts";
import { PRIORITY_KEY, WriterPriority } from "./writer_priority.ts";

/**
 * The backend for a hosted or in-memory database: there is no lock, and each call is a round trip whose response may be
 * lost.
 */
export class RemoteBackend implements StorageBackend {
  readonly timeoutMessage = REMOTE_TIMEOUT_MESSAGE;
  readonly #connection: KvConnection;
  readonly #changeFeed: ChangeFeed;
  readonly #directReader: StoreReader;
  readonly #priority: WriterPriority;
  readonly #writerId = crypto.randomUUID();
  #attemptCount = 0;
  #cache: ReadCache | undefined;
  /**
   * Whether other writers recently invalidated the cache without notification. A read is then cheaper than a failed
   * commit.
   */
  #isContended = true;
  /** Whether the last commit failed and has already refreshed the cache for the next attempt. */
  #isCacheFresh = false;
  /** The recently read keys, oldest first. */
  readonly #prefetchKeys = new Map<string, { readonly key: StoreKey; readonly at: number }>();

  constructor(connection: KvConnection, reader: BatchingReader, changeFeed: ChangeFeed) {
    this.#connection = connection;
    this.#changeFeed = changeFeed;
    this.#directReader = createDirectReader(reader);
    this.#priority = new WriterPriority(connection, changeFeed, this.#writerId);
  }

  read<T>(work: (reader: StoreReader) => Promise<T>): Promise<T> {
    return this.#cache
      ? readWithSpeculativeCache(this.#connection, this.#directReader, this.#cache, work)
      : work(this.#directReader);
  }

  runAttempt<T>(run: () => Promise<T>): Promise<T> {
    return run();
  }

  async beginBatch(): Promise<ReadCache> {
    const currentCache = this.#cache;
    const isCacheUsable = currentCache &&
      (this.#isCacheFresh || !this.#isContended && currentCache.head.commits >= this.#changeFeed.lastSeenCommit);
    this.#isCacheFresh = false;
    return isCacheUsable ? currentCache : await this.#refreshCache();
  }

  async validateReads(batch: CommitBatch): Promise<boolean> {
    this.#recordReadKeys(batch.readKeys);
    if (await this.#connection.execute("read", (kv) => batch.cache.isCurrent(kv))) return true;
    this.#isContended = true;
    return false;
  }

  async commit(batch: CommitBatch): Promise<HeadRecord | undefined> {
    this.#recordReadKeys(batch.readKeys);
    const { cache } = batch;
    const next = buildNextHead(cache.head, batch.lastId, batch.topics);
    const attemptId: CommitAttemptId = [this.#writerId, next.commits, ++this.#attemptCount];
    const head = recordCommitAttempt(next, cache.head, attemptId);
    const result = await this.#submitCommit(batch, head);
    if (result.ok) {
      cache.applyCommit(head, result.versionstamp, batch.writes);
      this.#priority.observeEntry(undefined);
      this.#isContended = false;
      return head;
    }
    if (this.#isContended) await this.#priority.requestPriority();
    const outcome = resolveCommitOutcome(attemptId, (await this.#refreshCache()).head);
    if (outcome === "stored") return head;
    if (outcome === "unknown") {
      throw createOutcomeUnknownError("Too many other writers have committed since this attempt.");
    }
    this.#isCacheFresh = true;
    return undefined;
  }

  clearCache(): void {
    this.#cache = undefined;
  }

  async #submitCommit(batch: CommitBatch, head: HeadRecord): Promise<Deno.KvCommitResult | Deno.KvCommitError> {
    const bytes = encodeUtf8(stringifyHead(head));
    let wasSent = false;
    try {
      return await this.#connection.execute("commit", (kv) => {
        wasSent = true;
        return this.#priority.addPriorityCheck(buildAtomicOperation(kv, batch, bytes)).commit();
      });
    } catch (error) {
      throw wasSent ? error : wrapReadError(error);
    }
  }

  #recordReadKeys(readKeys: ReadonlyMap<string, StoreKey>): void {
    const at = performance.now();
    for (const [id, key] of readKeys) {
      this.#prefetchKeys.delete(id);
      this.#prefetchKeys.set(id, { key, at });
    }
    for (const id of this.#prefetchKeys.keys()) {
      if (this.#prefetchKeys.size > MAX_PREFETCH_KEYS) this.#prefetchKeys.delete(id);
    }
  }

  /** Refreshes the cache, after yielding to another writer that has priority. */
  async #refreshCache(): Promise<ReadCache> {
    const started = performance.now();
    let loadedCache = await this.#loadCache();
    if (this.#priority.mustYield) {
      await this.#priority.yieldToPriorityWriter(loadedCache.head, performance.now() - started);
      loadedCache = await this.#loadCache();
    }
    const currentCache = this.#cache;
    this.#isContended = currentCache?.versionstamp !== loadedCache.versionstamp;
    return this.#cache = currentCache && !this.#isContended ? currentCache : loadedCache;
  }

  async #loadCache(): Promise<ReadCache> {
    const since = performance.now() - PREFETCH_TTL_MS;
    const prefetchKeys = [...this.#prefetchKeys.values()].filter(({ at }) => at > since).map(({ key }) => key);
    const [loadedCache, priorityEntry] = await this.#connection.execute(
      "read",
      (kv) => ReadCache.load(kv, prefetchKeys, [PRIORITY_KEY]),
    );
    this.#priority.observeEntry(priorityEntry);
    return loadedCache;
  }
}
