import type { AppError } from "../util/app_error.ts";
import { decodeUtf8 } from "../util/utf8.ts";
import type { CommitBatch } from "./commit_batch.ts";
import type { KvConnection } from "./connection.ts";
import { serializeKey } from "./store_key.ts";
import type { StoreKey } from "./types.ts";

/**
 * A key that must keep its value. Each commit checks the key, so a change is detected even if the head is unchanged.
 */
export class CommitPrecondition {
  readonly #connection: KvConnection;
  readonly #key: StoreKey;
  readonly #id: string;
  readonly #text: string;
  readonly #createError: () => AppError;
  #versionstamp: string | null = null;
  #hasChanged = false;

  constructor(connection: KvConnection, key: StoreKey, value: unknown, createError: () => AppError) {
    this.#connection = connection;
    this.#key = key;
    this.#id = serializeKey(key);
    this.#text = JSON.stringify(value);
    this.#createError = createError;
  }

  /** Reads the key. Called initially, and after a commit fails its checks. */
  async refresh(): Promise<void> {
    const { value, versionstamp } = await this.#connection.execute("read", (kv) => kv.get(this.#key));
    this.#hasChanged = decodeUtf8(value) !== this.#text;
    if (!this.#hasChanged) this.#versionstamp = versionstamp;
  }

  /** Throws if the last `refresh` or `batch` read a different value. Otherwise adds the key's check to `batch`. */
  async verify(batch: CommitBatch): Promise<void> {
    if (this.#hasChanged || await batch.get(this.#id, this.#key) !== this.#text) throw this.#createError();
    batch.checks.push({ key: this.#key, versionstamp: this.#versionstamp });
  }
}
