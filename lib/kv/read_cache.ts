import { splitIntoChunks } from "../util/arrays.ts";
import { decodeUtf8 } from "../util/utf8.ts";
import { HEAD_KEY, type HeadRecord, parseHead } from "./head_record.ts";
import { CACHE_GENERATION_CHARS, MAX_KEYS_PER_GET } from "./limits.ts";
import { serializeKey } from "./store_key.ts";
import type { StoreKey } from "./types.ts";

/** A value's JSON text, `undefined` for an absent key, or a pending read. */
export type CachedValue = string | undefined | Promise<string | undefined>;

/** The estimated memory overhead of one map entry, in characters. */
const ENTRY_OVERHEAD_CHARS = 100;

/**
 * A two-generation cache of stored values. All entries are valid while the head's versionstamp equals `versionstamp`.
 */
export class ReadCache {
  head: HeadRecord;
  versionstamp: string | null;
  #young = new Map<string, CachedValue>();
  #old = new Map<string, CachedValue>();
  #chars = 0;

  constructor(head: Deno.KvEntryMaybe<unknown>) {
    this.head = parseHead(decodeUtf8(head.value));
    this.versionstamp = head.versionstamp;
  }

  /**
   * Reads the head and `prefetchKeys` in one round trip. Returns the new cache, followed by the entries of `extraKeys`.
   */
  static async load(
    kv: Deno.Kv,
    prefetchKeys: readonly StoreKey[],
    extraKeys: readonly StoreKey[] = [],
  ): Promise<[ReadCache, ...Deno.KvEntryMaybe<unknown>[]]> {
    const commonKeys = [HEAD_KEY, ...extraKeys];
    const chunks = prefetchKeys.length > 0 ? splitIntoChunks(prefetchKeys, MAX_KEYS_PER_GET - commonKeys.length) : [[]];
    const results = await Promise.all(chunks.map((chunk) => kv.getMany([...commonKeys, ...chunk])));
    const cache = new ReadCache(results[0][0]);
    results.forEach((entries, i) => {
      // Skip a chunk that was read at a different versionstamp, because a commit occurred between the reads.
      if (entries[0].versionstamp !== cache.versionstamp) return;
      chunks[i].forEach((key, j) => cache.put(serializeKey(key), decodeUtf8(entries[commonKeys.length + j].value)));
    });
    return [cache, ...results[0].slice(1, commonKeys.length)];
  }

  /** Returns whether the stored head's versionstamp equals the value that `versionstamp` had when this call began. */
  async isCurrent(kv: Deno.Kv): Promise<boolean> {
    const expected = this.versionstamp;
    return (await kv.get(HEAD_KEY)).versionstamp === expected;
  }

  /** Applies a commit by this process to the cache. */
  applyCommit(head: HeadRecord, versionstamp: string, writes: ReadonlyMap<string, { readonly text?: string }>): void {
    [this.head, this.versionstamp] = [head, versionstamp];
    for (const [id, { text }] of writes) this.update(id, text);
  }

  has(key: string): boolean {
    return this.#young.has(key) || this.#old.has(key);
  }

  get(key: string): CachedValue {
    if (this.#young.has(key)) return this.#young.get(key);
    const value = this.#old.get(key);
    this.put(key, value);
    return value;
  }

  /** Sets `key` to the committed `text` only if `key` is already cached. */
  update(key: string, text: string | undefined): void {
    if (this.has(key)) this.put(key, text);
  }

  put(key: string, value: CachedValue): void {
    if (this.#chars > CACHE_GENERATION_CHARS) [this.#old, this.#young, this.#chars] = [this.#young, new Map(), 0];
    this.#young.set(key, value);
    this.#chars += ENTRY_OVERHEAD_CHARS;
    if (typeof value === "string") this.#chars += value.length;
    else {
      value?.then((text) => this.#chars += text?.length ?? 0, () => {
        this.#young.delete(key);
        this.#old.delete(key);
      });
    }
  }
}
