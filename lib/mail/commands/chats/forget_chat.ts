/** Removes chats. Their messages are kept, and their open requests are closed with a reply. */
import { scanPages } from "../../../kv/pagination.ts";
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import { formatCount } from "../../../util/format.ts";
import { AppError, toAppError } from "../../../util/app_error.ts";
import { type CallContext, createCallContext, OWNER } from "../../model/call_context.ts";
import { type Chat, formatFullAddress } from "../../model/chat.ts";
import type { Delivery } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest } from "../../model/message.ts";
import { parseFullName } from "../../model/names.ts";
import { isHeldRequest, isOfferedTo } from "../../model/request_state.ts";
import { transactAsActor } from "../../services/identity/actor.ts";
import { requireChatByAddress } from "../../services/identity/chat_lookup.ts";
import { setOnlyConversation } from "../../services/identity/conversations.ts";
import { getPendingHandover, listOpenRequestIds } from "../../services/identity/handover.ts";
import { acquireName, closeSession, releaseName } from "../../services/identity/sessions.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { unindexChatName } from "../../storage/chat_names.ts";
import { chatCodec, getChat } from "../../storage/chats.ts";
import { getCounters } from "../../storage/counters.ts";
import { moveToRead } from "../../storage/deliveries.ts";
import { unindexMemberships } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { sendMessage } from "../send/send_message.ts";

/** A chat's unread messages, open requests and undelivered handover note. */
export interface PendingCounts {
  readonly unread: number;
  readonly owed: number;
  readonly awaited: number;
  readonly note: boolean;
}

export interface ForgetResult extends PendingCounts {
  readonly name: string;
}

/** Forgets the chat at `address`. Throws if the chat is running, or has pending mail and `confirmed` is false. */
export async function forgetChatByAddress(
  mailbox: Mailbox,
  context: CallContext,
  address: string,
  confirmed: boolean,
): Promise<ForgetResult> {
  const { chat, forgotten } = await mailbox.store.read(async (reader) => {
    const chat = await requireChatByAddress(reader, context, parseFullName(address), "Nothing was forgotten: ");
    return { chat, forgotten: { name: formatFullAddress(chat), ...await getPendingCounts(reader, chat) } };
  });
  requireStopped(mailbox, chat);
  const held = (await mapHeldRequestsByChat(mailbox)).get(chat.id);
  if (held) {
    throw new AppError(
      "mail_waiting",
      `"${forgotten.name}" was not forgotten: request #${held} is held for it. Its sender must cancel or release that.`,
    );
  }
  const pendingText = formatPendingCounts(forgotten);
  if (pendingText && !confirmed) {
    throw new AppError(
      "mail_waiting",
      `"${forgotten.name}" was not forgotten: it has ${pendingText}. Add --yes to forget it anyway.`,
    );
  }
  await forgetChat(mailbox, chat.id);
  return forgotten;
}

export function formatPendingCounts({ unread, owed, awaited, note }: PendingCounts): string {
  return [
    unread > 0 && formatCount(unread, "unread message"),
    owed > 0 && `${formatCount(owed, "request")} to answer`,
    awaited > 0 && `${formatCount(awaited, "open request")} of its own`,
    note && "a note for its next holder",
  ].filter(Boolean).join(", ");
}

/**
 * Closes the requests of chat `id` on its behalf and removes the chat. Holds the name meanwhile, so that no other
 * session can acquire it.
 */
export async function forgetChat(mailbox: Mailbox, id: ChatId): Promise<void> {
  const { store } = mailbox;
  const context = createCallContext(OWNER, { kind: "command", hasProcessLock: store.liveness !== undefined });
  try {
    const acquiredSession = await store.transact(async (tx) => {
      const [chat] = await Promise.all([getChat(tx, id), requireReady(tx)]);
      if (chat) requireStopped(mailbox, chat);
      return chat && await acquireName(tx, mailbox, context, chat);
    });
    // Loop, because mail can keep arriving until the chat is removed.
    for (let isRemoved = !acquiredSession; !isRemoved;) {
      await closeRequests(mailbox, context, id);
      isRemoved = await transactAsActor(mailbox, context, undefined, async (tx) => {
        const { unread, owed } = await moveToRead(
          tx,
          id,
          await tx.list<Delivery>(keys.unread(id), { limit: MAX_PAGE_SIZE }),
        );
        if (unread + owed === 0) await removeChat(tx, (await getChat(tx, id))!);
        return unread + owed === 0;
      });
    }
  } finally {
    await closeSession(mailbox, context.session.id);
  }
}

