import { delay } from "../../../util/async.ts";
import { decodeUtf8, encodeUtf8 } from "../../../util/utf8.ts";
import type { ChangeFeed } from "../../change_feed.ts";
import type { KvConnection } from "../../connection.ts";
import type { HeadRecord } from "../../head_record.ts";
import { type StoreKey, WILDCARD_TOPIC } from "../../types.ts";

/** Stores the id of the writer that lost a commit conflict and has priority for the next commit. */
export const PRIORITY_KEY: StoreKey = ["turn"];
/** The maximum number of round trips to wait for the priority writer, which may have crashed. */
const ROUND_TRIPS_TO_YIELD = 4;

/**
 * Prevents writer starvation. Without a lock, an instance with a warm cache would win every conflict, so it yields
 * once.
 */
export class WriterPriority {
  readonly #connection: KvConnection;
  readonly #changeFeed: ChangeFeed;
  readonly #writerId: string;
  #versionstamp: string | null = null;
  #priorityWriterId: string | undefined;

  constructor(connection: KvConnection, changeFeed: ChangeFeed, writerId: string) {
    this.#connection = connection;
    this.#changeFeed = changeFeed;
    this.#writerId = writerId;
  }

  /** Records the stored priority `entry`, or `undefined` after a commit has deleted it. */
  observeEntry(entry: Deno.KvEntryMaybe<unknown> | undefined): void {
    [this.#versionstamp, this.#priorityWriterId] = [entry?.versionstamp ?? null, decodeUtf8(entry?.value)];
  }

  get mustYield(): boolean {
    return this.#priorityWriterId !== undefined && this.#priorityWriterId !== this.#writerId;
  }

  /** Waits for the commit after `head`, for at most `ROUND_TRIPS_TO_YIELD` round trips. */
  async yieldToPriorityWriter(head: HeadRecord, roundTripMs: number): Promise<void> {
    if (this.#changeFeed.lastSeenCommit > head.commits) return;
    const commitObserved = new AbortController();
    const removeListener = this.#changeFeed.listen(
      WILDCARD_TOPIC,
      () => this.#changeFeed.lastSeenCommit > head.commits && commitObserved.abort(),
    );
    await delay(roundTripMs * ROUND_TRIPS_TO_YIELD, commitObserved.signal);
    removeListener();
  }

  /** Ignores errors: without priority, this writer only competes as before. */
  async requestPriority(): Promise<void> {
    await this.#connection.execute("commit", (kv) => kv.set(PRIORITY_KEY, encodeUtf8(this.#writerId))).catch(() => {});
  }

  /** Makes `operation` fail if the priority entry changed since it was last read, and otherwise delete the entry. */
  addPriorityCheck(operation: Deno.AtomicOperation): Deno.AtomicOperation {
    operation.check({ key: PRIORITY_KEY, versionstamp: this.#versionstamp });
    return this.#priorityWriterId === undefined ? operation : operation.delete(PRIORITY_KEY);
  }
}
