import type { Transaction } from "../../../kv/types.ts";
import type { Chat } from "../../model/chat.ts";
import { setOnlyConversation } from "./conversations.ts";
import { releaseName } from "./sessions.ts";

export async function unregisterName(tx: Transaction, chat: Chat): Promise<void> {
  await setOnlyConversation(tx, chat, undefined);
  await releaseName(tx, chat);
}
