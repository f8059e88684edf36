import { existsSync, fchmodSync, fstatSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { exportMailbox } from "../../mail/backup/export.ts";
import { type ExportLine, formatRecordCounts, type RecordCounts } from "../../mail/backup/format.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { assertMaxArguments, type CliCommand } from "../command.ts";
import {
  assertMailboxExists,
  DB_HELP,
  MAILBOX_OPTIONS,
  resolveAbsolutePath,
  resolveMailboxLocation,
} from "../mailbox_location.ts";
import { openLocalMailbox } from "../mailbox_connection.ts";
import { createProgressIndicator } from "../output/progress_indicator.ts";
import { escapeControlCharacters, writeStdout } from "../output/terminal.ts";

const CHUNK_CHARS = 64 * 1024;
const STDOUT_FD = 1;

export const command: CliCommand = {
  help: `Usage: mcpmessage export [FILE]

Writes the whole mailbox as JSON Lines, to a new private FILE or to stdout. Chats may go on writing meanwhile:
the export holds all mail up to one id. "mcpmessage import" restores it.

${DB_HELP}

Example:
  mcpmessage export backup.jsonl`,
  options: MAILBOX_OPTIONS,
  async run(invocation) {
    assertMaxArguments(invocation, 1);
    const [file = "-"] = invocation.positionals;
    // Also check the default location: the export of a newly created mailbox would look like a valid backup.
    assertMailboxExists(resolveMailboxLocation(invocation));
    const mailbox = await openLocalMailbox(invocation);
    const isTerminalOutput = file === "-" && Deno.stdout.isTerminal();
    let counts: RecordCounts;
    {
      using progress = createProgressIndicator("Exporting");
      const lines = exportMailbox(mailbox, isTerminalOutput ? undefined : progress.update);
      if (isTerminalOutput) counts = await writeLines(lines, (text) => writeStdout(escapeControlCharacters(text)));
      else {counts =
          await (file === "-"
            ? exportToStdout(lines)
            : exportToFile(lines, resolveAbsolutePath(file, invocation.env)));}
    }
    if (file !== "-" || Deno.stderr.isTerminal()) console.error(`Exported ${formatRecordCounts(counts)}.`);
  },
};

async function writeLines(lines: AsyncIterable<ExportLine>, writeChunk: (text: string) => void): Promise<RecordCounts> {
  let text = "";
  for await (const line of lines) {
    text += `${JSON.stringify(line)}\n`;
    if (text.length < CHUNK_CHARS && line.type !== "end") continue;
    writeChunk(text);
    if (line.type === "end") return line;
    text = "";
  }
  throw new Error("The export ended without its end record.");
}

function exportToStdout(lines: AsyncIterable<ExportLine>): Promise<RecordCounts> {
  try {
    // Shell redirection (`>`) creates a world-readable file, so restrict its mode.
    if (fstatSync(STDOUT_FD).isFile()) fchmodSync(STDOUT_FD, 0o600);
  } catch { /* Another user owns the file, or its file system does not support modes. */ }
  return writeLines(lines, writeStdout);
}

/** Writes to a temporary file, and renames it to `path` only after it is complete and synced to disk. */
async function exportToFile(lines: AsyncIterable<ExportLine>, path: string): Promise<RecordCounts> {
  if (existsSync(path)) throw new AppError("file_exists", `${path} exists, and was left untouched. Name a new file.`);
  const partialPath = `${path}.${Deno.pid}.partial`;
  try {
    const file = openSync(partialPath, "wx", 0o600);
    const counts = await writeLines(lines, (text) => writeFileSync(file, text));
    fsyncSync(file);
    await Deno.rename(partialPath, path);
    return counts;
  } catch (error) {
    await Deno.remove(partialPath).catch(() => {});
    if (error instanceof AppError) throw error;
    const [cause] = toAppError(error).message.split(/,| \(os error/);
    throw new AppError("write_failed", `${path} was not written (${cause}). Check its directory and the free space.`);
  }
}
