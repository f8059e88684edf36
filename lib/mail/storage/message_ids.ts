/** Reads message ids from the indexes. */
import { paginateList } from "../../kv/pagination.ts";
import type { KeyRange, StoreEntry, StoreKey, StoreReader } from "../../kv/types.ts";
import type { ChatId } from "../model/ids.ts";
import type { Message } from "../model/message.ts";
import { isSameName } from "../model/names.ts";
import { INDEX_EVERY } from "./bulk_indexes.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";
import { getMessages } from "./messages.ts";

export type ChatIndex = "unread" | "read" | "owed" | "sent";

export async function listIds(reader: StoreReader, index: StoreKey, range: KeyRange): Promise<number[]> {
  return (await reader.list(index, range)).map(({ id }) => Number(id));
}

/** Returns the distinct message ids in the given `indexes` of `chatId`, in the order of `range`. */
export async function listChatMessageIds(
  reader: StoreReader,
  chatId: ChatId,
  indexes: readonly ChatIndex[],
  range: KeyRange,
): Promise<number[]> {
  const lists = await Promise.all(
    indexes.map((index) =>
      index === "sent" ? listSentIds(reader, chatId, range) : listIds(reader, keys[index](chatId), range)
    ),
  );
  return [...new Set(lists.flat())].sort((a, b) => range.reverse ? b - a : a - b).slice(0, range.limit);
}

/**
 * Returns the first `limit` ids in `indexes` whose messages pass `filterMessages`. The read count is unbounded, so this
 * runs outside a transaction.
 */
export async function filterChatMessageIds(
  { store }: Mailbox,
  chat: ChatId,
  indexes: readonly ChatIndex[],
  { limit, ...range }: KeyRange & { readonly limit: number },
  filterMessages: (messages: Message[], reader: StoreReader) => Message[] | Promise<Message[]>,
): Promise<number[]> {
  const list = async (range: KeyRange): Promise<StoreEntry<null>[]> =>
    (await store.read((reader) => listChatMessageIds(reader, chat, indexes, range))).map((id) => ({ id, value: null }));
  const found: number[] = [];
  for await (const page of paginateList(list, range)) {
    const kept = await store.read(async (reader) =>
      filterMessages(await getMessages(reader, page.map(({ id }) => id)), reader)
    );
    if (found.push(...kept.map(({ id }) => id)) >= limit) break;
  }
  return found.slice(0, limit);
}

/** Returns the ids that `chatId` sent. Scans the newest messages, which the sender index does not cover yet. */
async function listSentIds(reader: StoreReader, chatId: ChatId, range: KeyRange): Promise<number[]> {
  const indexed = await reader.get<number>(keys.indexed) ?? 0;
  const after = Math.max(indexed, Number(range.after ?? 0));
  return (await Promise.all([
    listIds(reader, keys.sent(chatId), range),
    scanSentIds(reader, chatId, { ...range, after }),
  ]))
    .flat();
}

async function scanSentIds(
  reader: StoreReader,
  chat: ChatId,
  { limit = Infinity, ...range }: KeyRange,
): Promise<number[]> {
  const ids: number[] = [];
  const list = (range: KeyRange): Promise<StoreEntry<Message>[]> => reader.list<Message>(keys.messages, range);
  for await (const page of paginateList(list, { ...range, limit: INDEX_EVERY })) {
    for (const { value } of page) if (isSameName(value.from, chat)) ids.push(value.id);
    if (ids.length >= limit) break;
  }
  return ids;
}
