import { formatPendingCounts } from "../../mail/commands/chats/forget_chat.ts";
import { operations } from "../../operations/operations.ts";
import { assertMaxArguments, type CliCommand, createUsageError } from "../command.ts";
import { connectAnonymously, MAIL_HELP, MAIL_OPTIONS, PROJECT_OPTIONS } from "../mailbox_connection.ts";
import { printJsonIfRequested } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage forget NAME [options]

Removes a chat that is not running, with its description and its groups. Its messages stay readable.
The requests that it owes fail and its own are cancelled, so that nobody waits for it.

  --yes             Even if mail waits for it
  --project NAME    Look for it in this project, instead of this directory's repository (MCPMESSAGE_PROJECT)
${MAIL_HELP}

Example: mcpmessage forget shop/worker-3`,
  options: { ...MAIL_OPTIONS, ...PROJECT_OPTIONS, yes: { type: "boolean" } },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 1);
    const [name] = invocation.positionals;
    if (name === undefined) throw createUsageError("Name the chat to forget.");
    const mailboxClient = await connectAnonymously(invocation);
    const result = await mailboxClient.call(operations.forgetChat, {
      name,
      confirmed: invocation.switches.has("yes"),
    });
    if (printJsonIfRequested(invocation, result)) return;
    const pendingCounts = formatPendingCounts(result);
    printLine(
      escapeControlCharacters(
        `Forgot ${result.name}${pendingCounts && `, which had ${pendingCounts}`}. Its messages stay readable.`,
      ),
    );
  },
};
