import { BACKGROUND_POLL_SECONDS } from "../../limits.ts";
import { type CallContext, isCommandSession, withClient } from "../../mail/model/call_context.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { delay } from "../../util/async.ts";
import type { ProcessLiveness } from "../../util/process_liveness.ts";
import type { CallOptions, MailboxClient } from "../mailbox_client.ts";
import type { Operation } from "../operation.ts";
import { operations } from "../operations.ts";
import { getRecoveryHint, marksMailRead } from "./recovery_hints.ts";
import type { PostOptions, ServerConnection } from "./server_connection.ts";

const RECONNECT_DELAY_MS = 500;

/**
 * Creates a client for a server's mailbox. The server cannot observe this machine's processes, so `liveness` tracks
 * them here: the next process that registers releases the names of killed processes.
 */
export function createRemoteMailboxClient(
  connection: ServerConnection,
  context: CallContext,
  liveness: ProcessLiveness,
): MailboxClient {
  let registration: Promise<unknown> | undefined;
  let keepAliveController: AbortController | undefined;
  /**
   * The ids of calls whose response was lost. Mail that these calls marked read remains read until their cancellation.
   */
  const unanswered = new Set<string>();
  let pendingCancellation: Promise<unknown> | undefined;

  function post<Result>(
    op: Operation,
    args: object,
    id: string,
    callContext: CallContext,
    options?: PostOptions,
  ): Promise<Result> {
    return connection.post({ op: op.name, args, id, context: callContext }, {
      ...options,
      streamed: op.longPoll === "background",
    });
  }

  /** Keeps a request open, so that the server detects this process's exit when the connection closes. */
  async function holdKeepAlive(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await post(operations.holdKeepAlive, { wait: BACKGROUND_POLL_SECONDS.keepAlive }, "", mailboxClient.context, {
          signal,
        });
      } catch (error) {
        if (toAppError(error).code === "unauthorized") return;
      }
      await delay(RECONNECT_DELAY_MS, signal);
    }
  }

  /** Cancels the calls in `unanswered`. A cancellation that does not reach the server is retried on the next call. */
  function cancelUnanswered(): Promise<unknown> | undefined {
    const previousCancellation = pendingCancellation;
    if (unanswered.size === 0) return previousCancellation;
    const calls = [...unanswered];
    unanswered.clear();
    return pendingCancellation = Promise.all([
      previousCancellation,
      ...calls.map((call) =>
        post(operations.cancel, { call, unanswered: true }, "", mailboxClient.context).catch((error) => {
          if (["unreachable", "outcome_unknown"].includes(toAppError(error).code)) unanswered.add(call);
        })
      ),
    ]).then(() => {});
  }

  async function close(sessionId: string): Promise<void> {
    await post(operations.close, {}, "", { ...context, session: { ...context.session, id: sessionId } });
    liveness.unregisterProcess(sessionId);
  }

  async function call<Args, Result>(
    op: Operation<Args, Result>,
    inputArgs: Args,
    options: CallOptions = {},
  ): Promise<Result> {
    const id = crypto.randomUUID();
    // An idempotency key makes the retries of `connection.post` safe.
    const args: { readonly key?: string; readonly wait?: number } = op.idempotency === "keyed"
      ? { ...inputArgs, key: (inputArgs as { key?: string }).key ?? id }
      : Object(inputArgs);
    if (!registration || op.name === operations.register.name) {
      liveness.registerProcess(context.session.id);
      registration = Promise.allSettled(liveness.listDeadProcesses().map(close));
    }
    if (
      !keepAliveController && args.wait &&
      (op === operations.watch || (isCommandSession(context) && !context.session.user))
    ) {
      holdKeepAlive((keepAliveController = new AbortController()).signal);
    }
    await registration;
    // An operation that marks mail read must wait until the cancellations have restored the unread mail.
    if (marksMailRead(op)) await cancelUnanswered();
    else cancelUnanswered();
    const recoveryHint = getRecoveryHint(op, args.key);
    try {
      const callContext = withClient(mailboxClient.context, { subagentId: options.subagentId });
      return await post(op, args, id, callContext, {
        signal: options.signal,
        hasSideEffects: recoveryHint !== undefined,
      });
    } catch (error) {
      const { code, message } = toAppError(error);
      if (code !== "cancelled" && code !== "outcome_unknown") throw error;
      if (marksMailRead(op) && (op.idempotency !== "keyed" || args.wait)) unanswered.add(id);
      cancelUnanswered();
      if (!recoveryHint || (code === "cancelled" && op.idempotency !== "keyed")) throw error;
      throw new AppError("outcome_unknown", `${message} ${recoveryHint}`);
    }
  }

  const mailboxClient: MailboxClient = {
    context,
    call,
    withCaller: (other) => createRemoteMailboxClient(connection, other, liveness),
    async close(): Promise<void> {
      try {
        await cancelUnanswered();
        if (registration) await close(context.session.id);
      } finally {
        keepAliveController?.abort();
      }
    },
  };
  return mailboxClient;
}
