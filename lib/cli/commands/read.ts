import { isBinary } from "../../data/files/content.ts";
import { decodeFile, type EncodedFile } from "../../data/source.ts";
import { operations } from "../../operations/operations.ts";
import { buildDataPageJson } from "../../tools/text/data_page.ts";
import {
  assertMaxArguments,
  type CliCommand,
  createUsageError,
  parseMessageIdArgument,
  rejectOptions,
} from "../command.ts";
import { connectAnonymously, MAIL_HELP, MAIL_OPTIONS } from "../mailbox_connection.ts";
import { printJsonIfRequested, printToStderr } from "../output/print.ts";
import { escapeControlCharacters, printLine, writeStdout } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage read ID [options]

Prints all of a message's data or only file, or its text if that is long or there is neither. Marks nothing read.

  --file NAME       Write this file's exact bytes, or with an option below a part of it
  --grep PATTERN    Print the lines that match, in any case, with their numbers and neighbours
  --lines RANGE     Print these lines: 120-180, or -50 for the last 50
  --query QUERY     Print this query's result
  --text, --data    Which of the two to print
${MAIL_HELP}

Example: mcpmessage read 12 --file tests.csv --query 'filter(.seconds > 10) | size()'`,
  options: {
    ...MAIL_OPTIONS,
    file: { type: "string" },
    grep: { type: "string" },
    lines: { type: "string" },
    query: { type: "string" },
    text: { type: "boolean" },
    data: { type: "boolean" },
  },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 1);
    const { values: { file, grep, lines, query }, switches } = invocation;
    const id = parseMessageIdArgument(invocation.positionals[0]);
    if (switches.has("text")) rejectOptions(invocation, ["data"], "with --text. Give one of them");
    if (file !== undefined) rejectOptions(invocation, ["text", "data"], "with --file. Give one of them");
    const cursor = switches.has("text") ? "t" : switches.has("data") ? "d" : undefined;
    const exact = file !== undefined && !grep && !lines && !query;
    const mailboxClient = await connectAnonymously(invocation);
    const args = { id, file, grep, lines, query, cursor, exact, packed: false, whole: true };
    const read = await mailboxClient.call(operations.read, args);
    if (printJsonIfRequested(invocation, "page" in read ? buildDataPageJson(read.page) : read.exact)) return;
    if (!("page" in read)) return writeFileToStdout(read.exact);
    const { kind, text, note } = read.page;
    if (Deno.stdout.isTerminal() || kind === "json") printLine(escapeControlCharacters(text));
    else writeStdout(escapeControlCharacters(text));
    printToStderr(note);
    printToStderr(read.data_cursor && !cursor ? "It has data or files too: add --data or --file." : undefined);
  },
};

/** Escapes text and rejects binary data if stdout is a terminal, which would interpret control characters. */
function writeFileToStdout(file: EncodedFile): void {
  const { bytes } = decodeFile(file);
  if (!Deno.stdout.isTerminal()) writeStdout(bytes);
  else if (isBinary(bytes)) throw createUsageError("That file is not text. Save it by adding: > FILE");
  else printLine(escapeControlCharacters(new TextDecoder().decode(bytes)));
}
