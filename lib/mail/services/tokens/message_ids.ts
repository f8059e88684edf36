/** Lists a token's messages from its chats' indexes, so that the duration reveals nothing about other chats' mail. */
import type { StoreReader } from "../../../kv/types.ts";
import type { TokenPrincipal } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { listTokenChats } from "../../storage/tokens.ts";

const BATCH_SIZE = 100;

/**
 * Yields batches of the ids below `before`, newest first, from the unread, read and sent indexes of the token's chats.
 */
export async function* iterateTokenMessageIds(
  mailbox: Mailbox,
  principal: TokenPrincipal,
  before: number,
): AsyncGenerator<number[]> {
  const chats = await listTokenChats(mailbox, principal);
  while (before > 0) {
    const lists = await mailbox.store.read((reader) => listIdsBefore(reader, chats, before));
    // Ids below the last entry of a truncated list may be missing, so this batch stops there.
    const lowerBound = Math.max(0, ...lists.map((ids) => ids.at(BATCH_SIZE - 1) ?? 0));
    const ids = [...new Set(lists.flat())].filter((id) => id >= lowerBound).sort((a, b) => b - a);
    while (ids.length > 0) yield ids.splice(0, BATCH_SIZE);
    before = lowerBound;
  }
}

function listIdsBefore(reader: StoreReader, chats: readonly ChatId[], before: number): Promise<number[][]> {
  const indexes = chats.flatMap((chat) => [keys.unread(chat), keys.read(chat), keys.sent(chat)]);
  return Promise.all(indexes.map((index) => listIds(reader, index, { before, limit: BATCH_SIZE, reverse: true })));
}
