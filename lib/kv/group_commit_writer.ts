import { CommitBatch } from "./commit_batch.ts";
import { delay } from "../util/async.ts";
import {
  createOutcomeUnknownError,
  createWriteTimeoutError,
  isDatabaseLockedError,
  wrapCommitError,
  wrapReadError,
  wrapTransactionError,
} from "./errors.ts";
import type { HeadRecord } from "./head_record.ts";
import { STORE_TIMEOUT_MS } from "./limits.ts";
import type { CommitPrecondition } from "./commit_precondition.ts";
import type { StorageBackend } from "./backends/storage_backend.ts";
import type { ChangeFeed } from "./change_feed.ts";
import type { BatchingReader } from "./batching_reader.ts";
import type { Transaction } from "./types.ts";

/** The maximum number of transactions in one batch. */
const MAX_BATCH_TRANSACTIONS = 500;
/** At this queue length or above, the next commit is delayed briefly so that the last commit's callers can join it. */
const GROUP_COMMIT_THRESHOLD = 4;

interface PendingTransaction {
  readonly work: (tx: Transaction) => unknown;
  readonly deadline: number;
  /** Whether a commit that contains this transaction's writes is in flight. */
  isSubmitted: boolean;
  isSettled: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

interface TransactionOutcome {
  readonly pending: PendingTransaction;
  readonly result?: unknown;
  readonly error?: unknown;
}

interface BatchResult {
  /** Absent for a batch that wrote nothing. */
  readonly commit?: { readonly head: HeadRecord; readonly topics: ReadonlySet<string> };
  readonly outcomes: readonly TransactionOutcome[];
}

/** The process's single writer. It runs the queued transactions against its cache and commits them as one batch. */
export class GroupCommitWriter {
  precondition: CommitPrecondition | undefined;
  /** Whether a write has failed or timed out since the last successful commit. */
  isFailing = false;
  readonly #backend: StorageBackend;
  readonly #reader: BatchingReader;
  readonly #changeFeed: ChangeFeed;
  /** The unsettled transactions, oldest first. */
  #queue: PendingTransaction[] = [];
  #isRunning = false;
  #timeoutTimer: ReturnType<typeof setTimeout> | undefined;
  /** The number of transactions that the next batch waits for, and the deadline of that wait. */
  #groupCommitWindow = { size: 0, until: 0 };

  constructor(backend: StorageBackend, reader: BatchingReader, changeFeed: ChangeFeed) {
    this.#backend = backend;
    this.#reader = reader;
    this.#changeFeed = changeFeed;
  }

