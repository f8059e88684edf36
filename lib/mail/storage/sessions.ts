import type { StoreReader, Transaction } from "../../kv/types.ts";
import type { Chat } from "../model/chat.ts";
import type { Session, SessionRef } from "../model/session.ts";
import { getChat } from "./chats.ts";
import { keys } from "./keys.ts";
import { createRecordCodec, type RecordCodec } from "./record_codec.ts";

export const sessionCodec: RecordCodec<Session> = createRecordCodec<Session>({
  hasProcessLock: "checkable",
  disconnectTimerId: "missing",
  isDisconnected: "gone",
});

export function getSession(reader: StoreReader, id: string): Promise<Session | undefined> {
  return sessionCodec.get(reader, keys.session(id));
}

/** Returns the chats that session `id` still holds. */
export async function listSessionChats(reader: StoreReader, id: string): Promise<Chat[]> {
  const chatIds = (await getSession(reader, id))?.names ?? [];
  const chats = await Promise.all(chatIds.map((chatId) => getChat(reader, chatId)));
  return chats.filter((chat): chat is Chat => chat?.session?.id === id);
}

export async function getSessionRef(reader: StoreReader, id: string | undefined): Promise<SessionRef | undefined> {
  const session = id === undefined ? undefined : await getSession(reader, id);
  return session && { ...session, id: id! };
}

export function saveSession(tx: Transaction, id: string, session: Session): void {
  sessionCodec.set(tx, keys.session(id), session);
}
