import type { Mailbox } from "../storage/mailbox.ts";
import type { PruneOptions } from "./kind.ts";
import { listRecordKinds } from "./kinds.ts";
import type { ChatPruneResult } from "./kinds/chats.ts";
import type { MailPruneResult } from "./kinds/messages/prune.ts";

export type PruneResult = MailPruneResult & ChatPruneResult;

/** Deletes expired records of every kind, in reverse export order, because later kinds reference earlier ones. */
export async function pruneMailbox(mailbox: Mailbox, options: PruneOptions): Promise<PruneResult> {
  const pruned = {};
  for (const [, kind] of listRecordKinds().reverse()) Object.assign(pruned, await kind.prune?.(mailbox, options));
  return pruned as PruneResult;
}
