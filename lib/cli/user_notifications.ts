import { type Environment, getHomeDirectory } from "../util/environment.ts";
import type { Notifier, NotifyingMailbox } from "../mail/commands/wake/user_notifications.ts";
import { createCallContext, OWNER } from "../mail/model/call_context.ts";
import { createNotifier } from "../notify/notifier.ts";
import { createLocalMailboxClient } from "../operations/mailbox_client.ts";
import { watchUserNotifications } from "../operations/notification_watcher.ts";
import { requireStateDirectory } from "./mailbox_location.ts";

/** Returns undefined without a home directory, which a server with an explicit mailbox does not require. */
export function createLocalNotifier(env: Environment): Notifier | undefined {
  return getHomeDirectory(env) ? createNotifier(requireStateDirectory(env), env) : undefined;
}

/** Sends the owner's notifications on this machine until `mailbox` closes. */
export function enableUserNotifications(mailbox: NotifyingMailbox, env: Environment): void {
  mailbox.notifier = createLocalNotifier(env);
  watchUserNotifications(
    createLocalMailboxClient(mailbox, createCallContext(OWNER)),
    mailbox.notifier,
    mailbox.closing.signal,
  );
}
