import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { createChatId } from "../../model/ids.ts";
import type { FullName } from "../../model/names.ts";
import { findChat, listProjectsWithChat } from "../../storage/chat_names.ts";
import { getCallerProject } from "../../storage/projects.ts";

/** Resolves a name as a send does, but never from one project into another, for an irreversible action of the user. */
export async function requireChatByAddress(
  reader: StoreReader,
  context: CallContext,
  { name, project: requestedProject }: FullName,
  errorPrefix: string = "",
): Promise<Chat> {
  const project = requestedProject ?? await getCallerProject(reader, context.workspace);
  const projects = await listProjectsWithChat(reader, name);
  const unique = project === undefined && projects.length === 1 ? projects : [];
  for (
    const candidateProject of requestedProject === undefined ? [project, undefined, ...unique] : [requestedProject]
  ) {
    const chat = await findChat(reader, { name, project: candidateProject });
    if (chat) return chat;
  }
  const choices = projects.map((other) => `"${other}/${name}"`).join(" or ");
  const hint = choices ? `Did you mean ${choices}?` : '"mcpmessage chats --all" lists them.';
  throw new AppError(
    "unknown_chat",
    `${errorPrefix}"${createChatId(name, requestedProject)}" does not match any chat. ${hint}`,
  );
}
