import type { Notifier } from "../../mail/commands/wake/user_notifications.ts";
import type { MailboxClient } from "../mailbox_client.ts";
import { deliverNotification } from "../notifications.ts";
import { operations } from "../operations.ts";
import { createClientNotificationTracker } from "../notification_watcher.ts";
import { createWaitFailureResult, type SendOperationResult } from "../send.ts";

/**
 * Makes `mailboxClient` deliver user notifications on this machine. The server then ignores the `wait` of a send, and
 * the client calls `awaitReply` after the notification.
 */
export function enableLocalNotifications(mailboxClient: MailboxClient, notifier: Notifier): MailboxClient {
  const { call } = mailboxClient;
  const tracker = createClientNotificationTracker({ call });
  const send: typeof call<Parameters<typeof operations.send.run>[2], SendOperationResult> = async (
    op,
    args,
    options,
  ) => {
    const { notify_here, ...stored } = await call(op, { ...args, notifies: true }, options);
    if (!notify_here) return stored;
    const sent = { ...stored, notified: await deliverNotification(stored.id, notifier, tracker) };
    if (!args.wait || args.wait <= 0) return sent;
    const replyPromise = call(operations.awaitReply, { id: sent.id, chat: sent.chat, wait: args.wait }, options);
    return { ...sent, ...await replyPromise.catch(createWaitFailureResult) };
  };
  mailboxClient.call = (op, args, options) =>
    (op.name === operations.send.name && notifier.isOn() ? send as typeof call : call)(op, args, options);
  return mailboxClient;
}
