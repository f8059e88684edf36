/** Finds the messages for which a request's state waits. */
import { paginateList } from "../../../kv/pagination.ts";
import type { StoreReader } from "../../../kv/types.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { isOwedBy } from "../../model/request_stage.ts";
import { getAssigneesNeedingInput, type RequestSummary } from "../../model/request_state.ts";
import { keys } from "../../storage/keys.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";

const REPLIES_PER_PAGE = 20;

/** Returns the latest `needs_input` reply of each assignee that is in that state, newest first. */
export async function listOpenQuestions(reader: StoreReader, request: RequestSummary): Promise<Message[]> {
  const askerIds = new Set(getAssigneesNeedingInput(request));
  const thread = askerIds.size > 0 ? (await getMessage(reader, request.id))?.thread : undefined;
  if (thread === undefined) return [];
  const questions: Message[] = [];
  const range = { after: request.id, limit: REPLIES_PER_PAGE, reverse: true };
  for await (const page of paginateList((range) => reader.list(keys.thread(thread), range), range)) {
    for (const reply of await getMessages(reader, page.map(({ id }) => id))) {
      const { answers, status, notice, from } = reply;
      if (answers === request.id && status === "needs_input" && !notice && askerIds.delete(from)) questions.push(reply);
    }
    if (askerIds.size === 0) break;
  }
  return questions;
}

/** Returns the messages that `userId` must answer before `request` can proceed: itself, or its workers' questions. */
export async function listBlockingQuestions(
  reader: StoreReader,
  request: RequestSummary,
  userId: ChatId,
): Promise<Message[]> {
  const [owed, questions] = await Promise.all([
    getMessages(reader, isOwedBy(request, userId) ? [request.id] : []),
    listOpenQuestions(reader, request),
  ]);
  return [
    ...owed,
    ...questions.filter(({ from, to }) => from !== userId && (request.from === userId || to.includes(userId))),
  ];
}
