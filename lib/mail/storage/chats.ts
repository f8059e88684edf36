/** Reads and writes chat records. No other module encodes them. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { createFieldMapper } from "../../util/field_mapper.ts";
import type { AgentRegistration } from "../model/agent.ts";
import type { Chat } from "../model/chat.ts";
import type { ChatId } from "../model/ids.ts";
import type { SessionRef } from "../model/session.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";
import { createRecordCodec, type RecordCodec } from "./record_codec.ts";

export const chatCodec: RecordCodec<Chat> = createRecordCodec<Chat>({
  id: "name",
  hasProvisionalProject: "unsettled",
  lastSessionWasCli: "borrowed",
  session: [
    "holder",
    createFieldMapper<SessionRef>({ hasProcessLock: "checkable", isDisconnected: "gone", isHttp: "session" }),
  ],
  agent: ["agent", createFieldMapper<AgentRegistration>({ supervisorId: "host", queueVersion: "summoned" })],
});

const FULL_SCAN_THRESHOLD = 500;

export function getChat(reader: StoreReader, id: ChatId): Promise<Chat | undefined> {
  return chatCodec.get(reader, keys.chat(id));
}

/** Reads the chat `id` and prefetches its counters in the same round trip, for a delivery. */
export async function getRecipient(reader: StoreReader, id: ChatId): Promise<Chat | undefined> {
  return (await Promise.all([getChat(reader, id), reader.get(keys.counters(id))]))[0];
}

/** Returns the chats with `ids`, omitting deleted chats. */
export async function getChats(
  reader: StoreReader,
  ids: readonly ChatId[],
  get: typeof getChat = getChat,
): Promise<Chat[]> {
  return (await Promise.all(ids.map((id) => get(reader, id)))).filter((chat) => chat !== undefined);
}

/**
 * Returns a map that includes the chats with `ids`. Above `FULL_SCAN_THRESHOLD` ids it lists all chats, which is five
 * times as fast as single reads.
 */
export async function mapChatsById(reader: StoreReader, ids: readonly ChatId[]): Promise<Map<ChatId, Chat>> {
  const chats = ids.length > FULL_SCAN_THRESHOLD
    ? (await chatCodec.list(reader, keys.chats)).map(({ value }) => value)
    : await getChats(reader, ids);
  return new Map(chats.map((chat) => [chat.id, chat]));
}

export function saveChat(tx: Transaction, chat: Chat): void {
  chatCodec.set(tx, keys.chat(chat.id), chat);
}

/** Returns all chats. The cost is linear in the chat count, so do not call this in a transaction. */
export async function listAllChats({ store }: Mailbox): Promise<Chat[]> {
  return (await store.read((reader) => chatCodec.list(reader, keys.chats))).map(({ value }) => value);
}
