import type { Transaction } from "../../kv/types.ts";
import { type Content, type Envelope, isRequest } from "../model/message.ts";
import { listRequestEffects } from "../model/request_effects.ts";
import { indexCompletion } from "./completions.ts";
import { commitContent } from "./content.ts";
import { keys } from "./keys.ts";
import { indexRequest } from "./requests.ts";

/** Saves a new message in its thread, without delivering it. */
export async function insertMessage(tx: Transaction, envelope: Envelope, content: Content): Promise<void> {
  const message = { ...envelope, ...await commitContent(tx, envelope, content) };
  const { id, thread } = message;
  tx.set(keys.message(id), message);
  if (thread !== id) tx.set([...keys.thread(thread), id], 0);
  indexCompletion(tx, message);
  if (isRequest(message)) await indexRequest(tx, message, listRequestEffects(undefined, message), message.at);
}
