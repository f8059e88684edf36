/** A chat's unread and read indexes, and the associated counters. */
import type { StoreEntry, StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import type { Counters, Delivery } from "../model/counters.ts";
import type { ChatId } from "../model/ids.ts";
import { getCounters, updateCounters } from "./counters.ts";
import { keys, topics } from "./keys.ts";

/** Adds message `id` to the unread index of `chat`. */
export function deliverMessage(tx: Transaction, chat: ChatId, id: number, delivery: Delivery): Promise<Counters> {
  tx.set([...keys.unread(chat), id], delivery);
  tx.publishTopic(topics.chat(chat));
  return updateCounters(tx, chat, (counters) => {
    adjustUnreadCounts(counters, delivery, 1);
    counters.newest = Math.max(counters.newest, id);
    if (delivery.urgent) counters.lastUrgent = Math.max(counters.lastUrgent, id);
  });
}

export function moveToRead(
  tx: Transaction,
  chat: ChatId,
  deliveries: readonly StoreEntry<Delivery>[],
): Promise<Counters> {
  for (const { id, value } of deliveries) {
    tx.delete([...keys.unread(chat), id]);
    tx.set([...keys.read(chat), id], value);
  }
  return updateCounters(
    tx,
    chat,
    (counters) => deliveries.forEach(({ value }) => adjustUnreadCounts(counters, value, -1)),
  );
}

/** Marks the unread messages among `ids` as read, and returns their count. */
export async function markReadIfUnread(tx: Transaction, chat: ChatId, ids: readonly number[]): Promise<number> {
  const deliveries = await getDeliveries(tx, keys.unread(chat), [...new Set(ids)]);
  if (deliveries.length > 0) await moveToRead(tx, chat, deliveries);
  return deliveries.length;
}

export async function moveToUnread(tx: Transaction, chat: ChatId, ids: readonly number[]): Promise<void> {
  for (const { id, value } of await getDeliveries(tx, keys.read(chat), ids)) {
    tx.delete([...keys.read(chat), id]);
    await deliverMessage(tx, chat, Number(id), value);
  }
}

/** Returns the deliveries in `index` for `ids`, omitting missing entries. */
export async function getDeliveries(
  reader: StoreReader,
  index: StoreKey,
  ids: readonly number[],
): Promise<StoreEntry<Delivery>[]> {
  const found = await Promise.all(ids.map((id) => reader.get<Delivery>([...index, id])));
  return found.flatMap((value, i) => value ? [{ id: ids[i], value }] : []);
}

/**
 * Returns up to `limit` unread deliveries, oldest first. A waiting chat usually has zero or one, which requires one
 * round trip and no list call.
 */
export async function listOldestUnread(
  tx: Transaction,
  chat: ChatId,
  limit: number,
  willWait: boolean,
): Promise<StoreEntry<Delivery>[]> {
  const { unread, newest } = await getCounters(tx, chat);
  if (unread === 0) {
    // Prefetch the keys of the next message, which often ends the wait. The store reloads them with the head key.
    if (willWait) { for (const index of [keys.messages, keys.unread(chat)]) tx.prefetch([...index, tx.lastId + 1]); }
    return [];
  }
  if (unread === 1) {
    tx.prefetch(keys.message(newest));
    const found = await getDeliveries(tx, keys.unread(chat), [newest]);
    if (found.length > 0) return found;
  }
  return await tx.list<Delivery>(keys.unread(chat), { limit });
}

function adjustUnreadCounts(counters: Counters, { urgent }: Delivery, change: 1 | -1): void {
  counters.unread += change;
  if (urgent) counters.urgent += change;
}
