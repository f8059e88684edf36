/** Adds dependency results and requester notes to a request's view, so that a worker can start without another call. */
import type { StoreReader } from "../../kv/types.ts";
import { MAX_ASSIGNMENT_CONTEXT_CHARS } from "../../limits.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import { isParticipant } from "../model/access.ts";
import { isRequest, type Message, type RequestMessage } from "../model/message.ts";
import { isRequestNote } from "../model/message_kinds.ts";
import {
  getDependencies,
  getDependencyState,
  getPoolMembers,
  hadClaimer,
  hasQueue,
  isOpenRequest,
} from "../model/request_state.ts";
import { truncateText } from "../model/text.ts";
import { getMessage } from "../storage/messages.ts";
import { findClosingReply, listRequestReplies } from "../storage/request_replies.ts";
import type { AddressFormatter } from "./address_formatter.ts";
import { buildMessageView, type DependencyView, type Excerpt, type MessageView } from "./message_view.ts";

/** Whether the viewer may read a message. */
export type ReadPredicate = (message: Message) => boolean;

/** Number of recent thread replies searched first, and the maximum number of notes shown. */
const MAX_NOTES = 10;

/**
 * Builds the views of `messages`. Each open request includes its dependencies' results and the requester's later notes.
 */
export function buildAssignmentViews(
  reader: StoreReader,
  canRead: ReadPredicate,
  formatter: AddressFormatter,
  messages: readonly Message[],
): Promise<MessageView[]> {
  return Promise.all(messages.map(async (message) => {
    const view = await buildMessageView(formatter, message);
    if (!isRequest(message) || !isOpenRequest(message)) return view;
    const [dependencyIds, isJob] = [getDependencies(message), hasQueue(message)];
    const [dependencyViews, replies] = await Promise.all([
      Promise.all(dependencyIds.map((id) => buildDependencyView(reader, canRead, message, id))),
      isJob || dependencyIds.length > 0 ? listRequestReplies(reader, message, MAX_NOTES) : [],
    ]);
    const notes = replies.filter((reply) =>
      (isRequestNote(reply) || isForPreviousWorker(canRead, formatter, message, reply)) &&
      (reply.text || reply.data || reply.files || reopensClaimedJob(reply, message))
    );
    return {
      ...view,
      needs: omitIfEmpty(dependencyViews),
      notes: omitIfEmpty(
        notes.map((note) => ({
          ...createExcerpt(note, notes.length),
          ...reopensClaimedJob(note, message) && { half_done: true },
        })),
      ),
    };
  }));
}

/** Whether the requester sent `reply` to a previous worker of `job`. Such a reply may amend the job. */
function isForPreviousWorker(
  canRead: ReadPredicate,
  formatter: AddressFormatter,
  job: RequestMessage,
  reply: Message,
): boolean {
  return reply.from === job.from && !reply.request && getPoolMembers(job).some((member) => reply.to.includes(member)) &&
    !reply.to.some((chat) => formatter.isViewer(chat)) && canRead(reply);
}

/** Whether the reply reopened `job` after a worker had claimed it. */
function reopensClaimedJob({ status, supersedes }: Message, job: RequestMessage): boolean {
  return status === "open" && hadClaimer(job, supersedes);
}

async function buildDependencyView(
  reader: StoreReader,
  canRead: ReadPredicate,
  dependent: RequestMessage,
  id: number,
): Promise<DependencyView> {
  const dependency = await getMessage(reader, id);
  if (!isRequest(dependency)) return { id, state: "pruned" };
  const reply = await findClosingReply(reader, dependency);
  const isShown = reply && (canRead(reply) || isParticipant(reply, dependent.from));
  return {
    id,
    state: getDependencyState(dependency),
    reply: isShown ? createExcerpt(reply, getDependencies(dependent).length) : undefined,
  };
}

function createExcerpt({ id, text, long, data, files }: Message, excerptCount: number): Excerpt {
  const truncatedText = truncateText(text, Math.floor(MAX_ASSIGNMENT_CONTEXT_CHARS / excerptCount));
  return { id, text: truncatedText, more: Boolean(truncatedText !== text || long || data || files) || undefined };
}
