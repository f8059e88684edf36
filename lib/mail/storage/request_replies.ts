import type { StoreReader } from "../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../limits.ts";
import type { Message, RequestMessage } from "../model/message.ts";
import { filterCompletionReplies } from "../model/message_kinds.ts";
import { isOpenRequest } from "../model/request_state.ts";
import { keys } from "./keys.ts";
import { listIds } from "./message_ids.ts";
import { getMessages } from "./messages.ts";

/** The number of latest replies that are searched first. */
const INITIAL_SCAN_SIZE = 10;

/** Returns the last completion reply of `request`, or `undefined` while `request` is open. */
export async function findClosingReply(reader: StoreReader, request: RequestMessage): Promise<Message | undefined> {
  if (isOpenRequest(request)) return undefined;
  return filterCompletionReplies(await listRequestReplies(reader, request, INITIAL_SCAN_SIZE)).at(-1) ??
    filterCompletionReplies(await listRequestReplies(reader, request, MAX_PAGE_SIZE)).at(-1);
}

/** Returns the replies to the request among the last `limit` messages of its thread. */
export async function listRequestReplies(
  reader: StoreReader,
  { id, thread }: Message,
  limit: number,
): Promise<Message[]> {
  const ids = await listIds(reader, keys.thread(thread), { after: id, limit, reverse: true });
  return (await getMessages(reader, ids.reverse())).filter(({ answers }) => answers === id);
}
