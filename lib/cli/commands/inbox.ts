import type { InboxResult } from "../../mail/commands/inbox/read_inbox.ts";
import { formatCount } from "../../util/format.ts";
import { INBOX_INPUT_SCHEMA } from "../../operations/inbox.ts";
import { pollInbox } from "../../operations/long_poll.ts";
import { EMPTY_INBOX_MESSAGES, formatInboxPagingHint } from "../../tools/text/inbox.ts";
import {
  formatAwaitedCount,
  formatHeldJobCount,
  formatProgressLine,
  formatReadyJobCount,
} from "../../tools/text/progress.ts";
import {
  assertMaxArguments,
  type CliCommand,
  type CommandInvocation,
  createUsageError,
  parseIntegerOption,
  parseMessageIdList,
  parsePositiveIntegerOption,
  rejectOptions,
} from "../command.ts";
import { EXIT_CODES } from "../exit_codes.ts";
import { IDENTITY_HELP, IDENTITY_OPTIONS, MAIL_HELP, MAIL_OPTIONS, runWithIdentity } from "../mailbox_connection.ts";
import { getRequestsExitCode } from "../request_exit_code.ts";
import { printJsonIfRequested, printMessages, printToStderr } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";
import { showWaitProgress } from "../output/wait_progress.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage inbox [options]

Shows unread mail, and marks it read.

  --view VIEW       unread (the default), all, open (requests you owe) or sent
  --claim           Take the oldest job of your groups. Exits with 4 if none comes during --wait
  --for IDS         Show where these requests of yours stand, or "all"; with --wait, once they are closed.
                    Exits with 3 if one failed or was rejected or cancelled, and 4 if one is still open
  --peek            Mark nothing read
  --wait SECONDS    Wait for mail
  --after ID        Replay from this id, marking nothing
  --limit N         At most this many messages
${IDENTITY_HELP}
${MAIL_HELP}

Example: mcpmessage inbox --as ci --wait 30 --json`,
  options: {
    ...MAIL_OPTIONS,
    ...IDENTITY_OPTIONS,
    view: { type: "string" },
    claim: { type: "boolean" },
    for: { type: "string" },
    peek: { type: "boolean" },
    wait: { type: "string" },
    after: { type: "string" },
    limit: { type: "string" },
  },
  async run(invocation): Promise<number> {
    assertMaxArguments(invocation, 0);
    const view = INBOX_INPUT_SCHEMA.shape.view.safeParse(invocation.values.view);
    if (!view.success) throw createUsageError("--view is unread, all, open or sent.");
    const [wait, after] = ["wait", "after"].map((option) => parseIntegerOption(invocation, option));
    const limit = parsePositiveIntegerOption(invocation, "limit");
    const { values, switches } = invocation;
    const claim = switches.has("claim");
    if (claim) rejectOptions(invocation, ["for"], "with --claim");
    if (claim || values.for !== undefined) {
      rejectOptions(invocation, ["view", "peek", "after", "limit"], "with --claim or --for");
    }
    const awaited = values.for === "all"
      ? "all" as const
      : values.for === undefined
      ? undefined
      : parseMessageIdList(values.for);
    const args = { view: view.data, peek: switches.has("peek"), claim, for: awaited, wait, after, limit };
    const inbox = await runWithIdentity(
      invocation,
      (mailboxClient, signal) =>
        showWaitProgress(wait, (onProgress) => pollInbox(mailboxClient, args, { signal, onProgress })),
    );
    await printInbox(invocation, inbox);
    if (awaited) {
      return getRequestsExitCode(inbox.requests ?? []) ||
        (awaited === "all" && inbox.awaited ? EXIT_CODES.unfinished : 0);
    }
    return claim && inbox.timed_out ? EXIT_CODES.unfinished : 0;
  },
};

async function printInbox(invocation: CommandInvocation, inbox: InboxResult): Promise<void> {
  if (printJsonIfRequested(invocation, inbox)) return;
  const { view, messages, requests = [], owed, jobs, awaited } = inbox;
  if (messages.length === 0 && (view !== "for" || requests.length === 0)) printLine(EMPTY_INBOX_MESSAGES[view]);
  await printMessages(messages);
  for (const request of requests) printLine(escapeControlCharacters(formatProgressLine(request)));
  printToStderr(formatInboxPagingHint(inbox)?.replace("after", "--after"));
  printToStderr(owed > 0 && view !== "open" && `You owe ${formatCount(owed, "request")}: see --view open.`);
  printToStderr(
    (formatReadyJobCount(jobs, "--claim") + formatHeldJobCount(inbox.held_jobs) +
      (view === "for" ? "" : formatAwaitedCount(awaited, "--for all")))
      .trim(),
  );
}
