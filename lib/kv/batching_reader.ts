import { splitIntoChunks } from "../util/arrays.ts";
import type { KvConnection } from "./connection.ts";
import { MAX_KEYS_PER_GET, MAX_LIST_BATCH } from "./limits.ts";
import { checkKeySize } from "./store_key.ts";
import type { KeyRange, StoreEntry, StoreKey } from "./types.ts";

interface PendingGet {
  readonly key: StoreKey;
  resolve(bytes: Uint8Array | undefined): void;
  reject(error: unknown): void;
}

/** Reads bytes from Deno KV, coalescing the gets of one microtask into `getMany` calls. */
export class BatchingReader {
  readonly #connection: KvConnection;
  #pendingGets: PendingGet[] = [];

  constructor(connection: KvConnection) {
    this.#connection = connection;
  }

  get(key: StoreKey): Promise<Uint8Array | undefined> {
    return new Promise((resolve, reject) => {
      checkKeySize(key);
      if (this.#pendingGets.push({ key, resolve, reject }) === 1) queueMicrotask(() => this.#flushPendingGets());
    });
  }

  async list(prefix: StoreKey, { after, before, limit, reverse }: KeyRange = {}): Promise<StoreEntry<Uint8Array>[]> {
    if (after !== undefined && before !== undefined && after >= before) return [];
    // Empty bytes sort before every string and number, and `false` after them.
    const start = after === undefined ? [...prefix, new Uint8Array()] : [...prefix, after, false];
    const end = [...prefix, before ?? false];
    const batchSize = Math.min(limit ?? MAX_LIST_BATCH, MAX_LIST_BATCH);
    return await this.#connection.execute("read", async (kv) => {
      const entries: StoreEntry<Uint8Array>[] = [];
      for await (const { key, value } of kv.list<Uint8Array>({ start, end }, { limit, reverse, batchSize })) {
        entries.push({ id: key[prefix.length] as string | number, value });
      }
      return entries;
    });
  }

  #flushPendingGets(): void {
    for (const chunk of splitIntoChunks(this.#pendingGets.splice(0), MAX_KEYS_PER_GET)) {
      this.#connection.execute("read", (kv) => kv.getMany<Uint8Array[]>(chunk.map(({ key }) => key))).then(
        (entries) => chunk.forEach(({ resolve }, i) => resolve(entries[i].value ?? undefined)),
        (error) => chunk.forEach(({ reject }) => reject(error)),
      );
    }
  }
}
