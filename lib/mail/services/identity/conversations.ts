/** Maps a client's conversation id to a chat, so that a resumed or cleared conversation keeps its name. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_RESUMABLE_CONVERSATIONS } from "../../../limits.ts";
import { type CallContext, namespaceId } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { ClientProcess } from "../../model/session.ts";
import { getChat } from "../../storage/chats.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getTurnRemainingMs } from "../../storage/turns.ts";
import { isSessionVerifiedAlive } from "../liveness/session_liveness.ts";
import { canRegisterName } from "../tokens/authentication.ts";

/**
 * Returns the caller's conversation id. Prefers the id that hooks recorded, because the server's environment is stale
 * after the conversation is cleared.
 */
export async function getCallerConversation(reader: StoreReader, context: CallContext): Promise<string | undefined> {
  const clientProcess = context.client.processId === undefined
    ? undefined
    : await reader.get<ClientProcess>(keys.clientProcess(namespaceId(context.principal, context.client.processId)));
  return clientProcess?.conversation ??
    (context.client.conversation === undefined
      ? undefined
      : namespaceId(context.principal, context.client.conversation));
}

/** Whether hooks have reported the caller's client process or its current turn, and so will report the turn's end. */
export async function hasTurnHooks(reader: StoreReader, context: CallContext, now: number): Promise<boolean> {
  const { principal, client: { processId } } = context;
  if (processId !== undefined) {
    return await reader.get(keys.clientProcess(namespaceId(principal, processId))) !== undefined;
  }
  return await getTurnRemainingMs(reader, await getCallerConversation(reader, context), now) > 0;
}

export async function findConversationChat(
  reader: StoreReader,
  conversation: string | undefined,
): Promise<Chat | undefined> {
  if (conversation === undefined) return undefined;
  const chatId = await reader.get<ChatId>(keys.conversation(conversation));
  const chat = chatId === undefined ? undefined : await getChat(reader, chatId);
  return chat?.conversations.includes(conversation) ? chat : undefined;
}

/** Adds `conversation` to the conversations that resume `chat`. The caller must save `chat`. */
export function addConversation(tx: Transaction, chat: Chat, conversation: string): void {
  chat.conversations = [...chat.conversations.filter((existing) => existing !== conversation), conversation];
  for (
    const dropped of chat.conversations.splice(0, Math.max(0, chat.conversations.length - MAX_RESUMABLE_CONVERSATIONS))
  ) {
    tx.delete(keys.conversation(dropped));
  }
  tx.set(keys.conversation(conversation), chat.id);
}

/**
 * Adds `conversation` to `chat`. If `conversation` is new or `undefined`, first removes the other conversations. The
 * caller must save `chat`.
 */
export async function setOnlyConversation(
  tx: Transaction,
  chat: Chat,
  conversation: string | undefined,
): Promise<void> {
  if (conversation === undefined || !chat.conversations.includes(conversation)) {
    for (const old of chat.conversations.splice(0)) {
      if (await tx.get(keys.conversation(old)) === chat.id) tx.delete(keys.conversation(old));
    }
  }
  if (conversation !== undefined) addConversation(tx, chat, conversation);
}

/** Finds the chat that a session without a name resumes. A chat whose conversation has ended requires `isCall`. */
export async function findChatToResume(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  isCall: boolean,
): Promise<Chat | undefined> {
  const chat = await findConversationChat(reader, await getCallerConversation(reader, context));
  if (!chat || (chat.ended && !isCall) || !await canRegisterName(reader, context, getChatName(chat.id))) {
    return undefined;
  }
  if (await reader.get(keys.importing)) return undefined;
  // A session whose liveness cannot be verified may have died with the client that is now resuming the conversation.
  return isSessionVerifiedAlive(mailbox, chat.session) ? undefined : chat;
}
