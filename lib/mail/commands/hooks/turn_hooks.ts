import type { Transaction } from "../../../kv/types.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { hasWakeBudget, spendTurn } from "../../model/wake_budget.ts";
import { advanceNotifiedId, hasUrgentMailSince } from "../../model/wake_policy.ts";
import { findNextJobWake, recordJobWake } from "../../services/wake/job_wakes.ts";
import { getCounters, saveCounters, updateCounters } from "../../storage/counters.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { buildInboxSummary, type InboxSummary } from "../../views/inbox_summary.ts";

export async function handlePromptHook(tx: Transaction, chatId: ChatId, isFromUser: boolean): Promise<void> {
  const counters = await getCounters(tx, chatId);
  const originalJson = JSON.stringify(counters);
  advanceNotifiedId(counters);
  counters.promptsSeen = true;
  if (isFromUser) counters.turns = 0;
  if (JSON.stringify(counters) !== originalJson) saveCounters(tx, chatId, counters);
}

export async function handleStopHook(
  tx: Transaction,
  { now }: Mailbox,
  chat: Chat,
  hookBudget?: number,
): Promise<InboxSummary | undefined> {
  const [counters, [newestPendingRequest]] = await Promise.all([
    getCounters(tx, chat.id),
    tx.list(keys.owed(chat.id), { limit: 1, reverse: true }),
  ]);
  const requestId = Number(newestPendingRequest?.id ?? 0);
  // A wake that the client has queued starts the next turn, so the stop hook need not continue this one.
  const isWakeQueued = counters.pendingWake?.mayDrop === false;
  const jobWake = await findNextJobWake(tx, chat, counters, now(), 0);
  const job = jobWake?.delayMs === 0 ? jobWake.job : undefined;
  const shouldContinue = !isWakeQueued &&
    (hasUrgentMailSince(counters, counters.lastNotifiedId) || requestId > counters.lastRemindedId || job);
  if (!shouldContinue || !hasWakeBudget(counters, hookBudget ?? chat.session?.wakeBudget, now())) return undefined;
  if (job) await recordJobWake(tx, chat, job, now());
  return await buildInboxSummary(
    tx,
    chat,
    await updateCounters(tx, chat.id, (counters) => {
      spendTurn(counters, now());
      advanceNotifiedId(counters);
      counters.lastRemindedId = Math.max(counters.lastRemindedId, requestId);
    }),
  );
}
