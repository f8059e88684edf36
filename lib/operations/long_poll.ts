/**
 * Implements a wait of any duration as a sequence of bounded long polls, which limits each request's duration at a
 * proxy or server and lets a waiting chat send heartbeats.
 */
import type * as z from "zod";
import { MAX_WAIT_SECONDS } from "../limits.ts";
import type { InboxResult } from "../mail/commands/inbox/read_inbox.ts";
import type { MessageView } from "../mail/views/message_view.ts";
import { isClosingStatus, parseStatus } from "../mail/model/request_state.ts";
import { toAppError } from "../util/app_error.ts";
import type { MailboxClient } from "./mailbox_client.ts";
import { operations } from "./operations.ts";
import { type ProgressOptions, watchProgress } from "./progress_watcher.ts";
import { createWaitFailureResult, type SendOperationResult } from "./send.ts";

export interface LongPollOptions extends ProgressOptions {
  /** The maximum wait that the MCP client allows, in seconds. Default: unlimited. */
  readonly maxWait?: number;
}

export interface WaitLimitInfo {
  /** The effective wait in seconds, if the requested wait was capped at `maxWait`. */
  readonly wait_shortened?: number;
}

type OperationArgs<Name extends keyof typeof operations> = z.output<
  ReturnType<typeof operations[Name]["getInputSchema"]>
>;

/** The result fields of a send with `claim`. */
export interface NextJobResult
  extends Pick<InboxResult, "owed" | "held_jobs" | "interrupted_by" | "timed_out" | "wakes"> {
  readonly next?: MessageView;
}

export type SendAndWaitResult = SendOperationResult & WaitLimitInfo & Partial<NextJobResult> & {
  readonly claim_failed?: string;
};

/**
 * Sends a message and waits for the reply. With `claim` and a closing status, claims and waits for the next job
 * instead.
 */
export async function sendAndWait(
  mailboxClient: MailboxClient,
  { claim, ...args }: OperationArgs<"send"> & { readonly claim?: boolean },
  options: LongPollOptions,
): Promise<SendAndWaitResult> {
  if (!claim || !shouldClaimNextJob(args)) return await sendAndAwaitReply(mailboxClient, args, options);
  const sent = await sendAndAwaitReply(mailboxClient, { ...args, wait: undefined }, options);
  try {
    const claimArgs = { claim, chat: sent.chat, wait: args.wait, repeated: sent.repeated };
    const inbox = await pollInbox(mailboxClient, claimArgs, options);
    const { messages: [next], unread, owed, held_jobs, interrupted_by, timed_out, wakes, wait_shortened } = inbox;
    return {
      ...sent,
      jobs: undefined,
      next,
      unread,
      owed,
      held_jobs,
      interrupted_by,
      timed_out,
      wakes,
      wait_shortened,
    };
  } catch (error) {
    return { ...sent, claim_failed: toAppError(error).code };
  }
}

export function shouldClaimNextJob({ status }: { readonly status?: string }): boolean {
  return status !== undefined && isClosingStatus(parseStatus(status));
}

async function sendAndAwaitReply(
  mailboxClient: MailboxClient,
  args: OperationArgs<"send">,
  options: LongPollOptions,
): Promise<SendOperationResult & WaitLimitInfo> {
  // A server keeps a request's files in memory until it responds, and progress is watched by the message's id.
  const waitsSeparately = Boolean(args.files?.length || options.onProgress);
  using progressWatchers = new DisposableStack();
  return await runLongPoll<SendOperationResult>(mailboxClient, args.wait, options, async (wait, sent) => {
    if (!sent) {
      if (!wait || wait < 0 || !waitsSeparately) {
        return await mailboxClient.call(operations.send, { ...args, wait }, options);
      }
      sent = await mailboxClient.call(operations.send, { ...args, wait: undefined, awaited: true }, options);
      progressWatchers.use(watchProgress(mailboxClient, [sent.id], sent.chat, options));
    }
    const { timed_out: _, ...stored } = sent;
    const replyPromise = mailboxClient.call(operations.awaitReply, { id: sent.id, chat: sent.chat, wait }, options);
    return { ...stored, ...await replyPromise.catch(createWaitFailureResult) };
  });
}

export async function pollInbox(
  mailboxClient: MailboxClient,
  args: OperationArgs<"inbox">,
  options: LongPollOptions,
): Promise<InboxResult & WaitLimitInfo> {
  using _progressWatcher = args.wait && !args.claim
    ? watchProgress(mailboxClient, args.for ?? "all", args.chat, options)
    : undefined;
  return await runLongPoll<InboxResult>(
    mailboxClient,
    args.wait,
    options,
    (wait, previousResult, interim) =>
      mailboxClient.call(
        operations.inbox,
        { ...args, chat: previousResult?.chat ?? args.chat, wait, interim },
        options,
      ),
  );
}

async function runLongPoll<Result extends { readonly timed_out?: boolean }>(
  { closing }: MailboxClient,
  requestedSeconds: number | undefined,
  { maxWait = Infinity, signal }: LongPollOptions,
  waitOnce: (seconds: number | undefined, previousResult?: Result, interim?: boolean) => Promise<Result>,
): Promise<Result & WaitLimitInfo> {
  if (!requestedSeconds) return await waitOnce(undefined);
  let remainingSeconds = Math.min(requestedSeconds, maxWait);
  const deadline = performance.now() + remainingSeconds * 1000;
  let result = await waitOnce(
    Math.min(remainingSeconds, MAX_WAIT_SECONDS),
    undefined,
    remainingSeconds > MAX_WAIT_SECONDS,
  );
  while (result.timed_out && remainingSeconds > MAX_WAIT_SECONDS && !signal?.aborted && !closing?.aborted) {
    remainingSeconds = Math.max(0.001, (deadline - performance.now()) / 1000);
    result = await waitOnce(Math.min(remainingSeconds, MAX_WAIT_SECONDS), result, remainingSeconds > MAX_WAIT_SECONDS);
  }
  return requestedSeconds > maxWait ? { ...result, wait_shortened: maxWait } : result;
}
