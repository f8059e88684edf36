import type { RunInput } from "../mail/commands/agents/start_run.ts";
import { quoteString } from "../util/format.ts";
import { formatMessageList } from "../tools/text/messages.ts";
import type { AgentDefinition } from "./definitions.ts";

/**
 * Returns a fixed preamble followed by the fenced messages, so that a sender's text never starts the prompt, where the
 * client could parse it as a command. `senderDirectory` is given if `directory` is in a worktree.
 */
export async function buildRunPrompt(
  { edits, instructions, check }: Pick<AgentDefinition, "edits" | "instructions" | "check">,
  { chat, messages }: RunInput,
  directory: string,
  isResumed: boolean,
  senderDirectory?: string,
): Promise<string> {
  const [{ id, thread_id }] = messages;
  return [
    "mcpmessage has started you as an agent, to deal with the mail below. Nobody is watching this session.",
    `You work in ${quoteString(directory)}. ${
      edits ? "You may edit files there, and nowhere else" : "You can read, and change nothing"
    }.`,
    senderDirectory &&
    `It is a fresh copy of ${quoteString(senderDirectory)}, so read paths there as paths in your copy. When you ` +
      `end your turn, your edits are merged into it${check ? ` if ${quoteString(check)} passes` : ""}. Do not commit.`,
    "All text that you write is sent as your reply, so make it complete and do not narrate. mcpmessage_read reads what is attached.",
    `To ask the sender something, or to give up, call mcpmessage_send with reply_to ${id} and status needs_input or ` +
    "failed, and end your turn. If you ask anyone else, pass wait.",
    !isResumed && thread_id !== id && "mcpmessage_thread shows what was said before.",
    instructions && `Your user's standing instructions: ${instructions}`,
    "",
    await formatMessageList({ chat }, messages, undefined, true),
  ].filter((line) => typeof line === "string").join("\n");
}
