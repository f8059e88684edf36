/** An import's exclusive lock on a mailbox. The lock persists if the importing process is killed. */
import type { Transaction } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import { keys } from "../storage/keys.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { listRecordKinds } from "./kinds.ts";

export class ImportLock {
  readonly #mailbox: Mailbox;
  readonly #id = crypto.randomUUID();

  constructor(mailbox: Mailbox) {
    this.#mailbox = mailbox;
  }

  /** Acquires the lock. Throws unless the mailbox is empty or contains only an incomplete import. */
  async acquire(): Promise<void> {
    const { store } = this.#mailbox;
    store.liveness?.registerProcess(this.#id);
    const wasUsed = await store.getLastId() > 0;
    await store.transact(async (tx) => {
      const lockOwnerId = await tx.get<string>(keys.importing);
      if (lockOwnerId !== undefined && lockOwnerId !== this.#id && store.liveness?.isAlive(lockOwnerId)) {
        throw new AppError("importing", "Another import into this mailbox is running. Wait for it, or end it.");
      }
      const found = await Promise.all(
        [keys.chats, keys.tokens, keys.messages].map((key) => tx.list(key, { limit: 1 })),
      );
      if (lockOwnerId === undefined && (wasUsed || found.flat().length > 0)) {
        throw new AppError("not_empty", "The mailbox is not empty, and was left untouched. Name a new one with --db.");
      }
      tx.set(keys.importing, this.#id);
    });
  }

  /**
   * Runs `work` in a transaction. Throws if another import has acquired the lock, which is possible if the store cannot
   * probe processes.
   */
  run<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    return this.#mailbox.store.transact(async (tx) => {
      if (await tx.get(keys.importing) !== this.#id) {
        throw new AppError("import_replaced", "Another import has taken over this mailbox. Wait for that one.");
      }
      return await work(tx);
    });
  }

  /** The mailbox with every transaction routed through `run`. */
  get guardedMailbox(): Mailbox {
    return { ...this.#mailbox, store: { ...this.#mailbox.store, transact: (work) => this.run(work) } };
  }

  /** Deletes all imported records. */
  async clear(): Promise<void> {
    for (const [, kind] of listRecordKinds().reverse()) await kind.clear(this.guardedMailbox);
  }

  /** Releases the lock. The next message gets the id `lastId + 1`. */
  finish(lastId: number): Promise<void> {
    return this.run((tx) => {
      tx.advanceSequence(lastId);
      tx.delete(keys.importing);
    });
  }

  [Symbol.dispose](): void {
    this.#mailbox.store.liveness?.unregisterProcess(this.#id);
  }
}
