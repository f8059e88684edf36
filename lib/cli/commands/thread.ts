import { operations } from "../../operations/operations.ts";
import { assertMaxArguments, type CliCommand, parseIntegerOption, parseMessageIdArgument } from "../command.ts";
import { connectAnonymously, MAIL_HELP, MAIL_OPTIONS } from "../mailbox_connection.ts";
import { printJsonIfRequested, printMessages } from "../output/print.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage thread ID [options]

Shows the whole thread of a message. Marks nothing read.

  --after ID        Only the messages after this one
${MAIL_HELP}

Example: mcpmessage thread 12`,
  options: { ...MAIL_OPTIONS, after: { type: "string" } },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 1);
    const [id, after] = [parseMessageIdArgument(invocation.positionals[0]), parseIntegerOption(invocation, "after")];
    const mailboxClient = await connectAnonymously(invocation);
    let page = await mailboxClient.call(operations.readThread, { id, after });
    const messages = [...page.messages];
    while (page.more) {
      page = await mailboxClient.call(operations.readThread, { id, after: messages.at(-1)?.id });
      messages.push(...page.messages);
    }
    if (!printJsonIfRequested(invocation, { thread_id: page.thread_id, messages, more: false })) {
      await printMessages(messages);
    }
  },
};