  transact<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const deadline = performance.now() + STORE_TIMEOUT_MS;
      this.#queue.push({
        work,
        deadline,
        isSubmitted: false,
        isSettled: false,
        resolve: resolve as PendingTransaction["resolve"],
        reject,
      });
      this.#timeoutTimer ??= setTimeout(() => this.#rejectExpired(), STORE_TIMEOUT_MS);
      if (!this.#isRunning) this.#drainQueue();
    });
  }

  close(): void {
    clearTimeout(this.#timeoutTimer);
  }

  /** Rejects the transactions whose deadline has passed. Those not yet submitted are never committed. */
  #rejectExpired(): void {
    const expired = this.#queue.filter((pending) => pending.deadline <= performance.now() + 1);
    const { timeoutMessage } = this.#backend;
    this.isFailing ||= expired.length > 0;
    this.#settleTransactions(
      expired.map((pending) => ({
        pending,
        error: (pending.isSubmitted ? createOutcomeUnknownError : createWriteTimeoutError)(timeoutMessage),
      })),
    );
    const next = this.#queue.at(0);
    this.#timeoutTimer = next && setTimeout(() => this.#rejectExpired(), next.deadline - performance.now());
  }

  #settleTransactions(outcomes: readonly TransactionOutcome[]): void {
    for (const { pending, result, error } of outcomes) {
      pending.isSettled = true;
      if (error) pending.reject(error);
      else pending.resolve(result);
    }
    this.#queue = this.#queue.filter((pending) => !pending.isSettled);
  }

  async #drainQueue(): Promise<void> {
    this.#isRunning = true;
    while (this.#queue.length > 0) {
      while (this.#queue.length < this.#groupCommitWindow.size && performance.now() < this.#groupCommitWindow.until) {
        await delay(1);
      }
      let batchResult: BatchResult | undefined;
      try {
        batchResult = await this.#backend.runAttempt(() => this.#attemptBatch());
      } catch (error) {
        this.#backend.clearCache();
        if (isDatabaseLockedError(error)) await delay(1 + Math.random() * 5);
        else this.#settleTransactions(this.#queue.map((pending) => ({ pending, error: wrapReadError(error) })));
      }
      if (batchResult?.commit) this.#changeFeed.publishTopics(batchResult.commit.head, batchResult.commit.topics);
      if (batchResult) this.#settleTransactions(batchResult.outcomes);
    }
    this.#isRunning = false;
  }

  /** Runs one batch. On a conflict with another writer, returns `undefined` and leaves the transactions queued. */
  async #attemptBatch(): Promise<BatchResult | undefined> {
    const batch = new CommitBatch(await this.#backend.beginBatch(), this.#reader);
    const [, outcomes] = await Promise.all([this.precondition?.verify(batch), this.#fillBatch(batch)]);
    // Discard the batch if a transaction timed out while it was filled: its caller was told that nothing was stored.
    if (outcomes.some(({ pending }) => pending.isSettled)) return;
    if (batch.hasChanges) return await this.#commitBatch(batch, outcomes);
    if (await this.#backend.validateReads(batch)) return { outcomes };
  }

  async #fillBatch(batch: CommitBatch): Promise<TransactionOutcome[]> {
    const transactions = this.#queue.slice(0, MAX_BATCH_TRANSACTIONS);
    const outcomes: TransactionOutcome[] = [];
    // Sequential transactions would cost one round trip per cache miss. On the first miss, run the remaining
    // transactions speculatively to prefetch their keys concurrently.
    batch.onCacheMiss = () => {
      batch.onCacheMiss = undefined;
      const remaining = transactions.slice(outcomes.length + 1);
      for (const pending of remaining) Promise.resolve(batch.beginTransaction()).then(pending.work).catch(() => {});
    };
    for (const pending of transactions) {
      try {
        const transaction = batch.beginTransaction();
        const result = await pending.work(transaction);
        if (!batch.addTransaction(transaction)) break;
        outcomes.push({ pending, result });
      } catch (error) {
        if (isDatabaseLockedError(error)) throw error;
        outcomes.push({ pending, error: wrapTransactionError(error) });
      }
    }
    return outcomes;
  }

  async #commitBatch(batch: CommitBatch, outcomes: readonly TransactionOutcome[]): Promise<BatchResult | undefined> {
    const startedAt = performance.now();
    try {
      for (const { pending } of outcomes) pending.isSubmitted = true;
      const head = await this.#backend.commit(batch);
      // Do not await the refresh: if the precondition caused this failure, the next attempt also fails.
      if (!head) return void this.precondition?.refresh().catch(() => {});
      this.isFailing = false;
      // Without this window, the first caller to send its next transaction would get a commit with no other
      // transactions.
      const [now, { length }] = [performance.now(), this.#queue];
      this.#groupCommitWindow = {
        size: length < GROUP_COMMIT_THRESHOLD ? 0 : length * 0.75,
        until: now + Math.max(2, (now - startedAt) / 2),
      };
      return { commit: { head, topics: batch.topics }, outcomes };
    } catch (error) {
      if (isDatabaseLockedError(error)) throw error;
      this.#backend.clearCache();
      this.isFailing = true;
      return { outcomes: outcomes.map(({ pending }) => ({ pending, error: wrapCommitError(error) })) };
    } finally {
      for (const { pending } of outcomes) pending.isSubmitted = false;
    }
  }
}
