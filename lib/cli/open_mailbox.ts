import { openMailbox, type OpenMailboxOptions } from "../mail/open_mailbox.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { appendErrorHint, type ErrorHints } from "../util/app_error.ts";
import { createProgressIndicator } from "./output/progress_indicator.ts";

const OPEN_ERROR_HINTS: ErrorHints = {
  cannot_open: "Name a writable file with --db.",
  not_a_mailbox: "It is not a mailbox: name another with --db.",
};

/** Opens the mailbox `db`, and shows the progress of a migration if stderr is a terminal. */
export async function openMailboxWithProgress(db: string | undefined, options?: OpenMailboxOptions): Promise<Mailbox> {
  using progress = createProgressIndicator("Upgrading the mailbox");
  try {
    return await openMailbox(db, { ...options, onProgress: progress.update });
  } catch (error) {
    throw appendErrorHint(error, OPEN_ERROR_HINTS);
  }
}
