/** Marks mail read, and keeps the read records that allow a read to be replayed or undone. */
import type { StoreEntry, StoreReader, Transaction } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import type { Call } from "../model/call_context.ts";
import type { Counters, Delivery, ReadRecord } from "../model/counters.ts";
import type { ChatId } from "../model/ids.ts";
import { rewindNotifiedId } from "../model/wake_policy.ts";
import { updateCounters } from "../storage/counters.ts";
import { moveToRead, moveToUnread } from "../storage/deliveries.ts";
import { keys } from "../storage/keys.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { getSession } from "../storage/sessions.ts";
import { transactAsActor } from "./identity/actor.ts";

/** Number of read records and cancellations retained. Covers the concurrent calls of one connection. */
export const MAX_CALL_RECORDS = 16;
/** Lifetime of a cancellation received by another server instance. Longer than any long poll. */
const CANCELLATION_TTL_MS = 60_000;

function getReadRecordId({ context, id }: Pick<Call, "id" | "context">): string {
  return `${context.session.id.slice(-12)}:${id}`;
}

export async function getReadRecords(reader: StoreReader, actorId: ChatId): Promise<ReadRecord[]> {
  return await reader.get<ReadRecord[]>(keys.readRecords(actorId)) ?? [];
}

/** Returns the message ids that an earlier attempt of `call` marked read, or `undefined` if `call` is not a retry. */
export function findReplayedIds(readRecords: readonly ReadRecord[], call: Call): readonly number[] | undefined {
  return call.repeatable ? readRecords.find((record) => record.call === getReadRecordId(call))?.ids : undefined;
}

/** Marks `deliveries` read and returns the chat's updated counters. */
export type MarkRead = (deliveries: readonly StoreEntry<Delivery>[]) => Promise<Counters>;

/**
 * Runs `work` in a transaction that may mark mail read. If `call` is cancelled and its result is discarded, the mail
 * stays unread.
 */
export async function runReadTransaction<T>(
  mailbox: Mailbox,
  call: Call,
  requestedName: string | undefined,
  work: (tx: Transaction, actorId: ChatId, markRead: MarkRead) => Promise<T>,
): Promise<T> {
  const { result, actorId, readIds } = await transactAsActor(
    mailbox,
    call.context,
    requestedName,
    async (tx, actorId) => {
      await requireUncancelled(tx, mailbox, call);
      const readIds: number[] = [];
      const result = await work(tx, actorId, async (deliveries) => {
        readIds.push(...deliveries.map(({ id }) => Number(id)));
        const previousRecords = call.repeatable ? (await getReadRecords(tx, actorId)).slice(1 - MAX_CALL_RECORDS) : [];
        tx.set(keys.readRecords(actorId), [
          ...previousRecords,
          { call: getReadRecordId(call), ids: readIds } satisfies ReadRecord,
        ]);
        return await moveToRead(tx, actorId, deliveries);
      });
      return { result, actorId, readIds };
    },
  );
  // A client with `repeatable` calls either retries the call or sends an explicit cancellation.
  if (call.signal?.aborted && !call.repeatable && readIds.length > 0) {
    await mailbox.store.transact((tx) => markUnread(tx, actorId, readIds));
  }
  return result;
}

async function requireUncancelled(reader: StoreReader, { now }: Mailbox, call: Call): Promise<void> {
  const cancelled = (await getSession(reader, call.context.session.id))?.cancelled;
  if (
    call.signal?.aborted || cancelled?.some(({ call: id, at }) => id === call.id && now() - at < CANCELLATION_TTL_MS)
  ) {
    throw new AppError("cancelled", "The call was cancelled. No mail was marked read.");
  }
}

export async function markUnread(tx: Transaction, actorId: ChatId, ids: readonly number[]): Promise<void> {
  await moveToUnread(tx, actorId, ids);
  await updateCounters(tx, actorId, (counters) => rewindNotifiedId(counters, Math.min(...ids)));
  tx.set(
    keys.readRecords(actorId),
    (await getReadRecords(tx, actorId)).filter((record) => !record.ids.includes(ids[0])),
  );
}
