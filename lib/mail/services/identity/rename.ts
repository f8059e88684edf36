/** Replaces an automatic name. A chat's id contains its name, so the chat's mail is moved to the new id. */
import { scanPages } from "../../../kv/pagination.ts";
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { isSameProject, parseFullName } from "../../model/names.ts";
import type { RequestSummary } from "../../model/request_state.ts";
import type { Session } from "../../model/session.ts";
import { advanceNotifiedId } from "../../model/wake_policy.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { getEdits, saveEdits } from "../../storage/edits.ts";
import { setGroups } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";
import { listChatMessageIds } from "../../storage/message_ids.ts";
import { type ChatMove, moveMessage } from "../../storage/move_message.ts";
import { canActAsChat } from "../tokens/sessions.ts";
import { findOwnChat } from "./own_name.ts";
import { getDefaultChatId } from "./sessions.ts";
import { unregisterName } from "./unregister_name.ts";

/** Finds the caller's chat named `requestedName`, or else its default chat, if that chat has an automatic name. */
export async function findAutomaticChat(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  session: Session | undefined,
  requestedName: string | undefined,
): Promise<Chat | undefined> {
  const defaultId = getDefaultChatId(context, session);
  const chat = requestedName === undefined
    ? defaultId && await getChat(reader, defaultId)
    : await findOwnChat(reader, context, parseFullName(requestedName));
  return chat?.automatic && canActAsChat(mailbox, context, chat) ? chat : undefined;
}

/** Releases the name of `former`, and forwards its new mail to `chat`. The caller must save `chat`. */
export async function beginRename(tx: Transaction, mailbox: Mailbox, former: Chat, chat: Chat): Promise<void> {
  const [edits, formerCounters] = await Promise.all([getEdits(tx, mailbox, former), getCounters(tx, former.id)]);
  saveEdits(tx, chat, { ...edits, chat: chat.id });
  // A rename must neither reset the wake budget nor end a wait for several requests.
  const { awaitedRequests, turns, turnsSince, promptsSeen, registeredBy } = formerCounters;
  await updateCounters(
    tx,
    chat.id,
    (counters) => Object.assign(counters, { awaitedRequests, turns, turnsSince, promptsSeen, registeredBy }),
  );
  if (chat.groups.length === 0 && isSameProject(chat.project, former.project)) setGroups(tx, chat, former.groups);
  Object.assign(chat, { description: chat.description || former.description, formerId: former.id, isMovingMail: true });
  setGroups(tx, former, []);
  await unregisterName(tx, { ...former, automatic: undefined, renamedTo: chat.id });
}

/**
 * Moves all mail of the former name to the new one, in one transaction for each message. If this is interrupted, the
 * next registration of the new name continues it.
 */
export async function finishRename(mailbox: Mailbox, move: ChatMove): Promise<void> {
  const { store, now } = mailbox;
  const isForwarding = async (reader: StoreReader): Promise<boolean> =>
    (await Promise.all([getChat(reader, move.source), requireReady(reader)]))[0]?.renamedTo === move.target;
  const moveMessages = (ids: readonly number[]): Promise<unknown> =>
    Promise.all(
      ids.map((id) => store.transact(async (tx) => await isForwarding(tx) && moveMessage(tx, id, move, now()))),
    );
  const listUnmovedIds = async (reader: StoreReader): Promise<number[]> =>
    await isForwarding(reader)
      ? await listChatMessageIds(reader, move.source, ["unread", "read", "sent"], { limit: MAX_PAGE_SIZE })
      : [];

  // A held request is in no index of its recipient.
  for await (const page of scanPages<RequestSummary>(store, keys.openRequests)) {
    await moveMessages(page.filter(({ value }) => value.to.includes(move.source)).map(({ id }) => Number(id)));
  }
  // A reply to a message that has not been moved yet is still delivered to the former name.
  for (let ids; (ids = await store.read(listUnmovedIds)).length > 0;) await moveMessages(ids);
  await store.transact((tx) => markMailMoved(tx, move.target));
}

async function markMailMoved(tx: Transaction, id: ChatId): Promise<void> {
  const chat = await getChat(tx, id);
  if (!chat) return;
  saveChat(tx, { ...chat, isMovingMail: undefined });
  // The result of the registration reports the moved mail.
  await updateCounters(tx, id, advanceNotifiedId);
}
