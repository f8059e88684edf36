import { operations } from "../../operations/operations.ts";
import { formatSearchPagingHint } from "../../tools/text/inbox.ts";
import { type CliCommand, createUsageError, parseIntegerOption, parsePositiveIntegerOption } from "../command.ts";
import {
  connectAnonymously,
  MAIL_HELP,
  MAIL_OPTIONS,
  PROJECT_FILTER_HELP,
  PROJECT_OPTIONS,
} from "../mailbox_connection.ts";
import { printJsonIfRequested, printMessages, printToStderr } from "../output/print.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage search WORD... [options]

Finds the messages whose text or file names hold every word, without regard to case or accents.
The newest comes first. A phrase needs quotes that reach this command: '"two words"'.
'#117' also matches message 117.

  --after ID        Go on with the messages older than this one
  --limit N         At most this many
${PROJECT_FILTER_HELP}
${MAIL_HELP}

Example: mcpmessage search port 8443`,
  options: { ...MAIL_OPTIONS, ...PROJECT_OPTIONS, after: { type: "string" }, limit: { type: "string" } },
  async run(invocation): Promise<void> {
    const search = invocation.positionals.join(" ");
    if (search.trim() === "") throw createUsageError("Give words to search for.");
    const [after, limit] = [parseIntegerOption(invocation, "after"), parsePositiveIntegerOption(invocation, "limit")];
    const result = await (await connectAnonymously(invocation)).call(operations.search, { search, after, limit });
    if (printJsonIfRequested(invocation, result)) return;
    await printMessages(result.messages);
    printToStderr(
      formatSearchPagingHint(result)?.replace("after", "--after") ??
        (result.messages.length === 0 && "No message matches."),
    );
  },
};
