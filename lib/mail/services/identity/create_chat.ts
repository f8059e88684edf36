import type { Transaction } from "../../../kv/types.ts";
import type { CallWorkspace } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { FullName } from "../../model/names.ts";
import { indexChatName, resolveChatId } from "../../storage/chat_names.ts";
import { ensureProject } from "../../storage/projects.ts";

export async function createChat(
  tx: Transaction,
  { repository }: CallWorkspace,
  { name, project: requestedProject }: FullName,
): Promise<Chat> {
  const project = requestedProject && await ensureProject(tx, requestedProject, repository);
  const id = await resolveChatId(tx, { name, project });
  const chat: Chat = { id, project, description: "", groups: [], calledAt: 0, conversations: [] };
  indexChatName(tx, chat);
  return chat;
}
