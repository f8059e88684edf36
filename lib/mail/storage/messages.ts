import type { StoreReader } from "../../kv/types.ts";
import type { Message } from "../model/message.ts";
import { keys } from "./keys.ts";

export function getMessage(reader: StoreReader, id: number): Promise<Message | undefined> {
  return reader.get<Message>(keys.message(id));
}

/** Returns the messages with `ids`, omitting pruned messages. */
export async function getMessages(reader: StoreReader, ids: readonly (string | number)[]): Promise<Message[]> {
  const messages = await Promise.all(ids.map((id) => getMessage(reader, Number(id))));
  return messages.filter((message) => message !== undefined);
}
