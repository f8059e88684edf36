/**
 * Maps between chat ids and (project, name) pairs. An id contains both, except that a format 1 chat keeps its
 * unqualified id when it joins a project, so that its messages are not rewritten.
 */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import type { Chat, LegacyProjectAssignment } from "../model/chat.ts";
import { type ChatId, createChatId, getChatName } from "../model/ids.ts";
import { type FullName, isSameProject } from "../model/names.ts";
import { isUserId } from "../model/users.ts";
import { getChat } from "./chats.ts";
import { keys } from "./keys.ts";

/** The maximum number of projects that an error message lists. */
const MAX_LISTED_PROJECTS = 5;

/** Returns the id of the chat with `project` and `name`, whether or not that chat exists. */
export async function resolveChatId(reader: StoreReader, { project, name }: FullName): Promise<ChatId> {
  const assignment = await reader.get<LegacyProjectAssignment>(keys.move(name));
  if (!project) return createChatId(name, assignment && "");
  return createChatId(name, isSameProject(assignment?.project, project) ? undefined : project);
}

export async function getChatProject(reader: StoreReader, id: ChatId): Promise<string | undefined> {
  if (id.includes("/")) return id.slice(0, id.indexOf("/")) || undefined;
  return isUserId(id) ? undefined : (await reader.get<LegacyProjectAssignment>(keys.move(id)))?.project;
}

export async function findChat(
  reader: StoreReader,
  fullName: FullName,
  get: typeof getChat = getChat,
): Promise<Chat | undefined> {
  const chat = await get(reader, createChatId(fullName.name, fullName.project || undefined));
  return chat && isSameProject(chat.project, fullName.project)
    ? chat
    : await get(reader, await resolveChatId(reader, fullName));
}

/** Returns up to `MAX_LISTED_PROJECTS` projects that have a chat named `name`. */
export async function listProjectsWithChat(reader: StoreReader, name: string): Promise<string[]> {
  return (await reader.list<string>(keys.projectsByChatName(name), { limit: MAX_LISTED_PROJECTS })).map(({ value }) =>
    value
  );
}

/** Adds a chat to the name index. The caller saves the chat record. */
export function indexChatName(tx: Transaction, { id, project }: Chat): void {
  const name = getChatName(id);
  if (project) tx.set(keys.projectByChatName(name, project), project);
  if (id !== name) return;
  if (project) tx.set(keys.move(name), { name, project } satisfies LegacyProjectAssignment);
  else tx.delete(keys.move(name));
}

/**
 * Removes a chat from the name index. Keeps its `LegacyProjectAssignment`, so that its messages retain their project.
 */
export function unindexChatName(tx: Transaction, { id, project }: Chat): void {
  if (project) tx.delete(keys.projectByChatName(getChatName(id), project));
}
