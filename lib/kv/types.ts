import type { AppError } from "../util/app_error.ts";
import type { ProcessLiveness } from "../util/process_liveness.ts";

export type StoreKey = readonly (string | number)[];

/** Bounds on the last key part in a list operation. */
export interface KeyRange {
  /** Only keys whose last part is greater. */
  readonly after?: string | number;
  /** Only keys whose last part is smaller. */
  readonly before?: string | number;
  /** Default: no limit. */
  readonly limit?: number;
  /** Greatest key first. Default: smallest first. */
  readonly reverse?: boolean;
}

export interface StoreEntry<T> {
  /** The last part of the key. */
  readonly id: string | number;
  readonly value: T;
}

/** Reads JSON values. Each read returns a new copy, and concurrent reads share a round trip. */
export interface StoreReader {
  get<T>(key: StoreKey): Promise<T | undefined>;
  /** Lists the entries whose key is `prefix` plus one part. */
  list<T>(prefix: StoreKey, range?: KeyRange): Promise<StoreEntry<T>[]>;
}

/** An atomic set of reads and writes. Reads see the transaction's own writes. */
export interface Transaction extends StoreReader {
  /** Starts fetching `key` for a later `get`, so that it shares a round trip with concurrent reads. */
  prefetch(key: StoreKey): void;
  set(key: StoreKey, value: unknown): void;
  /** Stores bytes that only `Store.getBytes` reads back. */
  setBytes(key: StoreKey, bytes: Uint8Array): void;
  delete(key: StoreKey): void;
  /** The last id allocated from the sequence. */
  readonly lastId: number;
  /** Allocates the next id from the store's single gapless sequence. */
  allocateId(): number;
  /** Advances the sequence so that the next allocated id is greater than `id`. */
  advanceSequence(id: number): void;
  /** Calls the listeners of `topic` in every process after this transaction commits. */
  publishTopic(topic: string): void;
}

/** The topic whose listeners are called after every commit. */
export const WILDCARD_TOPIC = "*";

export interface CompactionResult {
  /** The combined size of the database file and its WAL. */
  readonly bytes_before: number;
  readonly bytes_after: number;
  /** The reason that compaction was incomplete, in which case deleted data may remain in the files. */
  readonly obstacle?: string;
}

export interface CompactionOptions {
  /** Whether this process serves no other calls, so that compaction may block it for long. Default: false. */
  readonly isOnlyCaller?: boolean;
}

export interface ListenOptions {
  /** Marks a long-lived, mostly idle listener, for which a hosted database is rarely polled. Default: false. */
  readonly background?: boolean;
}

export interface Store {
  /**
   * Runs `work` in a serializable transaction, and resolves once its writes are durable. `work` may run more than once,
   * so it must have no side effects outside the transaction.
   */
  transact<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T>;
  /** Runs the read-only `work` without waiting for writers. It sees every earlier commit, and may see later ones. */
  read<T>(work: (reader: StoreReader) => Promise<T>): Promise<T>;
  getBytes(keys: readonly StoreKey[]): Promise<(Uint8Array | undefined)[]>;
  /** Lists values that were stored with `setBytes`. */
  listBytes(prefix: StoreKey, range: KeyRange): Promise<StoreEntry<Uint8Array>[]>;
  /** Returns the last id allocated from the sequence, or 0 if there is none. */
  getLastId(): Promise<number>;
  isEmpty(): Promise<boolean>;
  /**
   * Makes later transactions fail with `createError()` once `key` differs from `value`. Replaces any earlier
   * precondition.
   */
  setPrecondition(key: StoreKey, value: unknown, createError: () => AppError): Promise<void>;
  /**
   * Calls `listener` after commits that publish `topic`, and sometimes spuriously. Returns a function that unsubscribes
   * it.
   */
  listen(topic: string, listener: () => void, options?: ListenOptions): () => void;
  /** Throws unless the store is readable and, if the last commit failed, writable. */
  checkHealth(): Promise<void>;
  /** Defined only for a file database. */
  readonly liveness?: ProcessLiveness;
  /**
   * Runs `deleteRecords` and returns its result. For a file database, this works on a full disk too, and then erases the
   * deleted data and reclaims its space in short steps between other writers' commits.
   */
  deleteAndCompact<T extends object>(
    deleteRecords: () => Promise<T>,
    options?: CompactionOptions,
  ): Promise<T & { file?: CompactionResult }>;
  close(): void;
}
