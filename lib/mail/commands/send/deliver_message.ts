import type { Transaction } from "../../../kv/types.ts";
import type { Delivery } from "../../model/counters.ts";
import type { Envelope } from "../../model/message.ts";
import { isHeldRequest } from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { canBeWoken } from "../../model/wake_budget.ts";
import { isUrgentMessage } from "../../model/wake_policy.ts";
import { hasOpenChat } from "../../services/liveness/agent_liveness.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { shouldDeferWake } from "../../services/requests/awaited_requests.ts";
import type { Recipient } from "../../services/routing/recipients.ts";
import { deliverMessage, markReadIfUnread } from "../../storage/deliveries.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import type { AppliedReply, DeliveryOutcome, DeliveryReport, Route, SendState } from "./send_state.ts";

/** Inserts `message` into each recipient's inbox, unless `message` is a held request. */
export async function deliverToRecipients(
  send: SendState,
  message: Envelope,
  { recipients, parent, answered }: Route,
  reply: AppliedReply | undefined,
): Promise<DeliveryReport> {
  const { tx, mailbox, sender, draft } = send;
  // Viewing the dashboard marks nothing read, so the user's reply is the evidence that a message was read.
  const markedCount = parent && isUserId(sender.id)
    ? await markReadIfUnread(tx, sender.id, [parent.id, (answered ?? parent).id])
    : 0;
  const urgent = await Promise.all(
    recipients.map((recipient) => isUrgentForRecipient(send, message, recipient, reply)),
  );
  const delivered = isHeldRequest(message) ? [] : recipients;
  const outcomes = await Promise.all(
    delivered.map((to, index) =>
      deliverToRecipient(tx, mailbox, to, message.id, {
        urgent: urgent[index] || undefined,
        awaited: draft.awaited && isUserId(to.id) || undefined,
      })
    ),
  );
  return { urgent, outcomes, unreadChange: Number(delivered.some(({ id }) => id === sender.id)) - markedCount };
}

function isUrgentForRecipient(
  { tx, mailbox, context, sender, draft: { status, isQuiet } }: SendState,
  { thread, replyTo, request, stopped }: Envelope,
  { id, chat, by }: Recipient,
  reply: AppliedReply | undefined,
): boolean | Promise<boolean> {
  // Neither needs a turn or a notification: the user caused the stop, and the reopened request's outcome will follow.
  if ((stopped && isUserId(id)) || (status === "open" && id === reply?.request.from)) return false;
  const isUrgent = !isQuiet && id !== sender.id && by !== "queue" && isUrgentMessage({
    thread,
    replyTo,
    status,
    isRequest: request !== undefined,
    fromUser: isUserId(sender.id),
    onOpenRequest: reply?.isOnOpenRequest,
    byName: by === "chat",
    endsRun: context.principal.kind === "system" && !chat?.agent && status !== "cancelled",
  });
  if (!isUrgent || request || id !== reply?.request.from) return isUrgent;
  return shouldDeferWake(tx, mailbox, reply.request, status).then((isDeferred) => !isDeferred);
}

async function deliverToRecipient(
  tx: Transaction,
  mailbox: Mailbox,
  { id, chat }: Recipient,
  messageId: number,
  delivery: Delivery,
): Promise<DeliveryOutcome> {
  const counters = await deliverMessage(tx, id, messageId, delivery);
  if (!chat || (chat.agent && !hasOpenChat(mailbox, chat))) return "delivered";
  if (!isSessionAlive(mailbox, chat.session)) return "inactive";
  // A blocked chat still receives a wake, but its turn fails unless the cause of the error has ended.
  if (chat.activity?.error) return "blocked";
  if (!delivery.urgent || !chat.session.wakes) return "delivered";
  return canBeWoken(chat, counters, mailbox.now()) ? "woken" : "over_budget";
}
