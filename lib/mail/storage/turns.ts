/**
 * Tracks whether a conversation is in a turn, for clients that queue a wake until the turn ends. By then the wake can
 * be stale, so it is deferred and the stop hook reports the messages instead.
 */
import type { StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import type { ClientProcess } from "../model/session.ts";
import { keys, topics } from "./keys.ts";

/** The timeout of a turn, because a failed or interrupted turn runs no stop hook. */
const TURN_TIMEOUT_MS = 5 * 60_000;
const RENEWAL_MS = 60_000;

/** Turns are stored under the client process prefix, so that the same sweep deletes abandoned entries. */
const getTurnKey = (conversation: string): StoreKey => keys.clientProcess(`turn ${conversation}`);

export function beginTurn(tx: Transaction, conversation: string, now: number): void {
  tx.set(getTurnKey(conversation), { conversation, at: now } satisfies ClientProcess);
}

export function endTurn(tx: Transaction, conversation: string): void {
  tx.delete(getTurnKey(conversation));
  tx.publishTopic(topics.clientProcess(conversation));
}

/** Returns the time in ms for which wakes are deferred, or 0 outside a turn. */
export async function getTurnRemainingMs(
  reader: StoreReader,
  conversation: string | undefined,
  now: number,
): Promise<number> {
  const turn = conversation === undefined ? undefined : await reader.get<ClientProcess>(getTurnKey(conversation));
  return turn ? Math.max(0, TURN_TIMEOUT_MS - Math.abs(now - turn.at)) : 0;
}

/** Whether a tool call should renew the turn's timestamp, which happens at most once per `RENEWAL_MS`. */
export async function isTurnRenewalDue(reader: StoreReader, conversation: string, now: number): Promise<boolean> {
  const turn = await reader.get<ClientProcess>(getTurnKey(conversation));
  return turn !== undefined && Math.abs(now - turn.at) >= RENEWAL_MS;
}
