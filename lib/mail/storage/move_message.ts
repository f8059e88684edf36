/** Moves one message, with its index entries and counters, from one chat to another. */
import type { Transaction } from "../../kv/types.ts";
import type { ChatId } from "../model/ids.ts";
import { isRequest, type RequestMessage } from "../model/message.ts";
import { reassignMessage } from "../model/reassignment.ts";
import { listRequestEffects } from "../model/request_effects.ts";
import { isOpenRequest } from "../model/request_state.ts";
import { invalidateIndexers } from "./bulk_indexes.ts";
import { updateCounters } from "./counters.ts";
import { deliverMessage, getDeliveries, markReadIfUnread } from "./deliveries.ts";
import { keys } from "./keys.ts";
import { getMessage } from "./messages.ts";
import { getWorkerEntries, indexRequest, saveWorkerEntries } from "./requests.ts";
import { deleteFromWatches } from "./watches.ts";

export interface ChatMove {
  readonly source: ChatId;
  readonly target: ChatId;
}

/** Makes `target` the sender, recipient and assignee of message `id` wherever `source` is. Idempotent. */
export async function moveMessage(tx: Transaction, id: number, move: ChatMove, now: number): Promise<void> {
  const { source, target } = move;
  const [message] = await Promise.all([getMessage(tx, id), moveIndexEntries(tx, id, move)]);
  if (!message) return;
  const moved = reassignMessage(message, source, target);
  tx.set(keys.message(id), moved);
  if (moved.from !== message.from) await invalidateIndexers(tx, id);
  if (!isRequest(message) || !isRequest(moved) || !isOpenRequest(message)) return;
  if (moved.from !== message.from) await moveRequester(tx, message, moved);
  await indexRequest(tx, moved, listRequestEffects(message, moved), now);
}

async function moveIndexEntries(tx: Transaction, id: number, { source, target }: ChatMove): Promise<void> {
  const indexes = [keys.unread(source), keys.read(source), keys.unread(target), keys.read(target)];
  const [sentEntry, [unread], [read], ...targetDeliveries] = await Promise.all([
    tx.get([...keys.sent(source), id]),
    ...indexes.map((index) => getDeliveries(tx, index, [id])),
  ]);
  if (sentEntry !== undefined) tx.set([...keys.sent(target), id], sentEntry);
  if (targetDeliveries.flat().length === 0) {
    if (unread) await deliverMessage(tx, target, id, unread.value);
    else if (read) tx.set([...keys.read(target), id], read.value);
  }
  if (unread) await markReadIfUnread(tx, source, [id]);
  for (const index of [keys.sent(source), keys.read(source)]) tx.delete([...index, id]);
}

/** Moves the entries that are indexed by requester. `indexRequest` then adds the request to the new watches. */
async function moveRequester(tx: Transaction, previous: RequestMessage, moved: RequestMessage): Promise<void> {
  await deleteFromWatches(tx, previous);
  tx.delete([...keys.awaited(previous.from), previous.id]);
  saveWorkerEntries(tx, moved, await getWorkerEntries(tx, previous));
  saveWorkerEntries(tx, previous, []);
  for (const [chatId, change] of [[previous.from, -1], [moved.from, 1]] as const) {
    await updateCounters(tx, chatId, (counters) => counters.awaited = Math.max(0, (counters.awaited ?? 0) + change));
  }
}
