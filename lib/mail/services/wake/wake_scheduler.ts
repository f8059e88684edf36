import type { StoreReader } from "../../../kv/types.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { Counters } from "../../model/counters.ts";
import { getBudgetDelayMs } from "../../model/wake_budget.ts";
import { hasUrgentMailSince } from "../../model/wake_policy.ts";
import { getCounters } from "../../storage/counters.ts";
import { listSessionChats } from "../../storage/sessions.ts";
import { findNextJobWake, type JobWake } from "./job_wakes.ts";

/** Lifetime of a pending wake that the client may have dropped. */
const PENDING_WAKE_TTL_MS = 60_000;

/** Returns the ms until the pending wake expires: 0 if there is none, `Infinity` if it never expires. */
function getPendingWakeRemainingMs({ pendingWake }: Counters, now: number): number {
  if (!pendingWake) return 0;
  return pendingWake.mayDrop ? Math.max(0, PENDING_WAKE_TTL_MS - Math.abs(now - pendingWake.at)) : Infinity;
}

interface WakeState {
  readonly chat: Chat;
  readonly counters: Counters;
  readonly jobWake?: JobWake;
}

/** Returns the delay in ms until the chat should be woken if its state does not change, or `Infinity` for never. */
export function getWakeDelayMs({ counters, jobWake }: WakeState, context: CallContext, now: number): number {
  const delayMs = hasUrgentMailSince(counters, counters.lastWakeId) ? 0 : jobWake?.delayMs ?? Infinity;
  if (!context.client.canWake) return Infinity;
  return Math.max(
    delayMs,
    getPendingWakeRemainingMs(counters, now),
    getBudgetDelayMs(counters, context.client.wakeBudget, now),
  );
}

export async function listWakeStates(reader: StoreReader, context: CallContext, now: number): Promise<WakeState[]> {
  return await Promise.all((await listSessionChats(reader, context.session.id)).map(async (chat) => {
    const counters = await getCounters(reader, chat.id);
    return {
      chat,
      counters,
      jobWake: context.client.canWake ? await findNextJobWake(reader, chat, counters, now) : undefined,
    };
  }));
}
