/**
 * Claims the next job. Delivery and mark-read share one commit, so a job whose result is discarded becomes unread mail.
 */
import type { Transaction } from "../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { canReadMessage } from "../../model/access.ts";
import { type Call, isCommandSession } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest, type Message } from "../../model/message.ts";
import { getClaimer, isOfferedTo } from "../../model/request_state.ts";
import { canWakeCaller } from "../../model/wake_budget.ts";
import { advanceNotifiedId, hasUrgentMailSince } from "../../model/wake_policy.ts";
import { findReplayedIds, getReadRecords, type MarkRead, runReadTransaction } from "../../services/read_transaction.ts";
import { resolveDependencyBatch } from "../../services/requests/dependencies.ts";
import { type Actor, applyStatus } from "../../services/requests/request_status.ts";
import { type RequesterPollResult, waitWithSupervision } from "../../services/requests/supervision.ts";
import { getChat } from "../../storage/chats.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { deliverMessage, getDeliveries, markReadIfUnread } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { countHeldJobs, getQueueTopics, listReadyJobs } from "../../storage/queues.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildAssignmentViews } from "../../views/assignment_view.ts";
import { truncateView } from "../../views/message_page.ts";
import type { InboxResult } from "./read_inbox.ts";

export interface ClaimOptions {
  readonly chat?: string;
  /** Seconds to wait while no job is ready. */
  readonly wait?: number;
  /** Set if the claim is part of a retried send. A job that the chat has already claimed is then returned instead. */
  readonly repeated?: boolean;
}

/** Claims the oldest job that is ready for the chat. Urgent mail also ends the wait for a job. */
export function claimJob(mailbox: Mailbox, call: Call, options: ClaimOptions): Promise<InboxResult> {
  return waitWithSupervision(mailbox, call, options.wait, async () => {
    const hasMoreDependencies = await resolveDependencyBatch(mailbox);
    const pollResult = await runReadTransaction(
      mailbox,
      call,
      options.chat,
      (tx, actorId, markRead) => pollForJob(tx, mailbox, call, options, actorId, markRead),
    );
    return { ...pollResult, retryAfterMs: hasMoreDependencies ? 0 : undefined };
  });
}

async function pollForJob(
  tx: Transaction,
  mailbox: Mailbox,
  call: Call,
  { wait, repeated }: ClaimOptions,
  actorId: ChatId,
  markRead: MarkRead,
): Promise<RequesterPollResult<InboxResult>> {
  const formatter = new AddressFormatter(tx, call.context, actorId);
  const [chat, readRecords, previousCounters] = await Promise.all([
    getChat(tx, actorId),
    getReadRecords(tx, actorId),
    getCounters(tx, actorId),
  ]);
  if (!chat?.groups.length) {
    const hint = isCommandSession(call.context) ? "Give --as NAME and --groups." : "Register again, with groups.";
    throw new AppError("no_groups", `Jobs are for groups, and you are in none. ${hint}`);
  }
  const job = (await getMessages(tx, findReplayedIds(readRecords, call) ?? [])).at(0) ??
    (repeated && previousCounters.claimed ? await findClaimedJob(tx, actorId) : undefined) ??
    await claimOldestJob(tx, mailbox, chat, { id: actorId, formatter }, markRead);
  const messages =
    (await buildAssignmentViews(tx, (message) => canReadMessage(call.context, message), formatter, job ? [job] : []))
      .map((view) => truncateView(view));
  await markReadIfUnread(
    tx,
    actorId,
    messages.flatMap(({ notes = [] }) => notes.filter(({ more }) => !more).map(({ id }) => id)),
  );
  // A script cannot answer a question, so mail does not interrupt its wait.
  const isInterrupted = !job && wait && !isCommandSession(call.context) &&
    hasUrgentMailSince(previousCounters, previousCounters.lastNotifiedId);
  const { unread, owed, awaited } = job || isInterrupted || previousCounters.pendingWake
    ? await updateCounters(tx, actorId, advanceNotifiedId)
    : previousCounters;
  const wakes = job || previousCounters.claimed
    ? undefined
    : canWakeCaller(call.context, previousCounters, mailbox.now());

  const held_jobs = job ? undefined : await countHeldJobs(tx, chat);
  const value: InboxResult = {
    chat: await formatter.formatOwnName(actorId),
    view: "claim",
    messages,
    more: false,
    unread,
    owed,
    held_jobs,
    wakes,
    marked: true,
  };
  if (isInterrupted) {
    return {
      value: { ...value, interrupted_by: Math.max(previousCounters.lastUrgent, previousCounters.lastOfferedId) },
    };
  }
  if (job || !wait) return { value };
  const watchedTopics = [topics.chat(actorId), ...getQueueTopics(chat)];
  return { value: { ...value, timed_out: true }, topics: watchedTopics, requester: awaited ? actorId : undefined };
}

async function claimOldestJob(
  tx: Transaction,
  mailbox: Mailbox,
  chat: Chat,
  actor: Actor,
  markRead: MarkRead,
): Promise<Message | undefined> {
  const poolJob = await findPoolJob(tx, chat.id);
  const ids = (poolJob ? [poolJob] : await listReadyJobs(tx, chat, 1)).map(({ id }) => id);
  const [[job], [unread]] = await Promise.all([getMessages(tx, ids), getDeliveries(tx, keys.unread(chat.id), ids)]);
  if (!isRequest(job)) return undefined;
  const claimed = await applyStatus(tx, mailbox, job, actor, "working");
  const delivery = unread ?? { id: job.id, value: { urgent: true } };
  if (!unread) await deliverMessage(tx, chat.id, job.id, delivery.value);
  await markRead([delivery]);
  return claimed;
}

/** Finds an unclaimed job from storage format 1, which is in each member's `owed` index instead of a queue. */
async function findPoolJob(tx: Transaction, actorId: ChatId): Promise<Message | undefined> {
  const { owed, claimed = 0 } = await getCounters(tx, actorId);
  const oldest = owed > claimed
    ? await getMessages(tx, await listIds(tx, keys.owed(actorId), { limit: DEFAULT_PAGE_SIZE }))
    : [];
  return oldest.find((message) => isRequest(message) && isOfferedTo(message, actorId));
}

async function findClaimedJob(tx: Transaction, actorId: ChatId): Promise<Message | undefined> {
  const owed = await getMessages(tx, await listIds(tx, keys.owed(actorId), { limit: MAX_PAGE_SIZE, reverse: true }));
  return owed.find((message) => isRequest(message) && getClaimer(message) === actorId);
}
