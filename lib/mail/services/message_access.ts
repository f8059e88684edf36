/** Read access to messages, including those that a token needs for its requests but that were not sent to its chats. */
import type { StoreReader } from "../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { canReadMessage, findRestrictedRun, isInNamespace, isParticipant } from "../model/access.ts";
import { type CallContext, findToken, type TokenPrincipal } from "../model/call_context.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import type { Envelope, Message } from "../model/message.ts";
import { isCompletionReply, isRequestNote } from "../model/message_kinds.ts";
import { getPendingAssignees, isQueuedJob, type RequestSummary } from "../model/request_state.ts";
import { keys } from "../storage/keys.ts";
import { getMessage } from "../storage/messages.ts";
import { getOpenRequest } from "../storage/requests.ts";
import { filterReadableByRun } from "./run_access.ts";

/**
 * Whether `message` is a job that the token can claim or, for such a job or a request assigned to the token, a note
 * from the requester or the completion reply of a dependency.
 */
export async function isNeededForTokenWork(
  reader: StoreReader,
  principal: TokenPrincipal,
  message: Envelope,
): Promise<boolean> {
  const { id, request, answers } = message;
  const requestId = request ? id : isRequestNote(message) && answers;
  const dependents = answers && isCompletionReply(message)
    ? await reader.list(keys.dependents(answers), { limit: MAX_PAGE_SIZE })
    : [];
  const results = await Promise.all(
    [...requestId ? [requestId] : [], ...dependents.map(({ id }) => id)].map(async (id) => {
      const summary = await getOpenRequest(reader, Number(id));
      return summary && isParticipant(message, summary.from) && await isTokenAssignment(reader, principal, summary);
    }),
  );
  return results.includes(true);
}

async function isTokenAssignment(
  reader: StoreReader,
  principal: TokenPrincipal,
  summary: RequestSummary,
): Promise<boolean> {
  const members = await Promise.all(
    (isQueuedJob(summary) ? summary.groups ?? [] : [])
      .map(({ project, name }) => reader.list<ChatId>(keys.members(name), keys.membersRange(project, true))),
  );
  return [...getPendingAssignees(summary), ...members.flat().map(({ value }) => value)]
    .some((chat) => isInNamespace(getChatName(chat), principal.name));
}

/** Returns message `id`. Throws the same error for a message that the caller may not read as for a missing one. */
export async function requireMessage(reader: StoreReader, context: CallContext, id: number): Promise<Message> {
  const message = await getMessage(reader, id);
  if (message && (await filterReadable(reader, context, [message])).length > 0) return message;
  throw new AppError("unknown_message", `There is no message #${id}, or it has been pruned. Check the id.`);
}

export async function filterReadable(
  reader: StoreReader,
  context: CallContext,
  messages: readonly Message[],
): Promise<Message[]> {
  const run = findRestrictedRun(context);
  if (run) {
    return await filterReadableByRun(reader, run, messages);
  }
  const isReadable = await Promise.all(messages.map((message) => isMessageReadable(reader, context, message)));
  return messages.filter((_, index) => isReadable[index]);
}

async function isMessageReadable(reader: StoreReader, context: CallContext, message: Message): Promise<boolean> {
  const token = findToken(context);
  return canReadMessage(context, message) ||
    (token !== undefined && await isNeededForTokenWork(reader, token, message));
}
