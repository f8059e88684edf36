import * as z from "zod";
import type { SendResult } from "../mail/commands/send/send_result.ts";
import {
  awaitNotification,
  claimNotification,
  markNotificationUnconfirmed,
  type NotificationClaim,
  type Notifier,
  type NotifyingMailbox,
} from "../mail/commands/wake/user_notifications.ts";
import { formatUserAddress, getUserId, hasAccess } from "../mail/model/access.ts";
import type { CallContext } from "../mail/model/call_context.ts";
import type { ChatId } from "../mail/model/ids.ts";
import type { RequestState } from "../mail/model/request_state.ts";
import { HUMAN, isUserId } from "../mail/model/users.ts";
import { escalateIfOrphaned } from "../mail/services/requests/escalation.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { defineOperation } from "./operation.ts";

/** Records the state of a user's notifications in a local or remote mailbox. */
export interface NotificationTracker {
  claim(id: number): Promise<NotificationClaim>;
  markUnconfirmed(id: number, failed: boolean): Promise<unknown>;
}

/** Returns whether the user was notified of message `id`. Never throws, because the message is already stored. */
export async function deliverNotification(
  id: number,
  notifier: Notifier,
  tracker: NotificationTracker,
): Promise<boolean> {
  const claimed = await tracker.claim(id).catch(() => false);
  if (typeof claimed === "boolean") return claimed;
  const outcome = await notifier.notify(claimed);
  if (outcome !== "shown") await tracker.markUnconfirmed(id, outcome === "failed").catch(() => {});
  return outcome === "shown";
}

/**
 * Notifies the owner if this process has a notifier. Returns `undefined` if no user other than the sender is a
 * recipient.
 */
export async function notifyOwner(
  mailbox: NotifyingMailbox,
  context: CallContext,
  { id, to }: SendResult,
): Promise<boolean | undefined> {
  const userIds = to.filter((address) => isUserId(address) && !(context.session.user && address === HUMAN));
  if (userIds.length === 0) return undefined;
  if (!userIds.includes(formatUserAddress(getUserId(context), HUMAN)) || !mailbox.notifier?.isOn()) return false;
  return await deliverNotification(id, mailbox.notifier, createNotificationTracker(mailbox, HUMAN));
}

/**
 * Notifies the owner if a reply with `status` reported a problem to a requester that is not running, because the
 * replier may be the last process on the machine. Never throws, because the reply is already stored.
 */
export async function notifyOfOrphanedRequest(
  mailbox: NotifyingMailbox,
  requestId: number,
  status: RequestState,
): Promise<void> {
  if (!["failed", "rejected", "needs_input"].includes(status) || !mailbox.notifier?.isOn()) return;
  const id = await escalateIfOrphaned(mailbox, requestId).catch(() => undefined);
  if (id !== undefined) await deliverNotification(id, mailbox.notifier, createNotificationTracker(mailbox, HUMAN));
}

/**
 * Returns whether a message is addressed to the user of the caller's machine. False for a token without user access.
 */
export function isAddressedToLocalUser({ principal, session }: CallContext, { to }: SendResult): boolean {
  return !session.user && to.includes(HUMAN) && hasAccess(principal, "user");
}

function createNotificationTracker(mailbox: Mailbox, userId: ChatId): NotificationTracker {
  return {
    claim: (id) => claimNotification(mailbox, userId, id),
    markUnconfirmed: (id, failed) => markNotificationUnconfirmed(mailbox, userId, id, failed),
  };
}

function createCallerNotificationTracker(mailbox: Mailbox, context: CallContext): NotificationTracker {
  return createNotificationTracker(mailbox, getUserId(context));
}

/** Operations for a process that shows its user's notifications on its own machine. */
export const notificationOperations = {
  awaitNotification: defineOperation(
    { name: "watch_person", access: "user", idempotency: "idempotent", longPoll: "background" },
    () => z.object({ after: z.int().min(0), wait: z.number() }),
    awaitNotification,
  ),

  claimNotification: defineOperation(
    { name: "claim_notification", access: "user", idempotency: "idempotent" },
    () => z.object({ id: z.int().min(0) }),
    (mailbox, { context }, { id }) => createCallerNotificationTracker(mailbox, context).claim(id),
  ),

  markNotificationUnconfirmed: defineOperation(
    { name: "doubt_notification", access: "user", idempotency: "idempotent" },
    () => z.object({ id: z.int().min(0), failed: z.boolean() }),
    (mailbox, { context }, { id, failed }) =>
      createCallerNotificationTracker(mailbox, context).markUnconfirmed(id, failed),
  ),
} as const;
