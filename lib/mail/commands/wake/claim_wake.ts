import type { Call, CallContext } from "../../model/call_context.ts";
import { spendTurn } from "../../model/wake_budget.ts";
import { advanceWakeId } from "../../model/wake_policy.ts";
import { getCallerConversation } from "../../services/identity/conversations.ts";
import { recordJobWake } from "../../services/wake/job_wakes.ts";
import { getWakeDelayMs, listWakeStates } from "../../services/wake/wake_scheduler.ts";
import { updateCounters } from "../../storage/counters.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listSessionChats } from "../../storage/sessions.ts";
import { getTurnRemainingMs } from "../../storage/turns.ts";
import { buildInboxSummary, type InboxSummary } from "../../views/inbox_summary.ts";

/** Records a wake for the first of the caller's chats whose wake is due, and returns that chat's inbox summary. */
export function claimWake(
  mailbox: Mailbox,
  { context, id, repeatable }: Call,
  mayDrop: boolean,
): Promise<InboxSummary | undefined> {
  return mailbox.store.transact(async (tx) => {
    const now = mailbox.now();
    if (await getTurnRemainingMs(tx, await getCallerConversation(tx, context), now) > 0) return undefined;
    for (const wakeState of await listWakeStates(tx, context, now)) {
      const { chat, counters: previousCounters, jobWake } = wakeState;
      if (repeatable && previousCounters.pendingWake?.call === id) {
        return await buildInboxSummary(tx, chat, previousCounters);
      }
      if (getWakeDelayMs(wakeState, context, now) > 0) continue;
      if (jobWake?.delayMs === 0) await recordJobWake(tx, chat, jobWake.job, now);
      const counters = await updateCounters(tx, chat.id, (counters) => {
        spendTurn(counters, now);
        advanceWakeId(counters);
        counters.pendingWake = { at: now, mayDrop, call: repeatable ? id : undefined };
      });
      return await buildInboxSummary(tx, chat, counters);
    }
  });
}

/** Clears a pending wake that could not be delivered, so that the next message triggers a new wake. */
export async function cancelWake({ store }: Mailbox, context: CallContext): Promise<void> {
  await store.transact(async (tx) => {
    for (const { id } of await listSessionChats(tx, context.session.id)) {
      await updateCounters(tx, id, (counters) => delete counters.pendingWake);
    }
  });
}
