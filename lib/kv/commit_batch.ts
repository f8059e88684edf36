import { AppError } from "../util/app_error.ts";
import { decodeUtf8, encodeUtf8 } from "../util/utf8.ts";
import type { BatchingReader } from "./batching_reader.ts";
import { COMMIT_LIMITS, MAX_VALUE_BYTES } from "./limits.ts";
import type { CachedValue, ReadCache } from "./read_cache.ts";
import { checkKeySize, estimateKeyBytes, serializeKey } from "./store_key.ts";
import type { KeyRange, StoreEntry, StoreKey, Transaction } from "./types.ts";

interface BufferedWrite {
  readonly key: StoreKey;
  /** Absent for a deletion. */
  readonly bytes?: Uint8Array;
  readonly text?: string;
}

/** The transactions of one commit. Each transaction sees the writes of the earlier ones. */
export class CommitBatch {
  readonly writes = new Map<string, BufferedWrite>();
  readonly topics = new Set<string>();
  /** The keys that were read, which the next attempt will probably read again. */
  readonly readKeys = new Map<string, StoreKey>();
  /** The checks that the commit makes in addition to the head check. */
  readonly checks: Deno.AtomicCheck[] = [];
  lastId: number;
  /** Called before a read goes to the database. */
  onCacheMiss?: () => void;
  readonly cache: ReadCache;
  readonly #reader: BatchingReader;
  readonly #lists = new Map<string, Promise<StoreEntry<Uint8Array>[]>>();
  #bytes = 0;
  #keyBytes = 0;

  constructor(cache: ReadCache, reader: BatchingReader) {
    this.cache = cache;
    this.#reader = reader;
    this.lastId = cache.head.lastId;
  }

  beginTransaction(): BufferedTransaction {
    return new BufferedTransaction(this);
  }

  /** Whether there is anything to commit. */
  get hasChanges(): boolean {
    return this.writes.size > 0 || this.topics.size > 0 || this.lastId !== this.cache.head.lastId;
  }

  /** Adds a completed `transaction`. Returns false if the commit would then exceed `COMMIT_LIMITS`. */
  addTransaction(transaction: BufferedTransaction): boolean {
    let { size: mutations } = this.writes;
    let [bytes, keyBytes] = [this.#bytes, this.#keyBytes];
    for (const [id, write] of transaction.writes) {
      const earlierWrite = this.writes.get(id);
      const newKeyBytes = earlierWrite ? 0 : estimateKeyBytes(write.key);
      mutations += earlierWrite ? 0 : 1;
      keyBytes += newKeyBytes;
      bytes += newKeyBytes + (write.bytes?.length ?? 0) - (earlierWrite?.bytes?.length ?? 0);
    }
    if (mutations > COMMIT_LIMITS.mutations || bytes > COMMIT_LIMITS.bytes || keyBytes > COMMIT_LIMITS.keyBytes) {
      if (this.writes.size === 0) throw createCommitTooLargeError();
      return false;
    }
    [this.#bytes, this.#keyBytes, this.lastId] = [bytes, keyBytes, transaction.lastId];
    for (const [id, write] of transaction.writes) this.writes.set(id, write);
    for (const topic of transaction.topics) this.topics.add(topic);
    return true;
  }

  get(id: string, key: StoreKey): CachedValue {
    const write = this.writes.get(id);
    if (write) return write.text;
    const isCached = this.cache.has(id);
    if (!isCached) checkKeySize(key);
    this.readKeys.set(id, key);
    if (isCached) return this.cache.get(id);
    const pendingRead = this.#reader.get(key).then(decodeUtf8);
    this.cache.put(id, pendingRead);
    this.onCacheMiss?.();
    return pendingRead;
  }

  /** Lists the stored entries under `prefix`, excluding this batch's writes. */
  listStored(prefix: StoreKey, range: KeyRange): Promise<StoreEntry<Uint8Array>[]> {
    const id = JSON.stringify([prefix, range]);
    let pendingList = this.#lists.get(id);
    if (!pendingList) {
      this.#lists.set(id, pendingList = this.#reader.list(prefix, range));
      this.onCacheMiss?.();
    }
    return pendingList;
  }
}

/** A running transaction. Its writes are buffered, and added to the batch only if it succeeds. */
class BufferedTransaction implements Transaction {
  readonly writes = new Map<string, BufferedWrite>();
  readonly topics: string[] = [];
  lastId: number;
  readonly #batch: CommitBatch;

  constructor(batch: CommitBatch) {
    this.#batch = batch;
    this.lastId = batch.lastId;
  }

  async get<T>(key: StoreKey): Promise<T | undefined> {
    const id = serializeKey(key);
    const ownWrite = this.writes.get(id);
    const cached = ownWrite ? ownWrite.text : this.#batch.get(id, key);
    const text = typeof cached === "object" ? await cached : cached;
    return text === undefined ? undefined : JSON.parse(text);
  }

  prefetch(key: StoreKey): void {
    this.#batch.get(serializeKey(key), key);
  }

  async list<T>(prefix: StoreKey, range: KeyRange = {}): Promise<StoreEntry<T>[]> {
    const { after, before, limit, reverse } = range;
    const start = `${serializeKey(prefix).slice(0, -1)},`;
    const pending = new Map<string | number, string | undefined>();
    for (const writes of [this.#batch.writes, this.writes]) {
      for (const [id, { key, text }] of writes) {
        const last = key[prefix.length];
        if (id.startsWith(start) && (after === undefined || last > after) && (before === undefined || last < before)) {
          pending.set(last, text);
        }
      }
    }
    const deletedCount = [...pending.values()].filter((text) => text === undefined).length;
    const stored = await this.#batch.listStored(prefix, { ...range, limit: limit && limit + deletedCount });
    const merged = [...new Map([...stored.map(({ id, value }) => [id, decodeUtf8(value)] as const), ...pending])];
    if (pending.size > 0) merged.sort(([a], [b]) => (a < b) === !reverse ? -1 : 1);
    return merged.flatMap(([id, text]) => text === undefined ? [] : [{ id, value: JSON.parse(text) }]).slice(0, limit);
  }

  set(key: StoreKey, value: unknown): void {
    const text = JSON.stringify(value);
    this.#write({ key, text, bytes: encodeUtf8(text) });
  }

  setBytes(key: StoreKey, bytes: Uint8Array): void {
    this.#write({ key, bytes });
  }

  delete(key: StoreKey): void {
    this.#write({ key });
  }

  allocateId(): number {
    return ++this.lastId;
  }

  advanceSequence(id: number): void {
    this.lastId = Math.max(this.lastId, id);
  }

  publishTopic(topic: string): void {
    this.topics.push(topic);
  }

  #write(write: BufferedWrite): void {
    checkKeySize(write.key);
    if (write.bytes && write.bytes.length > MAX_VALUE_BYTES) {
      throw new AppError(
        "value_too_large",
        `Nothing was stored: the value is ${write.bytes.length} bytes, ` +
          `more than one record holds (${MAX_VALUE_BYTES}). Split it.`,
      );
    }
    this.writes.set(serializeKey(write.key), write);
  }
}

function createCommitTooLargeError(): AppError {
  return new AppError(
    "too_large",
    `Nothing was stored: the transaction exceeds a commit limit (${COMMIT_LIMITS.mutations} writes, ` +
      `${COMMIT_LIMITS.bytes} bytes or ${COMMIT_LIMITS.keyBytes} key bytes). Split it.`,
  );
}
