/** Reports the changes of a run that sends no reply of its own at its end. */
import type { Attachment } from "../../../data/source.ts";
import type { Run } from "../../model/agent.ts";
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import type { ChangeSummary } from "../../model/changes.ts";
import { commitContent, storeContent } from "../../storage/content.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import type { Message } from "../../model/message.ts";
import { replyAsAgent } from "../agents/reply_as_agent.ts";

import { listChangeReports } from "../../storage/changes.ts";

export interface RunChanges {
  readonly summary: ChangeSummary;
  /** The sentences that say what changed, and what happens next. */
  readonly text: string;
  readonly files: readonly Attachment[];
  /** The id of earlier pending changes that these include. */
  readonly takesOver?: string;
}

/** Sends `changes` as a reply to the message that started the run. The reply wakes nobody. Does nothing if they are reported. */
export async function reportChanges(
  mailbox: Mailbox,
  { id, agent, thread, message }: Pick<Run, "id" | "agent" | "thread" | "message">,
  { summary, text, files }: RunChanges,
): Promise<void> {
  const reports = await mailbox.store.read((reader) => listChangeReports(reader, thread));
  if (reports.some(({ changes }) => changes.id === id)) return;
  const draft = { text, files, changes: summary, key: `${id} changes`, replyTo: message, isQuiet: true };
  await replyAsAgent(mailbox, { agent, thread, origin: NO_DISPATCH_ORIGIN }, draft);
}

/**
 * Adds `changes` to `reply`, which the agent sent before its run ended. Returns false, and adds nothing, if the reply
 * has content other than inline text.
 */
export async function addChangesToReply(mailbox: Mailbox, reply: Message, changes: RunChanges): Promise<boolean> {
  if (reply.changes) return true;
  if (reply.long || reply.data || reply.files) return false;
  const content = await storeContent(mailbox, { text: reply.text, files: changes.files });
  await mailbox.store.transact(async (tx) => {
    const stored = await getMessage(tx, reply.id);
    if (!stored) return;
    const { text: _text, ...envelope } = { ...stored, changes: changes.summary };
    tx.set(keys.message(reply.id), { ...envelope, ...await commitContent(tx, envelope, content) });
  });
  return true;
}
