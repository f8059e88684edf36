import type { StoreKey, Transaction } from "../../kv/types.ts";
import type { Envelope } from "../model/message.ts";
import { isCompletionReply } from "../model/message_kinds.ts";
import { keys } from "./keys.ts";

/** An entry in the index of replies that closed an assignment. */
export interface CompletionEntry {
  readonly request: number;
  readonly at: number;
}

/** Returns the key prefix of the index for `message`, or `undefined` if it is not a completion reply. */
export function getCompletionIndex(message: Envelope): StoreKey | undefined {
  if (!isCompletionReply(message)) return undefined;
  return message.status === "failed" || message.status === "rejected" ? keys.failures : keys.completions;
}

export function indexCompletion(tx: Transaction, message: Envelope): void {
  const [index, { id, answers: request, at }] = [getCompletionIndex(message), message];
  if (index && request !== undefined) tx.set([...index, id], { request, at } satisfies CompletionEntry);
}
