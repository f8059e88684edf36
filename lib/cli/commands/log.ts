import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_WAIT_SECONDS } from "../../limits.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import { operations } from "../../operations/operations.ts";
import { assertMaxArguments, type CliCommand, parseIntegerOption, parsePositiveIntegerOption } from "../command.ts";
import {
  connectAnonymously,
  MAIL_HELP,
  MAIL_OPTIONS,
  PROJECT_FILTER_HELP,
  PROJECT_OPTIONS,
} from "../mailbox_connection.ts";
import { printJsonIfRequested, printMessages, printToStderr } from "../output/print.ts";
import { createShutdownSignal } from "../shutdown_signal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage log [options]

Shows the latest mail between all chats. Marks nothing read. With --json, each message is one line.

  -f, --follow      Go on showing mail as it is sent
  --after ID        All mail after this id; 0 shows everything
  --limit N         How many of the latest messages (${DEFAULT_PAGE_SIZE}; at most ${MAX_PAGE_SIZE})
${PROJECT_FILTER_HELP}
${MAIL_HELP}

Example: mcpmessage log --follow`,
  options: {
    ...MAIL_OPTIONS,
    ...PROJECT_OPTIONS,
    follow: { type: "boolean", short: "f" },
    after: { type: "string" },
    limit: { type: "string" },
  },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 0);
    const shouldFollow = invocation.switches.has("follow");
    const [after, limit] = [parseIntegerOption(invocation, "after"), parsePositiveIntegerOption(invocation, "limit")];
    const printPage = async (messages: readonly MessageView[]): Promise<void> => {
      for (const message of messages) if (!printJsonIfRequested(invocation, message)) await printMessages([message]);
    };
    const mailboxClient = await connectAnonymously(invocation);
    let { messages, last } = await mailboxClient.call(operations.readLog, { after, limit });
    await printPage(messages);
    if (!shouldFollow && (after === undefined || limit !== undefined)) {
      return printToStderr(last === 0 && "No mail yet.");
    }

    const signal = createShutdownSignal();
    const wait = shouldFollow ? MAX_WAIT_SECONDS : undefined;
    for (let previous = -1; !signal.aborted && (shouldFollow || last !== previous);) {
      previous = last;
      ({ messages, last } = await mailboxClient.call(operations.readLog, { after: last, limit: MAX_PAGE_SIZE, wait }, {
        signal,
      })
        .catch((error) => signal.aborted ? { messages: [], last } : Promise.reject(error)));
      await printPage(messages);
    }
  },
};
