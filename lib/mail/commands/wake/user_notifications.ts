/**
 * Notifies a user of urgent mail. The decision is stored in the mailbox, so that concurrent processes produce only one
 * notification.
 */
import type { Transaction } from "../../../kv/types.ts";
import { NOTIFICATION_THROTTLE_MS, STALL_GRACE_MS } from "../../../limits.ts";
import { getUserId } from "../../model/access.ts";
import type { Call } from "../../model/call_context.ts";
import type { Delivery } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import { longPoll, type PollResult } from "../../services/long_poll.ts";
import { superviseOrphanedRequests } from "../../services/requests/escalation.ts";
import { mergeSupervision, superviseRequests } from "../../services/requests/supervision.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { requireValidPrincipal } from "../../storage/tokens.ts";
import { createUserFormatter } from "../../views/address_formatter.ts";
import { buildMessageView, type MessageView } from "../../views/message_view.ts";

/** The payload passed to a notifier. */
export interface Notification extends MessageView {
  /** The number of other unread urgent messages. */
  readonly others_waiting: number;
}

/** `slow` means that the notifier is still running. */
export type NotifyOutcome = "shown" | "slow" | "failed";

/** Delivers notifications to the user from this process. */
export interface Notifier {
  isOn(): boolean;
  notify(notification: Notification): Promise<NotifyOutcome>;
}

/** The notification to show or, if there is none, whether an earlier notification has reached the user. */
export type NotificationClaim = Notification | boolean;

export interface AwaitNotificationOptions {
  readonly after: number;
  /** Timeout in seconds. With 0, a stopped worker gets no grace period. */
  readonly wait: number;
}

/**
 * Waits for a message newer than `after` that is due a notification, and returns its id. While waiting, supervises the
 * user's requests and those of the user's stopped chats.
 */
export function awaitNotification(
  mailbox: Mailbox,
  { context, signal }: Call,
  { after, wait }: AwaitNotificationOptions,
): Promise<number | undefined> {
  const userId = getUserId(context);
  async function poll(): Promise<PollResult<number | undefined> & { awaited?: number }> {
    const [{ urgent, lastUrgent, notified, awaited }] = await mailbox.store.read((reader) =>
      Promise.all([getCounters(reader, userId), requireValidPrincipal(reader, context.principal)])
    );
    if (urgent > 0 && lastUrgent > Math.max(after, notified?.upTo ?? 0)) return { value: lastUrgent, awaited };
    return { value: undefined, topics: [topics.chat(userId)], awaited };
  }
  return longPoll(mailbox, wait, signal, async () => {
    const pollResult = await poll();
    if (!pollResult.topics && wait) return pollResult;
    const graceMs = wait ? STALL_GRACE_MS.wakes : 0;
    const passes = await Promise.all([
      ...pollResult.awaited ? [superviseRequests(mailbox, userId, graceMs)] : [],
      superviseOrphanedRequests(mailbox, userId, graceMs),
    ]);
    return mergeSupervision(passes.some(({ hasReported }) => hasReported) ? await poll() : pollResult, passes);
  }, { background: true });
}

/**
 * Claims the notification for message `id`. Suppresses it while the previous notification is recent and its message is
 * unread.
 */
export function claimNotification({ store, now }: Mailbox, userId: ChatId, id: number): Promise<NotificationClaim> {
  return store.transact(async (tx) => {
    const [{ notified, urgent }, message] = await Promise.all([getCounters(tx, userId), getMessage(tx, id)]);
    if (!message || !(await getUnreadDelivery(tx, userId, id))?.urgent) return false;
    const isBurst = notified !== undefined && Math.abs(now() - notified.at) < NOTIFICATION_THROTTLE_MS &&
      await getUnreadDelivery(tx, userId, notified.id) !== undefined;
    if (notified && (isBurst || id <= notified.upTo)) {
      if (id > notified.upTo) {
        await updateCounters(tx, userId, (counters) => counters.notified = { ...notified, upTo: id });
      }
      return !notified.unconfirmed;
    }
    await updateCounters(tx, userId, (counters) => counters.notified = { id, upTo: id, at: now() });
    return { ...await buildMessageView(createUserFormatter(tx, userId), message), others_waiting: urgent - 1 };
  });
}

function getUnreadDelivery(tx: Transaction, userId: ChatId, id: number): Promise<Delivery | undefined> {
  return tx.get<Delivery>([...keys.unread(userId), id]);
}

/** Records that the notification for `id` may not have been shown. If `failed`, the next message is not throttled. */
export async function markNotificationUnconfirmed(
  { store }: Mailbox,
  userId: ChatId,
  id: number,
  failed: boolean,
): Promise<void> {
  await store.transact((tx) =>
    updateCounters(tx, userId, (counters) => {
      const { notified } = counters;
      if (notified?.id === id) counters.notified = { ...notified, unconfirmed: true, at: failed ? 0 : notified.at };
    })
  );
}

export interface NotifyingMailbox extends Mailbox {
  /** Notifies the mailbox's owner. Set only in a process that runs under the owner's account. */
  notifier?: Notifier;
}
