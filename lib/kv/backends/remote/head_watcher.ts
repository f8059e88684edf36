import { delay } from "../../../util/async.ts";
import { decodeUtf8 } from "../../../util/utf8.ts";
import type { KvConnection } from "../../connection.ts";
import { HEAD_KEY, type HeadRecord, parseHead } from "../../head_record.ts";
import { IDLE_RECHECK_INTERVAL_MS, RECHECK_INTERVAL_MS } from "../../limits.ts";

const REOPEN_DELAY_MS = 250;

/** Watches the head with one `kv.watch` stream, and reopens it on failure. Each stream first emits the current head. */
export class HeadWatcher {
  /** The last commit number that the stream emitted, or `undefined` while no stream is open. */
  #reportedCommit: number | undefined;
  /** The value of `lastSeenCommit` at the previous `checkProgress` call. */
  #expectedCommit = 0;
  /** The time at which the head was last emitted or polled. */
  #confirmedAt = 0;
  #reader: ReadableStreamDefaultReader<Deno.KvEntryMaybe<unknown>[]> | undefined;

  constructor(connection: KvConnection, onHead: (head: HeadRecord) => void, closeSignal: AbortSignal) {
    this.#watchHead(connection, onHead, closeSignal);
  }

  /**
   * Call periodically. Reopens a stream that has missed a commit, and returns whether to poll the head in case the
   * stream has stalled. Reads are metered, so polls are rare unless `isAwaited` is true.
   */
  checkProgress(lastSeenCommit: number, isAwaited: boolean): boolean {
    const isBehind = this.#reportedCommit !== undefined && this.#reportedCommit < this.#expectedCommit;
    if (isBehind) this.#reader?.cancel().catch(() => {});
    this.#expectedCommit = lastSeenCommit;
    const now = performance.now();
    if (!isAwaited && this.#reportedCommit !== undefined && now - this.#confirmedAt < IDLE_RECHECK_INTERVAL_MS) {
      return false;
    }
    this.#confirmedAt = now;
    return true;
  }

  async #watchHead(
    connection: KvConnection,
    onHead: (head: HeadRecord) => void,
    closeSignal: AbortSignal,
  ): Promise<void> {
    for (let delayMs = REOPEN_DELAY_MS; !closeSignal.aborted; delayMs = Math.min(delayMs * 2, RECHECK_INTERVAL_MS)) {
      try {
        const reader = this.#reader = connection.watch(HEAD_KEY).getReader();
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          const head = parseHead(decodeUtf8(next.value[0].value));
          [this.#reportedCommit, this.#confirmedAt, delayMs] = [head.commits, performance.now(), REOPEN_DELAY_MS];
          onHead(head);
        }
      } catch { /* The head is polled at short intervals until the next stream emits it. */ }
      this.#reportedCommit = undefined;
      await delay(delayMs, closeSignal);
    }
  }
}
