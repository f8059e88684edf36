/** The indexes derived from the messages. They are written in separate bulk commits, to keep a send's commit small. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import type { Message } from "../model/message.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";
import { buildSegments } from "./search_index.ts";

/** The indexing interval: a send whose message id is a multiple of this value updates the indexes. */
export const INDEX_EVERY = 256;

export function indexInBackground(mailbox: Mailbox, sentId: number): void {
  if (sentId % INDEX_EVERY !== 0) return;
  // A failure only affects performance: readers scan the messages that are not indexed.
  mailbox.indexing ??= indexUpTo(mailbox, sentId).catch(() => {}).finally(() => mailbox.indexing = undefined);
}

/** Adds every message up to `id` to the search index and the sender index. */
export async function indexUpTo(mailbox: Mailbox, id: number): Promise<void> {
  const { store } = mailbox;
  while (true) {
    let { after, pruned } = await store.read(getIndexProgress);
    const entries = await store.read((reader) =>
      reader.list<Message>(keys.messages, { after, before: id + 1, limit: INDEX_EVERY })
    );
    if (entries.length === 0) return;
    const messages = entries.map(({ value }) => value);
    for await (const { last, bytes } of buildSegments(mailbox, messages)) {
      const written = await store.transact(async (tx) => {
        const progress = await getIndexProgress(tx);
        if (progress.after !== after || progress.pruned !== pruned) return false;
        for (const { id, from } of messages) if (id > after && id <= last) tx.set([...keys.sent(from), id], 0);
        tx.setBytes([...keys.segments, last], bytes);
        tx.set(keys.indexed, last);
        return true;
      });
      if (!written) break;
      after = last;
    }
  }
}

/**
 * Forces concurrent indexers to restart if the pruned message `id` is not indexed yet, because they may have read that
 * message.
 */
export async function invalidateIndexers(tx: Transaction, id: number): Promise<void> {
  if (id > (await getIndexProgress(tx)).after) tx.set(keys.prunedAhead, id);
}

async function getIndexProgress(reader: StoreReader): Promise<{ after: number; pruned?: number }> {
  const [after = 0, pruned] = await Promise.all([keys.indexed, keys.prunedAhead].map((key) => reader.get<number>(key)));
  return { after, pruned };
}
