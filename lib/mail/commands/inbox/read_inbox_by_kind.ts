/** Reads the inbox by message kind, for toolsets that have separate tools for requests and replies. */
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { Call } from "../../model/call_context.ts";
import { getChatName } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { advanceNotifiedId } from "../../model/wake_policy.ts";
import { transactAsActor } from "../../services/identity/actor.ts";
import { findReplayedIds, getReadRecords, runReadTransaction } from "../../services/read_transaction.ts";
import { updateCounters } from "../../storage/counters.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { filterChatMessageIds, listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { type MessagePage, paginateViews } from "../../views/message_page.ts";
import { buildMessageViews } from "../../views/message_view.ts";

type MessageKind = "replies" | "others";

function isReply({ replyTo, request }: Message): boolean {
  return replyTo !== undefined && !request;
}

/**
 * Reads the unread messages of `kind`. `replies` returns the replies. `others` returns all other mail, plus the chat's
 * pending requests, whether read or not.
 */
export async function readInboxByKind(
  mailbox: Mailbox,
  call: Call,
  kind: MessageKind,
): Promise<MessagePage & { chat: string }> {
  // Any number of messages of the other kind may come first, so scan outside the transaction.
  const chat = await transactAsActor(mailbox, call.context, undefined, (_, actorId) => Promise.resolve(actorId));
  const candidates = await filterChatMessageIds(
    mailbox,
    chat,
    ["unread"],
    { limit: MAX_PAGE_SIZE + 1 },
    (messages) => messages.filter((message) => isReply(message) === (kind === "replies")),
  );
  return await runReadTransaction(mailbox, call, undefined, async (tx, actorId, markRead) => {
    const replayedIds = findReplayedIds(await getReadRecords(tx, actorId), call);
    const deliveries = replayedIds
      ? []
      : await getDeliveries(tx, keys.unread(actorId), candidates.slice(0, MAX_PAGE_SIZE));
    const newIds = replayedIds ?? deliveries.map(({ id }) => Number(id));
    const owed = kind === "others" ? await listIds(tx, keys.owed(actorId), { limit: MAX_PAGE_SIZE }) : [];
    // Unread messages are ordered first, so that pending requests cannot fill the page and exclude them.
    const formatter = new AddressFormatter(tx, call.context, actorId);
    const { messages, more } = paginateViews(
      await buildMessageViews(formatter, await getMessages(tx, [...new Set([...newIds, ...owed])])),
      MAX_PAGE_SIZE,
    );
    const returnedDeliveries = deliveries.filter(({ id }) => messages.some((message) => message.id === id));
    if (returnedDeliveries.length > 0) {
      // These tools report no remaining count, so the chat counts as notified only if no urgent mail remains.
      const { urgent } = await markRead(returnedDeliveries);
      await updateCounters(
        tx,
        actorId,
        (counters) => urgent === 0 ? advanceNotifiedId(counters) : delete counters.pendingWake,
      );
    }
    return {
      chat: getChatName(actorId),
      messages: messages.sort((a, b) => a.id - b.id),
      more: more || candidates.length > MAX_PAGE_SIZE,
    };
  });
}
