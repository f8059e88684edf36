import type { StoreReader, Transaction } from "../../kv/types.ts";
import type { Counters } from "../model/counters.ts";
import type { ChatId } from "../model/ids.ts";
import { keys } from "./keys.ts";
import { createRecordCodec } from "./record_codec.ts";

const countersCodec = createRecordCodec<Counters>({
  awaitedRequests: "waitingFor",
  lastOfferedId: "offered",
  lastWakeId: "woken",
  lastNotifiedId: "told",
  lastRemindedId: "reminded",
  pendingWake: "notice",
});

const INITIAL_COUNTERS: Counters = {
  unread: 0,
  owed: 0,
  newest: 0,
  urgent: 0,
  lastUrgent: 0,
  lastOfferedId: 0,
  lastWakeId: 0,
  lastNotifiedId: 0,
  lastRemindedId: 0,
  turns: 0,
  turnsSince: 0,
};

export async function getCounters(reader: StoreReader, chatId: ChatId): Promise<Counters> {
  return await countersCodec.get(reader, keys.counters(chatId)) ?? { ...INITIAL_COUNTERS };
}

export async function updateCounters(
  tx: Transaction,
  chatId: ChatId,
  change: (counters: Counters) => void,
): Promise<Counters> {
  const counters = await getCounters(tx, chatId);
  change(counters);
  saveCounters(tx, chatId, counters);
  return counters;
}

/** Adds request `id` to the pending requests of `chatId`, or removes it if `isPending` is false. */
export function setOwed(tx: Transaction, chatId: ChatId, id: number, isPending: boolean): Promise<Counters> {
  if (isPending) tx.set([...keys.owed(chatId), id], 0);
  else tx.delete([...keys.owed(chatId), id]);
  return updateCounters(tx, chatId, (counters) => {
    counters.owed += isPending ? 1 : -1;
    // A released or reopened request can have a lower id than `lastRemindedId`.
    if (isPending) counters.lastRemindedId = Math.min(counters.lastRemindedId, id - 1);
  });
}

export function saveCounters(tx: Transaction, chatId: ChatId, counters: Counters): void {
  countersCodec.set(tx, keys.counters(chatId), counters);
}
