import { clearSpaceReserve } from "../../kv/backends/file/open_shared_file.ts";
import { isFileLocation } from "../../kv/store.ts";
import type { CompactionResult } from "../../kv/types.ts";
import { pruneMailbox, type PruneResult } from "../../mail/backup/prune.ts";
import { formatCount } from "../../util/format.ts";
import { assertMaxArguments, type CliCommand } from "../command.ts";
import { parseDurationOption } from "../duration_option.ts";
import { DB_HELP, resolveExistingMailbox } from "../mailbox_location.ts";
import { MAIL_OPTIONS, openLocalMailbox } from "../mailbox_connection.ts";
import { formatCompactionResult } from "../output/compaction_result.ts";
import { createProgressIndicator } from "../output/progress_indicator.ts";
import { printLine } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage prune --older-than AGE [--yes]

Deletes old mail, and payloads that a crash left behind. Keeps unread mail, open requests and their replies.
Forgets the chats that have not been seen for as long and have nothing waiting.
Then erases their text from the file and shrinks it. Without --yes it only says what it would delete.

  --older-than AGE  A whole number with s, m (minutes), h, d, w or y, such as 90d
  --yes             Delete it
  --json            Print the result as JSON
${DB_HELP}

Example:
  mcpmessage prune --older-than 90d --yes`,
  options: { ...MAIL_OPTIONS, "older-than": { type: "string" }, yes: { type: "boolean" } },
  async run(invocation) {
    const { switches } = invocation;
    assertMaxArguments(invocation, 0);
    const age = parseDurationOption(invocation, "older-than", "90d");
    const [location, confirmed] = [resolveExistingMailbox(invocation), switches.has("yes")];
    if (confirmed && "db" in location && isFileLocation(location.db)) clearSpaceReserve(location.db);
    const mailbox = await openLocalMailbox(invocation);
    // Exit between compaction steps: after a kill during one, the next writer has to check the whole file.
    process.once("SIGINT", () => Deno.exit(130));
    const before = Math.max(0, mailbox.now() - age);
    let pruned: PruneResult & { file?: CompactionResult };
    {
      using progress = createProgressIndicator(confirmed ? "Pruning" : "Counting");
      const prune = (): Promise<PruneResult> =>
        pruneMailbox(mailbox, { before, confirmed, onProgress: progress.update });
      pruned = await (confirmed ? mailbox.store.deleteAndCompact(prune, { isOnlyCaller: true }) : prune());
    }
    const result = { deleted: confirmed, before: new Date(before).toISOString(), ...pruned };
    printLine(switches.has("json") ? JSON.stringify(result) : formatPruneResult(result));
  },
};

function formatPruneResult(
  result: PruneResult & { deleted: boolean; before: string; file?: CompactionResult },
): string {
  const { deleted, before, messages, kept_unread, kept_open, orphaned_payloads } = result;
  const orphans = orphaned_payloads > 0 ? `, and ${formatCount(orphaned_payloads, "payload")} that a crash left` : "";
  return [
    `${deleted ? "Deleted" : "Would delete"} ${formatCount(messages, "message")} from before ${before}${orphans}.`,
    result.chats > 0 &&
    `${deleted ? "Forgot" : "Would forget"} ${formatCount(result.chats, "chat")} not seen since then.`,
    kept_unread + kept_open > 0 && `Older mail that stays: ${kept_unread} unread, ${kept_open} in open requests.`,
    result.file && formatCompactionResult(result.file),
    !deleted && "Nothing was deleted. Add --yes to delete.",
  ].filter(Boolean).join("\n");
}
