import type { StoreEntry, Transaction } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import { type Call, isCommandSession } from "../../model/call_context.ts";
import type { Delivery } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest, type Message } from "../../model/message.ts";
import { getRequestState, isClosingStatus, isOpenRequest } from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { canWakeCaller } from "../../model/wake_budget.ts";
import { advanceNotifiedId, isUrgentMessage } from "../../model/wake_policy.ts";
import { requireMessage } from "../../services/message_access.ts";
import { type MarkRead, runReadTransaction } from "../../services/read_transaction.ts";
import { type RequesterPollResult, waitWithSupervision } from "../../services/requests/supervision.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { truncateView } from "../../views/message_page.ts";
import { buildMessageView, type MessageView } from "../../views/message_view.ts";
import { readRequestViews, type RequestProgress } from "../../views/request_view.ts";
import type { SendResult } from "../send/send_result.ts";

export interface AwaitReplyResult {
  readonly unread: number;
  readonly reply?: MessageView;
  /** The current progress of the sent request. */
  readonly request?: RequestProgress;
  /** The id of the question, request or system message that ended the wait early. That message stays unread. */
  readonly interrupted_by?: number;
  /** Set if another call by the same chat cancelled the request during the wait. */
  readonly cancelled?: boolean;
  readonly timed_out?: boolean;
  /** Set after a timeout: whether the reply can wake the caller, in which case the caller may end its turn. */
  readonly wakes?: boolean;
}

type SentMessageRef = Pick<SendResult, "id" | "repeated"> & { readonly chat: string };

/**
 * Waits for the first reply to `sent` that is not a progress update, and marks it read. An incoming question also ends
 * a chat's wait.
 */
export function awaitReply(
  mailbox: Mailbox,
  call: Call,
  sent: SentMessageRef,
  seconds?: number,
): Promise<AwaitReplyResult> {
  let after = sent.id;
  return waitWithSupervision<AwaitReplyResult>(mailbox, call, seconds, async () => {
    let answer: number | undefined;
    while (true) {
      const position = { after, answer };
      const page = await runReadTransaction(
        mailbox,
        call,
        sent.chat,
        (tx, actorId, markRead) => searchPage(tx, mailbox, call, actorId, sent, position, markRead),
      );
      ({ after, answer } = page);
      if (!page.more) return page;
    }
  });
}

interface ScanPosition {
  /** The id of the last unread message scanned. */
  readonly after: number;
  /** The id of the latest reply found so far, which is re-evaluated with the next page. */
  readonly answer?: number;
}

/**
 * Searches one page of unread mail for the reply. Each page has its own transaction, so other chats' writes can
 * interleave.
 */
async function searchPage(
  tx: Transaction,
  mailbox: Mailbox,
  call: Call,
  actorId: ChatId,
  sent: SentMessageRef,
  { after, answer }: ScanPosition,
  markRead: MarkRead,
): Promise<RequesterPollResult<AwaitReplyResult> & ScanPosition & { readonly more?: boolean }> {
  const sentMessagePromise = requireMessage(tx, call.context, sent.id);
  const [sentMessage, previousReply, page, counters, replies] = await Promise.all([
    sentMessagePromise,
    getDeliveries(tx, keys.unread(actorId), answer ? [answer] : []),
    tx.list<Delivery>(keys.unread(actorId), { after, limit: MAX_PAGE_SIZE }),
    getCounters(tx, actorId),
    // The reply may already be read: by an attempt whose response was lost, or by another CLI command of this chat.
    sent.repeated || isCommandSession(call.context)
      ? sentMessagePromise.then(({ thread }) => tx.list(keys.thread(thread), { after: sent.id, limit: MAX_PAGE_SIZE }))
      : [],
  ]);
  const unread = [...previousReply, ...page];
  const ids = [...new Set([...unread, ...replies].map(({ id }) => Number(id)))].sort((a, b) => a - b);
  const messages = (await getMessages(tx, ids)).filter(({ from, to, notice }) =>
    (from !== actorId || notice) && to.includes(actorId)
  );
  const findDelivery = (message: Message): StoreEntry<Delivery> | undefined =>
    unread.find(({ id }) => id === message.id);

  const more = page.length === MAX_PAGE_SIZE;
  // A user may reply to any message in the thread. A script acts on the reply unchecked, so it requires an exact match.
  const asksUser = !isCommandSession(call.context) && sentMessage.to.some(isUserId);
  const answers = messages.filter(({ from, thread, replyTo, answers }) =>
    replyTo === sent.id || answers === sent.id ||
    // After receiving the input that it needed, a worker replies to the request rather than to `sent`.
    (!sentMessage.request && sentMessage.answers !== undefined && answers === sentMessage.answers &&
      sentMessage.to.includes(from)) ||
    (asksUser && isUserId(from) && sentMessage.to.includes(from) && thread === sentMessage.thread)
  );
  // A reply can carry its own status label, so the reply that closed the request may also show "working".
  const isClosed = isRequest(sentMessage) && !isOpenRequest(sentMessage);
  const formatter = new AddressFormatter(tx, call.context, actorId);
  const request = isRequest(sentMessage)
    ? (await readRequestViews(tx, mailbox, formatter, [sentMessage]))[0].progress
    : undefined;
  const reply = answers.find(({ status }) => status !== "working") ?? (isClosed && !more ? answers.at(-1) : undefined);
  if (reply) {
    const delivery = findDelivery(reply);
    const updatedCounters = delivery ? await markRead([delivery]) : counters;
    return {
      value: { unread: updatedCounters.unread, reply: truncateView(await buildMessageView(formatter, reply)), request },
      after,
    };
  }
  if (isRequest(sentMessage) && getRequestState(sentMessage) === "cancelled") {
    return { value: { unread: counters.unread, cancelled: true, request }, after };
  }
  if (request?.blocked_by) return { value: { unread: counters.unread, request }, after };
  // A script cannot answer a question, so a question does not interrupt its wait.
  const question = !isCommandSession(call.context) &&
    messages.find((message) => requiresAnswer(message, findDelivery(message)));
  if (question) {
    await updateCounters(tx, actorId, advanceNotifiedId);
    return { value: { unread: counters.unread, interrupted_by: question.id }, after };
  }
  const answered = sentMessage.answers === undefined ? undefined : await getMessage(tx, sentMessage.answers);
  const onOpenRequest = isRequest(sentMessage) || (isRequest(answered) && isOpenRequest(answered));
  const replyWakes = isUrgentMessage({ thread: sentMessage.thread, replyTo: sent.id, onOpenRequest, byName: true });
  return {
    value: {
      unread: counters.unread,
      request,
      timed_out: true,
      wakes: replyWakes && canWakeCaller(call.context, counters, mailbox.now()),
    },
    topics: [topics.chat(actorId)],
    requester: counters.awaited ? actorId : undefined,
    after: Number(page.at(-1)?.id ?? after),
    more,
    answer: answers.at(-1)?.id,
  };
}

/** Whether an unread message concerns work that is blocked until this chat replies. */
function requiresAnswer(
  { request, replyTo, status, notice }: Message,
  delivery: StoreEntry<Delivery> | undefined,
): boolean {
  if (notice) return delivery !== undefined && !isClosingStatus(status);
  return delivery?.value.urgent === true &&
    (request !== undefined || replyTo === undefined || status === "needs_input");
}
