/** The index of the chats whose requests the user's processes supervise while those chats are not running. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import type { ChatId } from "../model/ids.ts";
import { isUserId } from "../model/users.ts";
import { keys } from "./keys.ts";

export interface RequesterEntry {
  readonly chatId: ChatId;
  /** The timestamp of the last change to one of the chat's requests. */
  readonly changedAt: number;
}

export async function listRequesters(reader: StoreReader): Promise<RequesterEntry[]> {
  return (await reader.list<RequesterEntry>(keys.requesters)).map(({ value }) => value);
}

/** Records that a request of `chatId` has changed. A user's own requests are always supervised, and need no entry. */
export function trackRequester(tx: Transaction, chatId: ChatId, changedAt: number): void {
  if (!isUserId(chatId)) tx.set(keys.requester(chatId), { chatId, changedAt } satisfies RequesterEntry);
}

/** Deletes the entry, unless a request has changed since it was read. */
export async function untrackRequester(tx: Transaction, { chatId, changedAt }: RequesterEntry): Promise<void> {
  const key = keys.requester(chatId);
  if ((await tx.get<RequesterEntry>(key))?.changedAt === changedAt) tx.delete(key);
}
