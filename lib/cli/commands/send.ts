import type { CollectedAttachments } from "../../data/files/attach.ts";
import { parseJsonPayload } from "../../data/payload_parser.ts";
import { MAX_FILES, MAX_TEXT_BYTES } from "../../limits.ts";
import { isClosingStatus, isPendingState, isUnsuccessfulState } from "../../mail/model/request_state.ts";
import { checkText } from "../../mail/model/text.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import {
  type LongPollOptions,
  pollInbox,
  sendAndWait,
  type SendAndWaitResult,
  shouldClaimNextJob,
} from "../../operations/long_poll.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { createWaitFailureResult } from "../../operations/send.ts";
import { coerceToList } from "../../tools/arguments.ts";
import { formatProgressLine } from "../../tools/text/progress.ts";
import { formatSendResult } from "../../tools/text/send_result.ts";
import { AppError } from "../../util/app_error.ts";
import {
  type CliCommand,
  type CommandInvocation,
  createUsageError,
  parseIntegerOption,
  parseMessageIdArgument,
  parseMessageIdList,
  parsePositiveIntegerOption,
  rejectOptions,
} from "../command.ts";
import { EXIT_CODES } from "../exit_codes.ts";
import { findCodexThreadId } from "../interactive_user.ts";
import { IDENTITY_HELP, IDENTITY_OPTIONS, MAIL_HELP, MAIL_OPTIONS, runWithIdentity } from "../mailbox_connection.ts";
import { resolveMailboxLocation } from "../mailbox_location.ts";
import { printJsonIfRequested, printMessages, printToStderr } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";
import { showWaitProgress } from "../output/wait_progress.ts";
import { getRequestsExitCode } from "../request_exit_code.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage send TO [TEXT] [options]
       mcpmessage send --reply-to ID [TEXT] [options]

Sends a message. TO is a name, names between commas, "#group" or "*". Without TEXT, or with "-", it is read from stdin.

  --to TO           The recipients, in place of the first argument
  --request         Track it until it is answered
  --needs IDS       Hold this request until those are done
  --reply-to ID     Answer that message
  --status WORD     working, needs_input, done, failed, rejected; as its sender or the user: cancelled, open
  --claim           With a closing status: also take your next job, and --wait for one
  --data JSON       Attach this JSON
  --file PATH       Attach a file. Repeat it for up to ${MAX_FILES}
  --diff [REVISION] Attach the uncommitted git changes, or all since a revision
  --context N       In a Codex chat's shell: attach its last N exchanges
  --wait SECONDS    Wait for the reply. Exits with 3 if it failed or was rejected or cancelled, and 4 if there is no outcome
  --key KEY         Makes it safe to repeat this send for 24 hours
${IDENTITY_HELP}
${MAIL_HELP}