/**
 * Forgets the chats that were last seen before the timestamp `before` and whose `PendingCounts` are empty, and returns
 * their count. Without `confirmed`, only counts them.
 */
export async function forgetInactiveChats(mailbox: Mailbox, before: number, confirmed: boolean): Promise<number> {
  const { store } = mailbox;
  const isInactive = ({ calledAt, session, agent }: Chat): boolean =>
    !agent?.source && Math.max(calledAt, session?.aliveAt ?? 0) < before && !isSessionAlive(mailbox, session);
  async function findRemovableChat(reader: StoreReader, id: ChatId): Promise<Chat | undefined> {
    const chat = await getChat(reader, id);
    return chat && isInactive(chat) && !formatPendingCounts(await getPendingCounts(reader, chat)) ? chat : undefined;
  }
  const removeIfRemovable = (id: ChatId): Promise<Chat | undefined> =>
    store.transact(async (tx) => {
      const [chat] = await Promise.all([findRemovableChat(tx, id), requireReady(tx)]);
      if (chat) await removeChat(tx, chat);
      return chat;
    });
  const held = await mapHeldRequestsByChat(mailbox);
  let count = 0;
  for await (const page of chatCodec.iteratePages(store, keys.chats)) {
    const ids = page.filter(({ value }) => isInactive(value) && !held.has(value.id)).map(({ value }) => value.id);
    const removableChats = await Promise.all(
      ids.map((id) => confirmed ? removeIfRemovable(id) : store.read((reader) => findRemovableChat(reader, id))),
    );
    count += removableChats.filter(Boolean).length;
  }
  return count;
}

/** Deletes the records of `chat`. Its mail index entries are deleted together with the messages. */
export async function removeChat(tx: Transaction, chat: Chat): Promise<void> {
  await setOnlyConversation(tx, chat, undefined);
  await releaseName(tx, chat);
  unindexMemberships(tx, chat);
  unindexChatName(tx, chat);
  for (const key of [keys.chat, keys.counters, keys.readRecords, keys.requester]) tx.delete(key(chat.id));
}

async function closeRequests(mailbox: Mailbox, context: CallContext, id: ChatId): Promise<void> {
  const { owes, awaits } = await listOpenRequestIds(mailbox, id);
  for (const replyTo of new Set([...awaits, ...owes])) {
    const request = await mailbox.store.read((reader) => getMessage(reader, replyTo));
    if (!isRequest(request)) continue;
    // Reject an unclaimed job: `failed` would claim it and remove it from the other members' queue.
    const status = request.from === id ? "cancelled" : isOfferedTo(request, id) ? "rejected" : "failed";
    await sendMessage(mailbox, context, { text: "The user has removed this chat.", replyTo, status }).catch(
      (error) => {
        // The other participant may have closed the request concurrently.
        if (toAppError(error).code !== "request_closed") throw error;
      },
    );
  }
}

/** Maps each recipient of a held request to that request's id. Held requests are not in any chat's counters yet. */
async function mapHeldRequestsByChat({ store }: Mailbox): Promise<Map<ChatId, number>> {
  const held = new Map<ChatId, number>();
  for await (const page of scanPages(store, keys.openRequests)) {
    const requests = await store.read((reader) => getMessages(reader, page.map(({ id }) => id)));
    for (const { id, to } of requests.filter(isHeldRequest)) for (const chat of to) held.set(chat, id);
  }
  return held;
}

async function getPendingCounts(reader: StoreReader, chat: Chat): Promise<PendingCounts> {
  const { unread, owed, awaited = 0 } = await getCounters(reader, chat.id);
  return { unread, owed, awaited, note: Boolean(getPendingHandover(chat)?.note) };
}

function requireStopped(mailbox: Mailbox, chat: Chat): void {
  if (chat.agent?.source) {
    throw new AppError("name_taken", `"${formatFullAddress(chat)}" is an agent. Run "mcpmessage agent remove" first.`);
  }
  if (!isSessionAlive(mailbox, chat.session)) return;
  throw new AppError(
    "name_taken",
    `"${formatFullAddress(chat)}" is running, so it was not forgotten. End that chat first.`,
  );
}
