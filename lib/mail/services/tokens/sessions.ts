/**
 * A web chat may open a new HTTP session for each call, so all of a token's HTTP sessions share its names, except for a
 * name that a `--remote` process holds.
 */
import type { Transaction } from "../../../kv/types.ts";
import { isInNamespace } from "../../model/access.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listSessionChats } from "../../storage/sessions.ts";
import { acquireName } from "../identity/sessions.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";

/** Minimum interval between writes of a chat's `calledAt`. */
const HEARTBEAT_INTERVAL_MS = 60_000;

export function isTokenHttpSession({ session, principal }: CallContext): boolean {
  return session.kind === "http" && principal.kind === "token";
}

/** Whether the caller may act as `chat` without having registered it. */
export function canShareChat(mailbox: Mailbox, { session, principal }: CallContext, chat: Chat): boolean {
  if (session.kind !== "http" || principal.kind !== "token" || !isInNamespace(getChatName(chat.id), principal.name)) {
    return false;
  }
  return chat.session?.isHttp === true || !isSessionAlive(mailbox, chat.session);
}

/** Whether the caller's session holds `chat` or may share it. */
export function canActAsChat(mailbox: Mailbox, context: CallContext, chat: Chat): boolean {
  return chat.session?.id === context.session.id || canShareChat(mailbox, context, chat);
}

/** Writes a heartbeat for chat `actorId` when its calls come from a session other than the one that holds its name. */
export async function refreshSharedChat(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  actorId: ChatId,
): Promise<void> {
  const [chat, now] = [await getChat(tx, actorId), mailbox.now()];
  if (!chat || chat.session?.id === context.session.id) return;
  if (isSessionAlive(mailbox, chat.session)) {
    if (Math.abs(now - chat.calledAt) < HEARTBEAT_INTERVAL_MS) return;
    saveChat(tx, { ...chat, calledAt: now, session: { ...chat.session, aliveAt: now } });
  } else if ((await listSessionChats(tx, context.session.id)).length === 0) {
    await acquireName(tx, mailbox, context, chat);
  }
}
