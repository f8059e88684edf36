import { delay } from "../util/async.ts";
import { BACKGROUND_POLL_SECONDS, MAX_WAIT_SECONDS } from "../limits.ts";
import type { WatchState } from "../mail/commands/wake/watch_session.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { toAppError } from "../util/app_error.ts";

const RETRY_DELAY_MS = 1_000;
/** The error codes that a retry cannot resolve. */
const FATAL_ERROR_CODES = ["unauthorized", "session_closed", "format_changed", "damaged"];

export interface MailboxWatchCallbacks {
  /** Called when a subscribed inbox has new mail. */
  onMail(): Promise<void>;
  /** Called when a wake is due. Resolves when the wake has been handled. */
  onWakeDue?(): Promise<void>;
}

/**
 * Long-polls the mailbox for one connection. The polls are also the heartbeat of a session without a process lock.
 * Returns when `signal` aborts or a call fails with one of `FATAL_ERROR_CODES`.
 */
export async function watchMailbox(
  mailboxClient: MailboxClient,
  callbacks: MailboxWatchCallbacks,
  signal: AbortSignal,
): Promise<void> {
  // Polling a local database is cheap, and detects a session whose process died without a change notification.
  const maxWaitSeconds = mailboxClient.context.session.hasProcessLock
    ? MAX_WAIT_SECONDS
    : BACKGROUND_POLL_SECONDS.watch;
  let seen: WatchState | undefined;
  while (!signal.aborted) {
    try {
      const wait = Math.min(maxWaitSeconds, (seen?.wakeIn ?? Infinity) / 1000);
      const { newest } = seen ?? {};
      seen = await mailboxClient.call(operations.watch, { seen, wait }, { signal });
      if (seen.newest !== undefined && seen.newest !== newest) await callbacks.onMail();
      if (seen.wakeIn === 0) await callbacks.onWakeDue?.();
    } catch (error) {
      if (FATAL_ERROR_CODES.includes(toAppError(error).code)) return;
      await delay(RETRY_DELAY_MS, signal);
    }
  }
}
