/** Assigns each format 1 chat to the project in which the chat next registers or resumes. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { findRepository } from "../../util/git_repository.ts";
import { type CallContext, isCommandSession } from "../model/call_context.ts";
import type { Chat } from "../model/chat.ts";
import { createChatId } from "../model/ids.ts";
import { findChat, indexChatName, unindexChatName } from "./chat_names.ts";
import { getChat } from "./chats.ts";
import { unindexMemberships } from "./groups.ts";
import { ensureProject, resolveRepositoryProject } from "./projects.ts";

/**
 * Returns the format 1 chat `name` if its project is provisional and it matches the caller. A fallback for a name that
 * the caller's project lacks.
 */
export async function findLegacyChat(
  reader: StoreReader,
  context: CallContext,
  name: string,
): Promise<Chat | undefined> {
  const chat = await getChat(reader, createChatId(name));
  // A script's chat has no `cwd`, so a command matches it from any directory.
  return chat?.hasProvisionalProject &&
      (isCallerInChatDirectory(context, chat) || (isCommandSession(context) && !chat.cwd))
    ? chat
    : undefined;
}

/**
 * Moves a format 1 `chat` to `project` if the caller is in its directory and the name is unused there. The caller saves
 * `chat`.
 */
export async function assignLegacyProject(
  tx: Transaction,
  context: CallContext,
  chat: Chat,
  project: string | undefined,
): Promise<void> {
  if (!chat.hasProvisionalProject) return;
  if (isCallerInChatDirectory(context, chat) && !await findChat(tx, { project, name: chat.id })) {
    unindexChatName(tx, chat);
    unindexMemberships(tx, chat);
    chat.project = project && await ensureProject(tx, project, context.workspace.repository);
    indexChatName(tx, chat);
  }
  // A command holds the name temporarily, so the project stays provisional.
  if (!isCommandSession(context)) delete chat.hasProvisionalProject;
}

/**
 * Provisionally assigns a format 1 `chat` to the project of its `cwd`, if that directory exists on this machine. This
 * keeps a repository's chats in one project until all of them have registered again.
 */
export async function assignProvisionalProject(tx: Transaction, chat: Chat): Promise<void> {
  const repository = chat.cwd && findRepository(chat.cwd, process.getBuiltinModule("node:os").homedir());
  if (repository) {
    chat.project = await ensureProject(tx, (await resolveRepositoryProject(tx, repository)).name, repository);
  }
  chat.hasProvisionalProject = true;
}

export function isCallerInChatDirectory({ workspace: { cwd, repository } }: CallContext, chat: Chat): boolean {
  if (chat.cwd === cwd) return true;
  if (!chat.cwd || !repository || chat.project) return false;
  return `${chat.cwd}/`.replaceAll("\\", "/").startsWith(`${repository.root}/`.replaceAll("\\", "/"));
}
