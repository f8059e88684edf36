/** Sends a supervisor's reply on behalf of an agent. */
import { toAppError } from "../../../util/app_error.ts";
import { createCallContext, type RunIdentity } from "../../model/call_context.ts";
import type { Draft } from "../../model/draft.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { sendMessage } from "../send/send_message.ts";
import type { SendResult } from "../send/send_result.ts";

/** Expected races: the requester closed the request or was forgotten, or another member claimed the job. */
const IGNORABLE_ERROR_CODES = ["request_closed", "claimed", "bad_status", "held", "unknown_chat", "unknown_message"];

/** Returns `undefined` if nothing was sent because of an expected race. */
export async function replyAsAgent(
  mailbox: Mailbox,
  { agent, thread, origin }: RunIdentity,
  draft: Draft,
): Promise<SendResult | undefined> {
  const context = createCallContext({ kind: "system", agent, thread, origin }, { kind: "command" });
  return await sendMessage(mailbox, context, draft).catch((error): undefined => {
    if (!IGNORABLE_ERROR_CODES.includes(toAppError(error).code)) throw error;
  });
}
