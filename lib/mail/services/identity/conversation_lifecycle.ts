import type { Transaction } from "../../../kv/types.ts";
import { isInNamespace } from "../../model/access.ts";
import { type CallContext, findToken } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { HookEvent } from "../../model/hook_event.ts";
import { parseFullName } from "../../model/names.ts";
import type { ClientProcess } from "../../model/session.ts";
import { findChat } from "../../storage/chat_names.ts";
import { saveChat } from "../../storage/chats.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSession, listSessionChats } from "../../storage/sessions.ts";
import { isSessionVerifiedAlive } from "../liveness/session_liveness.ts";
import { addConversation, findConversationChat, setOnlyConversation } from "./conversations.ts";
import { releaseName } from "./sessions.ts";

/** Whether the same conversation is open in another client process, which holds the name. */
export function isHeldByOtherProcess(mailbox: Mailbox, { session }: Chat, { clientProcess }: HookEvent): boolean {
  return clientProcess !== undefined && session?.clientProcess !== undefined &&
    session.clientProcess !== clientProcess &&
    isSessionVerifiedAlive(mailbox, session);
}

/** Marks `chat` as ended, and releases its name and the names of its sub-agents. */
export async function endChat(tx: Transaction, chat: Chat): Promise<void> {
  const session = chat.session && await getSession(tx, chat.session.id);
  const subAgents = new Map(session?.subAgents);
  const sessionChats = chat.session ? await listSessionChats(tx, chat.session.id) : [];
  for (const subAgent of sessionChats.filter(({ id }) => subAgents.has(id))) await releaseName(tx, subAgent);
  await releaseName(tx, { ...chat, ended: true });
}

/**
 * Records `conversation` as the current one of `clientProcess`. The previous conversation's chat keeps its name if
 * `hookEvent.continues` is set, and is ended otherwise.
 */
export async function enterConversation(
  tx: Transaction,
  mailbox: Mailbox,
  clientProcess: string,
  conversation: string,
  hookEvent: HookEvent,
): Promise<void> {
  const previousConversation = (await tx.get<ClientProcess>(keys.clientProcess(clientProcess)))?.conversation;
  if (hookEvent.event === "end") {
    if (previousConversation === conversation) tx.delete(keys.clientProcess(clientProcess));
    return;
  }
  if (previousConversation === conversation) return;
  tx.set(keys.clientProcess(clientProcess), { conversation, at: mailbox.now() } satisfies ClientProcess);
  tx.publishTopic(topics.clientProcess(clientProcess));
  const chat = await findConversationChat(tx, previousConversation);
  if (!chat || chat.conversations.includes(conversation) || isHeldByOtherProcess(mailbox, chat, hookEvent)) return;
  if (hookEvent.continues) {
    addConversation(tx, chat, conversation);
    saveChat(tx, chat);
  } else await endChat(tx, chat);
}

export async function linkRegisteredChat(
  tx: Transaction,
  context: CallContext,
  conversation: string,
  hookEvent: HookEvent,
): Promise<void> {
  const tokenPrincipal = findToken(context);
  const requestedName = parseFullName(hookEvent.name ?? "");
  const chat = tokenPrincipal && !isInNamespace(requestedName.name, tokenPrincipal.name)
    ? undefined
    : await findChat(tx, requestedName);
  if (!chat?.session) return;
  await setOnlyConversation(tx, chat, conversation);
  saveChat(tx, chat);
}
