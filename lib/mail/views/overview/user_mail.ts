/** Lists the mail that waits for the user: the questions that block open requests, and unread messages. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { Delivery } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { filterCompletionReplies, isCompletionReply } from "../../model/message_kinds.ts";
import { getUnreadPriority, type PrioritizedMessage } from "../../model/questions.ts";
import { isOwedBy } from "../../model/request_stage.ts";
import { getAssigneesNeedingInput, isOpenRequest, type RequestSummary } from "../../model/request_state.ts";
import { listBlockingQuestions } from "../../services/requests/open_questions.ts";
import { keys } from "../../storage/keys.ts";
import { getMessages } from "../../storage/messages.ts";
import { listRequestReplies } from "../../storage/request_replies.ts";
import { getRequest } from "../../storage/requests.ts";

/** The number of the newest unread deliveries that are searched for urgent ones. */
const MAX_SCANNED_DELIVERIES = 5 * MAX_PAGE_SIZE;
const MAX_SCANNED_REPLIES = 30;

export interface UserMail {
  readonly messages: readonly PrioritizedMessage[];
  /** Whether there is unread mail that was not examined. */
  readonly isTruncated: boolean;
}

/** Returns the messages that block the newest `MAX_PAGE_SIZE` blocked `requests`, and the user's other unread mail. */
export async function listUserMail(
  reader: StoreReader,
  userId: ChatId,
  requests: readonly RequestSummary[],
): Promise<UserMail> {
  const blocked = requests.filter((it) => isOwedBy(it, userId) || getAssigneesNeedingInput(it).length > 0)
    .slice(-MAX_PAGE_SIZE);
  const [questionLists, deliveries] = await Promise.all([
    Promise.all(blocked.map((request) => listBlockingQuestions(reader, request, userId))),
    reader.list<Delivery>(keys.unread(userId), { limit: MAX_SCANNED_DELIVERIES, reverse: true }),
  ]);
  const questions = questionLists.flat();
  // Progress notes are not urgent, so any number of them below the scan limit hides no question.
  const examined = new Map(
    [
      ...deliveries.slice(0, MAX_PAGE_SIZE),
      ...deliveries.slice(MAX_PAGE_SIZE).filter(({ value }) => value.urgent || value.awaited).slice(0, MAX_PAGE_SIZE),
    ].map(({ id, value }) => [Number(id), value]),
  );
  const isTruncated = examined.size < deliveries.length;
  for (const { id } of questions) examined.delete(id);
  const unread = await getMessages(reader, [...examined.keys()]);
  const isShownElsewhere = await Promise.all(unread.map((message) => isShownByRequestRow(reader, message)));
  return {
    messages: [
      ...questions.map((message) => ({ message, priority: "blocking" as const })),
      ...unread.filter((_, index) => !isShownElsewhere[index])
        .map((message) => ({ message, priority: getUnreadPriority(message, examined.get(message.id)!) })),
    ],
    isTruncated,
  };
}

/** Whether `message` is a request, or is part of its request's row: as the state, a progress note or the outcome. */
async function isShownByRequestRow(reader: StoreReader, message: Message): Promise<boolean> {
  const { id, status, notice, answers, supersedes } = message;
  if (message.request) return true;
  if (!status || answers === undefined) return false;
  const isQuestion = status === "needs_input" && !notice;
  if (!isQuestion && (supersedes || !isCompletionReply(message))) return true;
  const request = await getRequest(reader, answers);
  if (!request) return false;
  if (isQuestion) return supersedes !== undefined && !isOpenRequest(request);
  // An agent's answer to a follow-up has a closing status, but is not the request's outcome.
  const replies = await listRequestReplies(reader, request, MAX_SCANNED_REPLIES);
  return filterCompletionReplies(replies).some((reply) => reply.id === id);
}