Example: mcpmessage send backend "Please review the report" --request --file report.json`,
  options: {
    ...MAIL_OPTIONS,
    ...IDENTITY_OPTIONS,
    to: { type: "string" },
    request: { type: "boolean" },
    "reply-to": { type: "string" },
    needs: { type: "string" },
    claim: { type: "boolean" },
    status: { type: "string" },
    data: { type: "string" },
    file: { type: "string", multiple: true },
    diff: { type: "string" },
    context: { type: "string" },
    wait: { type: "string" },
    key: { type: "string" },
  },
  implicitValues: { diff: "HEAD" },
  async run(invocation): Promise<number> {
    const { values, switches } = invocation;
    const words = [...invocation.positionals];
    const reply_to = values["reply-to"] === undefined ? undefined : parseMessageIdArgument(values["reply-to"]);
    const to = values.to ?? (reply_to === undefined ? words.shift() : undefined);
    if (to === undefined && reply_to === undefined) {
      throw createUsageError("No recipient was given. Pass TO, --to or --reply-to.");
    }
    if (!shouldClaimNextJob(values)) rejectOptions(invocation, ["claim"], "without --status done, failed or rejected");
    const attachments = await addOwnConversation(invocation, await loadAttachments(invocation));
    printToStderr(attachments?.note);
    const args = {
      to: coerceToList(to) as string[] | undefined,
      reply_to,
      request: switches.has("request"),
      needs: values.needs === undefined ? undefined : parseMessageIdList(values.needs),
      status: values.status,
      claim: switches.has("claim"),
      wait: parseIntegerOption(invocation, "wait"),
      key: values.key,
      data: values.data === undefined ? undefined : parseJsonPayload(values.data),
      files: attachments?.files,
      text: words.join() === "-" || (words.length === 0 && !(values.status && Deno.stdin.isTerminal()))
        ? await readStdin()
        : words.join(" "),
    };
    const sent = await runWithIdentity(
      invocation,
      (mailboxClient, signal) =>
        showWaitProgress(args.wait, async (onProgress) => {
          const deadline = performance.now() + (args.wait ?? 0) * 1000;
          const options = { signal, onProgress };
          return await awaitRemainingReplies(
            mailboxClient,
            await sendAndWait(mailboxClient, args, options),
            deadline,
            options,
          );
        }),
      resolveMailboxLocation,
    );
    if (!printJsonIfRequested(invocation, sent)) await printSendResult(sent);
    if (args.claim) return sent.claim_failed || sent.timed_out ? EXIT_CODES.unfinished : 0;
    return args.wait ? getSendExitCode(sent) : 0;
  },
};

type SendCommandResult = SendAndWaitResult & { readonly later_replies?: readonly MessageView[] };

/** Keeps waiting after the first reply while other assignees are pending or may still claim the job. */
async function awaitRemainingReplies(
  mailboxClient: MailboxClient,
  sent: SendAndWaitResult,
  deadline: number,
  options: LongPollOptions,
): Promise<SendCommandResult> {
  const { id, reply, request } = sent;
  if (!request || !isPendingState(request.state) || request.failed_by || !isClosingStatus(reply?.status)) return sent;
  try {
    const wait = Math.max(0.001, (deadline - performance.now()) / 1000);
    const { requests, messages, timed_out } = await pollInbox(mailboxClient, { for: [id], wait }, options);
    return { ...sent, request: requests?.at(0), later_replies: messages, timed_out };
  } catch (error) {
    return { ...sent, ...createWaitFailureResult(error) };
  }
}

async function printSendResult(sent: SendCommandResult): Promise<void> {
  const { reply, next, later_replies = [], request, wait_failed, claim_failed } = sent;
  printLine(escapeControlCharacters(formatSendResult(sent)));
  await printMessages([reply ?? next ?? [], later_replies].flat());
  printToStderr(request && isPendingState(request.state) && formatProgressLine(request));
  printToStderr(wait_failed && `The wait ended (${wait_failed}). A reply will be in the inbox.`);
  printToStderr(sent.cancelled && "It has been cancelled meanwhile.");
  printToStderr(claim_failed && `The claim failed (${claim_failed}). If it took a job, that is in --view open.`);
  printToStderr(sent.owed !== undefined ? !next && "No job is ready." : sent.timed_out && !reply && "No reply yet.");
}

/** Returns the exit code of `send --wait`. A reply without a status counts as the final outcome. */
function getSendExitCode({ reply, request, cancelled }: SendCommandResult): number {
  if (request && (!reply || reply.status)) return getRequestsExitCode([request]);
  if (cancelled || isUnsuccessfulState(reply?.status)) return EXIT_CODES.unsuccessful;
  return reply && reply.status !== "needs_input" ? 0 : EXIT_CODES.unfinished;
}

async function loadAttachments(
  { lists: { file: paths = [] }, values: { diff }, env }: CommandInvocation,
): Promise<CollectedAttachments | undefined> {
  if (diff === "") throw createUsageError("Give --diff a revision, such as HEAD or main.");
  if (paths.length === 0 && !diff) return undefined;
  const { collectAttachments } = await import("../../data/files/attach.ts");
  return await collectAttachments({ paths, diff }, { directory: Deno.cwd(), env, isConfined: false });
}

async function addOwnConversation(
  invocation: CommandInvocation,
  attached: CollectedAttachments | undefined,
): Promise<CollectedAttachments | undefined> {
  const exchangeCount = parsePositiveIntegerOption(invocation, "context");
  if (!exchangeCount) return attached;
  const threadId = findCodexThreadId(invocation.env);
  if (!threadId) {
    throw new AppError(
      "no_transcript",
      "Nothing was sent: --context needs the shell of a Codex chat, the only one that identifies its conversation. " +
        'In another chat, pass context to mcpmessage_send. In a terminal, use "mcpmessage handoff".',
    );
  }
  const { readCodexThreadConversation } = await import("../../clients/transcripts/own_conversation.ts");
  const { addConversation } = await import("../../tools/conversation_attachment.ts");
  return await addConversation(
    attached,
    exchangeCount,
    (count) => readCodexThreadConversation(threadId, count, invocation.env),
  );
}

async function readStdin(): Promise<string> {
  if (Deno.stdin.isTerminal()) printToStderr("Type the message, then Ctrl-D.");
  let text = "";
  try {
    for await (const chunk of Deno.stdin.readable.pipeThrough(new TextDecoderStream("utf-8", { fatal: true }))) {
      if ((text += chunk).length > MAX_TEXT_BYTES) checkText(text);
    }
  } catch (error) {
    throw error instanceof TypeError ? new AppError("not_utf8", "The text on stdin is not UTF-8. Convert it.") : error;
  }
  return text;
}
