/** Resolves a caller's own name, as passed to `register`, `chat` or `--as`, to a chat. */
import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { type FullName, isSameName, isSameProject, parseFullName, parseProject } from "../../model/names.ts";
import type { Session } from "../../model/session.ts";
import { findChat, getChatProject, listProjectsWithChat } from "../../storage/chat_names.ts";
import { getCallerProject } from "../../storage/projects.ts";
import { getSession } from "../../storage/sessions.ts";
import { isTokenHttpSession } from "../tokens/sessions.ts";
import { findConversationChat, getCallerConversation } from "./conversations.ts";

/** Returns the chat ids in `session.names` that match `requested`. Throws if the project is ambiguous. */
export async function findHeldNames(
  reader: StoreReader,
  session: Session | undefined,
  requested: FullName,
): Promise<ChatId[]> {
  const matchingIds = session?.names.filter((id) => isSameName(getChatName(id), requested.name)) ?? [];
  if (requested.project === undefined && matchingIds.length < 2) return matchingIds;
  const projects = await Promise.all(matchingIds.map((id) => getChatProject(reader, id)));
  if (requested.project !== undefined) {
    return matchingIds.filter((_, i) => isSameProject(projects[i], requested.project));
  }
  throw createAmbiguousProjectError(requested.name, projects);
}

/**
 * Adds the project to `requested`. By default an existing chat keeps its project, and a new name takes the project of
 * the session's first chat.
 */
export async function resolveOwnName(
  reader: StoreReader,
  context: CallContext,
  requested: FullName,
): Promise<FullName> {
  const { name, project } = requested;
  if (project !== undefined) return { name, project: project || undefined };
  // Conversations that share a connection can each have a different working directory.
  const session = context.client.isShared && context.workspace.repository
    ? undefined
    : await getSession(reader, context.session.id);
  const [heldId] = await findHeldNames(reader, session, requested);
  if (heldId) return { name, project: await getChatProject(reader, heldId) };
  if (context.workspace.project === undefined) {
    const resumed = await findConversationChat(reader, await getCallerConversation(reader, context));
    if (resumed && !resumed.hasProvisionalProject && isSameName(getChatName(resumed.id), name)) {
      return { name, project: resumed.project };
    }
    if (session?.names.length && !context.client.isShared) {
      return { name, project: await getChatProject(reader, session.names[0]) };
    }
  }
  return { name, project: await getCallerProject(reader, context.workspace) };
}

/**
 * Finds the caller's chat named `requested`. A token's HTTP session starts with no project, so it searches all
 * projects.
 */
export async function findOwnChat(
  reader: StoreReader,
  context: CallContext,
  requested: FullName,
): Promise<Chat | undefined> {
  const chat = await findChat(reader, await resolveOwnName(reader, context, requested));
  if (chat || requested.project !== undefined || !isTokenHttpSession(context)) return chat;
  const projects = await listProjectsWithChat(reader, requested.name);
  if (projects.length > 1) throw createAmbiguousProjectError(requested.name, projects);
  return await findChat(reader, { name: requested.name, project: projects.at(0) });
}

function createAmbiguousProjectError(name: string, projects: readonly (string | undefined)[]): AppError {
  const choices = projects.map((project = "") => `"${project}/${name}"`).join(" or ");
  return new AppError("chat_required", `You are "${name}" in several projects. Specify ${choices}.`);
}

export function parseOwnName({ name, project }: FullName): FullName {
  const parsedName = parseFullName(name);
  if (project === undefined) return parsedName;
  if (parsedName.project === undefined || isSameName(parsedName.project, project)) {
    return { ...parsedName, project: parseProject(project) };
  }
  throw new AppError(
    "bad_arguments",
    `The name specifies a different project than "project". Pass "${parsedName.name}" alone.`,
  );
}
