import { wrapFileErrors } from "../../data/files/file.ts";
import { formatRecordCounts } from "../../mail/backup/format.ts";
import { importMailbox, type ImportResult } from "../../mail/backup/import.ts";
import { AppError } from "../../util/app_error.ts";
import { type CliCommand, getInputFileArgument } from "../command.ts";
import { DB_HELP, resolveAbsolutePath } from "../mailbox_location.ts";
import { MAIL_OPTIONS, openLocalMailbox } from "../mailbox_connection.ts";
import { createProgressIndicator } from "../output/progress_indicator.ts";
import { printLine } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage import [FILE]

Restores what "mcpmessage export" wrote into an empty mailbox. Reads stdin if FILE is absent or "-".
The mailbox cannot be used until the import is complete. An import that was interrupted can be run again.

  --json            Print the result as JSON
${DB_HELP}

Example:
  mcpmessage import backup.jsonl --db restored.kv`,
  options: MAIL_OPTIONS,
  async run(invocation) {
    const file = getInputFileArgument(invocation);
    const input = file === undefined
      ? Deno.stdin
      : await wrapFileErrors(file, () => openInputFile(resolveAbsolutePath(file, invocation.env)));
    const mailbox = await openLocalMailbox(invocation, { forImport: true });
    let imported: ImportResult;
    {
      using progress = createProgressIndicator("Importing");
      imported = await importMailbox(mailbox, input.readable, progress.update);
    }
    // Closing checkpoints SQLite's write-ahead log, so that the database file can be moved on its own.
    mailbox.store.close();
    printLine(invocation.switches.has("json") ? JSON.stringify(imported) : `Imported ${formatRecordCounts(imported)}.`);
  },
};

async function openInputFile(path: string): Promise<Deno.FsFile> {
  if ((await Deno.stat(path)).isDirectory) throw new AppError("not_a_file", "It is a directory. Name an export file.");
  return await Deno.open(path);
}
