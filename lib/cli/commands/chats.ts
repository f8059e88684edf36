import { formatChatLine } from "../../tools/text/chats.ts";
import { operations } from "../../operations/operations.ts";
import { assertMaxArguments, type CliCommand } from "../command.ts";
import {
  connectAnonymously,
  MAIL_HELP,
  MAIL_OPTIONS,
  PROJECT_FILTER_HELP,
  PROJECT_OPTIONS,
} from "../mailbox_connection.ts";
import { printJsonIfRequested } from "../output/print.ts";
import { colorizeText, escapeControlCharacters, printLine } from "../output/terminal.ts";

const STATUS_COLORS = { active: "green", busy: "green", idle: "yellow", blocked: "red", inactive: "dim" } as const;

export const command: CliCommand = {
  help: `Usage: mcpmessage chats [options]

Lists the chats, with their branch, their unread mail, and whether they are busy, idle or blocked by an API error.

  --all             Those that are not running, too
${PROJECT_FILTER_HELP}
${MAIL_HELP}

Example: mcpmessage chats --all`,
  options: { ...MAIL_OPTIONS, ...PROJECT_OPTIONS, all: { type: "boolean" } },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 0);
    const mailboxClient = await connectAnonymously(invocation);
    const { chats } = await mailboxClient.call(operations.listChats, {
      include_inactive: invocation.switches.has("all"),
    });
    if (printJsonIfRequested(invocation, { chats })) return;
    for (const chat of chats) {
      const pendingCounts = [chat.unread && `${chat.unread} unread`, chat.owed && `owes ${chat.owed}`].filter(Boolean);
      const line = `${colorizeText(STATUS_COLORS[chat.activity ?? chat.status], "●")} ${
        escapeControlCharacters(formatChatLine(chat))
      }`;
      printLine(pendingCounts.length > 0 ? `${line}  ${colorizeText("bold", pendingCounts.join(", "))}` : line);
    }
  },
};
