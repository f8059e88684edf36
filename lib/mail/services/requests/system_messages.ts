import type { Transaction } from "../../../kv/types.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Envelope } from "../../model/message.ts";
import { isClosingStatus, type RequestState } from "../../model/request_state.ts";
import { updateCounters } from "../../storage/counters.ts";
import { deliverMessage } from "../../storage/deliveries.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { trackRequester } from "../../storage/requesters.ts";

export interface SystemMessage {
  /** The chat that the message is about. */
  readonly from: ChatId;
  readonly status: "stalled" | "unattended" | "paused" | "held" | "changes" | RequestState;
  /** Contains only fixed sentences and ids. */
  readonly text: string;
  readonly urgent: boolean;
}

/**
 * Sends a system message to the sender of a request. It is stored as an ordinary reply, so it ends long polls, wakes
 * the requester and appears in the thread.
 */
export async function postSystemMessage(
  tx: Transaction,
  { now }: Mailbox,
  { id: requestId, from: requester, thread }: Envelope,
  { from, status, text, urgent }: SystemMessage,
): Promise<void> {
  const id = tx.allocateId();
  const envelope = { id, from, to: [requester], at: now(), thread, replyTo: requestId, answers: requestId, status };
  await insertMessage(tx, { ...envelope, notice: true }, { text });
  await deliverMessage(tx, requester, id, urgent ? { urgent } : {});
  trackRequester(tx, requester, now());
  // The awaited requests may now never close, so stop deferring the requester's wake.
  if (!isClosingStatus(status)) await updateCounters(tx, requester, (counters) => delete counters.awaitedRequests);
}
