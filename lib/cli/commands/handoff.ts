import type { HandoffResult } from "../../mail/commands/handoff/hand_off.ts";
import { operations } from "../../operations/operations.ts";
import { formatSendResult } from "../../tools/text/send_result.ts";
import { AppError } from "../../util/app_error.ts";
import { resolveWorkspace } from "../../util/git_repository.ts";
import { type CliCommand, createUsageError, parseIntegerOption } from "../command.ts";
import { collectChatState } from "../handoff/chat_state.ts";
import { isInteractiveUser, isStartedByClient } from "../interactive_user.ts";
import {
  createMailboxClient,
  MAIL_HELP,
  MAIL_OPTIONS,
  parseProjectOption,
  PROJECT_OPTIONS,
} from "../mailbox_connection.ts";
import { resolveExistingMailbox } from "../mailbox_location.ts";
import { printJsonIfRequested } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const DEFAULT_EXCHANGE_COUNT = 10;

export const command: CliCommand = {
  help: `Usage: mcpmessage handoff FROM TO [TEXT] [options]

Hands the work of the chat FROM, which can no longer answer, to the chat or agent TO. TO gets one request with FROM's
recent conversation, branch and uncommitted diff. FROM's open requests move to TO, whose answers reach their senders.
Run it on FROM's machine, in a terminal outside the AI client. It is safe to repeat.

  --context N       Attach the last N exchanges (${DEFAULT_EXCHANGE_COUNT}). 0 attaches none
  --project NAME    FROM's project, instead of this directory's repository (MCPMESSAGE_PROJECT)
${MAIL_HELP}

Example: mcpmessage handoff claude-login codex "The tests are still missing"`,
  options: { ...MAIL_OPTIONS, ...PROJECT_OPTIONS, context: { type: "string" } },
  async run(invocation): Promise<void> {
    const { env, positionals: [from, to, ...words] } = invocation;
    if (to === undefined) throw createUsageError("Name the chat that stopped and the chat or agent that takes over.");
    const exchangeCount = parseIntegerOption(invocation, "context") ?? DEFAULT_EXCHANGE_COUNT;
    if (isStartedByClient(env)) {
      throw new AppError(
        "forbidden",
        "Nothing was sent: only the user hands off a chat's work, in a terminal outside the AI client.",
      );
    }
    const mailboxClient = await createMailboxClient(resolveExistingMailbox(invocation), env, {
      workspace: parseProjectOption(invocation),
      session: { kind: "command", user: isInteractiveUser(env) ? "interactive" : "script" },
    });
    const source = await mailboxClient.call(operations.readHandoffSource, { address: from });
    const conversations = await mailboxClient.call(operations.listConversations, { address: source.address });
    const workingDirectory = Deno.cwd();
    const { directory = workingDirectory, files, notes, description } = await collectChatState(
      { source, conversations, exchangeCount, workingDirectory, env },
    );
    // An agent runs in the sender's workspace, and TO resolves in the sender's project.
    const workspace = { ...resolveWorkspace(directory, env), project: source.project };
    mailboxClient.context = { ...mailboxClient.context, workspace };
    const text = words.join(" ");
    const result = await mailboxClient.call(operations.handOff, { from: source.address, to, text, description, files });
    const report = { ...result, notes: result.sent && notes };
    if (!printJsonIfRequested(invocation, report)) printLine(escapeControlCharacters(formatReport(report)));
  },
};

function formatReport(
  { id, from, to, sent, notes = [], moved, kept, awaited, read_only }: HandoffResult & { readonly notes?: string[] },
): string {
  return [
    sent ? formatSendResult(sent) : `The handoff #${id} from ${from} to ${to} is still open, so it was not sent again.`,
    ...notes,
    moved.length > 0 && `Moved to ${to}: #${moved.join(", #")}.`,
    ...kept.map(({ id, reason }) => `#${id} stays with ${from}, because ${reason}.`),
    awaited.length > 0 && `${from} still awaits #${awaited.join(", #")}. ${to} can read the answers.`,
    read_only && `The agent ${to} is read-only, so it cannot finish any edits.`,
    `"mcpmessage inbox --for ${id} --wait 3600" waits for the answer.`,
  ].filter(Boolean).join("\n");
}
