/**
 * There is no daemon, so each process on the user's machine delivers the notifications that no local sender delivered.
 */
import { delay } from "../util/async.ts";
import { BACKGROUND_POLL_SECONDS } from "../limits.ts";
import type { Notifier } from "../mail/commands/wake/user_notifications.ts";
import { toAppError } from "../util/app_error.ts";
import type { MailboxClient } from "./mailbox_client.ts";
import { deliverNotification, type NotificationTracker } from "./notifications.ts";
import { operations } from "./operations.ts";

/** The interval for checking whether notifications are enabled, and for retrying after a failure. */
const SETTINGS_RECHECK_INTERVAL_MS = 10_000;
/**
 * The watcher's delay, which gives a local sender priority, because the send result reports the notification outcome.
 */
const SENDER_PRIORITY_DELAY_MS = 500;
/** The timeout of the poll at shutdown, because an MCP client kills a server that does not exit promptly. */
const FINAL_POLL_TIMEOUT_MS = 1_000;

export function createClientNotificationTracker({ call }: Pick<MailboxClient, "call">): NotificationTracker {
  return {
    claim: (id) => call(operations.claimNotification, { id }),
    markUnconfirmed: (id, failed) => call(operations.markNotificationUnconfirmed, { id, failed }),
  };
}

/** Delivers the user's notifications until `signal` aborts. Returns immediately for a token without user access. */
export async function watchUserNotifications(
  mailboxClient: MailboxClient,
  notifier: Notifier | undefined,
  signal: AbortSignal,
): Promise<void> {
  let after = 0;
  while (notifier && !signal.aborted && !mailboxClient.closing?.aborted) {
    try {
      if (!notifier.isOn()) {
        await delay(SETTINGS_RECHECK_INTERVAL_MS, signal);
        continue;
      }
      const id = await mailboxClient.call(
        operations.awaitNotification,
        { after, wait: BACKGROUND_POLL_SECONDS.watch },
        { signal },
      );
      if (id === undefined) continue;
      await delay(SENDER_PRIORITY_DELAY_MS, signal);
      if (notifier.isOn()) {
        await deliverNotification(after = id, notifier, createClientNotificationTracker(mailboxClient));
      }
    } catch (error) {
      if (["forbidden", "unauthorized"].includes(toAppError(error).code)) return;
      await delay(SETTINGS_RECHECK_INTERVAL_MS, signal);
    }
  }
}

/** Polls once when a chat exits, since the exit may stall a user's request and no other process may be running. */
export async function flushUserNotifications(
  mailboxClient: MailboxClient,
  notifier: Notifier | undefined,
): Promise<void> {
  if (!notifier?.isOn()) return;
  const pollPromise = mailboxClient.call(operations.awaitNotification, { after: 0, wait: 0 })
    .then(
      (id) => id !== undefined && deliverNotification(id, notifier, createClientNotificationTracker(mailboxClient)),
      () => {},
    );
  await Promise.race([pollPromise, delay(FINAL_POLL_TIMEOUT_MS)]);
}
