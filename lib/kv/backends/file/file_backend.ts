import { encodeUtf8 } from "../../../util/utf8.ts";
import type { BatchingReader } from "../../batching_reader.ts";
import type { ChangeFeed } from "../../change_feed.ts";
import type { CommitBatch } from "../../commit_batch.ts";
import { createDirectReader } from "../../direct_reader.ts";
import { buildNextHead, type HeadRecord, stringifyHead } from "../../head_record.ts";
import { MAX_PREFETCH_KEYS } from "../../limits.ts";
import { ReadCache } from "../../read_cache.ts";
import type { StoreKey, StoreReader } from "../../types.ts";
import { buildAtomicOperation, type StorageBackend } from "../storage_backend.ts";
import type { SharedDatabaseFile } from "./shared_database_file.ts";

/**
 * The backend for a shared file: a file lock serializes writers, and the cache update log keeps their caches current.
 */
export class FileBackend implements StorageBackend {
  readonly #file: SharedDatabaseFile;
  readonly #changeFeed: ChangeFeed;
  readonly #directReader: StoreReader;
  #cache: ReadCache | undefined;
  /** Whether a versionstamp check found the cache stale although the cache update log had no new entries. */
  #isCacheStale = false;
  /** Whether the cache was loaded under the currently held lock. */
  #isCacheFresh = false;
  /** The keys that the last batch read. On a file, an unnecessary prefetch costs as much as a cache miss. */
  #prefetchKeys: ReadonlyMap<string, StoreKey> = new Map();

  constructor(file: SharedDatabaseFile, reader: BatchingReader, changeFeed: ChangeFeed) {
    this.#file = file;
    this.#changeFeed = changeFeed;
    this.#directReader = createDirectReader(reader);
  }

  read<T>(work: (reader: StoreReader) => Promise<T>): Promise<T> {
    return work(this.#directReader);
  }

  runAttempt<T>(run: () => Promise<T>): Promise<T> {
    return this.#file.runLocked(run);
  }

  async beginBatch(): Promise<ReadCache> {
    const currentCache = this.#cache;
    const isReplayed = this.#file.cacheUpdateLog.replayEntries(currentCache);
    this.#isCacheFresh = false;
    if (
      isReplayed && currentCache && !this.#isCacheStale && currentCache.head.commits >= this.#changeFeed.lastSeenCommit
    ) {
      return currentCache;
    }
    const [loadedCache] = await ReadCache.load(
      this.#file.kv,
      [...this.#prefetchKeys.values()].slice(-MAX_PREFETCH_KEYS),
    );
    [this.#isCacheStale, this.#isCacheFresh] = [false, true];
    return this.#cache = currentCache?.versionstamp === loadedCache.versionstamp ? currentCache : loadedCache;
  }

  async validateReads(batch: CommitBatch): Promise<boolean> {
    this.#prefetchKeys = batch.readKeys;
    this.#isCacheStale = !this.#isCacheFresh && !await batch.cache.isCurrent(this.#file.kv);
    return !this.#isCacheStale;
  }

  async commit(batch: CommitBatch): Promise<HeadRecord | undefined> {
    this.#prefetchKeys = batch.readKeys;
    const { cache } = batch;
    const head = buildNextHead(cache.head, batch.lastId, batch.topics);
    const headText = stringifyHead(head);
    const result = await buildAtomicOperation(this.#file.kv, batch, encodeUtf8(headText)).commit();
    this.#isCacheStale = !result.ok;
    if (!result.ok) return undefined;
    this.#file.confirmCommit(result.versionstamp);
    this.#file.cacheUpdateLog.appendEntry(cache.versionstamp, result.versionstamp, headText, batch);
    cache.applyCommit(head, result.versionstamp, batch.writes);
    return head;
  }

  clearCache(): void {
    this.#cache = undefined;
  }
}
