import type { StoreReader } from "../../../kv/types.ts";
import { isGroupAgent } from "../../model/groups.ts";
import type { Message } from "../../model/message.ts";
import { isUserId } from "../../model/users.ts";
import { listAgents } from "../../storage/agents.ts";

/** The note with which a supervisor ends a reply if the run's directory was not the sender's. */
const DIRECTORY_NOTE =
  /\[This agent worked in ("(?:[^"\\\p{Cc}]|\\["\\nrtbf]|\\u[\da-f]{4})*")(?:, not in your directory)?\.\]$/u;

/**
 * Returns the directory in which an `everywhere` agent works on the user's thread `root`: the one that a run reports in
 * `messages`, or else the one that `root` was sent for.
 */
export async function findRunDirectory(
  reader: StoreReader,
  root: Message,
  messages: readonly Message[],
): Promise<string | undefined> {
  if (!isUserId(root.from) || !root.dispatch) return undefined;
  const agents = (await listAgents(reader)).filter((chat) =>
    chat.agent.everywhere && (root.to.includes(chat.id) || (root.to.length === 0 && isGroupAgent(chat, root)))
  );
  if (agents.length === 0) return undefined;
  const [quotedDirectory] = messages.filter(({ from }) => agents.some(({ id }) => id === from))
    .flatMap(({ text }) => text.match(DIRECTORY_NOTE)?.[1] ?? []);
  return quotedDirectory ? JSON.parse(quotedDirectory) : root.dispatch.workspace.cwd;
}
