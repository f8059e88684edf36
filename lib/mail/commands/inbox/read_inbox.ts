import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_RESULT_BODY_CHARS } from "../../../limits.ts";
import { canReadMessage, requireUserId } from "../../model/access.ts";
import type { Call, CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { advanceNotifiedId } from "../../model/wake_policy.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { findReplayedIds, getReadRecords, type MarkRead, runReadTransaction } from "../../services/read_transaction.ts";
import { waitWithSupervision } from "../../services/requests/supervision.ts";
import { getChat } from "../../storage/chats.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { getDeliveries, listOldestUnread } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { type ChatIndex, filterChatMessageIds, listChatMessageIds, listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { requireNamedProject } from "../../storage/projects.ts";
import { countReadyJobs, getQueueTopics, listReadyJobs, listUnshownJobs } from "../../storage/queues.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildAssignmentViews } from "../../views/assignment_view.ts";
import { getPageSize, type MessagePage, paginateViews } from "../../views/message_page.ts";
import { readRequestProgress, type RequestProgress, truncateProgressList } from "../../views/request_view.ts";
import { buildTrackedMessageViews } from "../../views/tracked_message_view.ts";

export type InboxView = "unread" | "all" | "open" | "sent";

const INDEXES: Readonly<Record<InboxView, readonly ChatIndex[]>> = {
  unread: ["unread"],
  all: ["unread", "read"],
  open: ["owed"],
  sent: ["sent"],
};

export interface InboxQuery {
  /** Default: `unread`, or `all` if `after` is set. */
  readonly view?: InboxView;
  readonly peek?: boolean;
  /** Seconds to wait while the view is empty. */
  readonly wait?: number;
  readonly after?: number;
  readonly limit?: number;
  readonly chat?: string;
}

export interface InboxResult extends MessagePage {
  readonly chat: string;
  /** The requested view, or `claim` for a job claim and `for` for a wait on requests. */
  readonly view: InboxView | "claim" | "for";
  /** The number of unread messages remaining after this call. */
  readonly unread: number;
  readonly owed: number;
  /**
   * The number of open requests that the chat has sent and, in `jobs`, of jobs that it can claim, capped at one page.
   * Each is absent if zero.
   */
  readonly awaited?: number;
  readonly jobs?: number;
  /** Set after a claim that found no job: the number of held jobs in the chat's groups, capped at one page. */
  readonly held_jobs?: number;
  /** The progress of the requests that the chat has sent. */
  readonly requests?: readonly RequestProgress[];
  /** Whether the messages were marked read. */
  readonly marked: boolean;
  /** Set if this is the newest page, in which case `more` refers to older messages. */
  readonly latest?: boolean;
  /** Set if the inbox is empty: the ids that the previous read returned, in case that result was lost. */
  readonly last_delivered?: readonly number[];
  /** The id of the message that ended the wait for a job. That message stays unread. */
  readonly interrupted_by?: number;
  readonly timed_out?: boolean;
  /** Set after a timeout or a claim that found no job: whether the caller will be woken if it ends its turn. */
  readonly wakes?: boolean;
}

/** Returns one view of a chat's mail. Only the `unread` view without `peek` or `after` marks the messages read. */
export async function readInbox(mailbox: Mailbox, call: Call, query: InboxQuery): Promise<InboxResult> {
  const view = query.view ?? (query.after === undefined ? "unread" : "all");
  const marksRead = view === "unread" && !query.peek && query.after === undefined;
  return await waitWithSupervision<InboxResult>(mailbox, call, query.wait, async () => {
    const projectMessageIds = await listProjectIds(mailbox, call.context, view, query);
    const readResult = await runReadTransaction(mailbox, call, query.chat, async (tx, actorId, markRead) => {
      const chat = await getChat(tx, actorId);
      if (marksRead) {
        return {
          actorId,
          chat,
          inbox: await readUnread(tx, mailbox, call, actorId, query, projectMessageIds, markRead),
        };
      }
      return {
        actorId,
        chat,
        inbox: view === "sent"
          ? undefined
          : await browseInbox(tx, mailbox, call, actorId, view, query, projectMessageIds),
      };
    });
    // Sent mail that is not indexed yet requires a scan, so read it outside the transaction.
    const value = readResult.inbox ??
      await readAsCaller(
        mailbox,
        call.context,
        (reader) => browseInbox(reader, mailbox, call, readResult.actorId, view, query, projectMessageIds),
      );
    if (value.messages.length > 0) return { value };
    return {
      value: query.wait ? { ...value, timed_out: true } : value,
      topics: [topics.chat(readResult.actorId), ...getQueueTopics(readResult.chat)],
      requester: value.awaited ? readResult.actorId : undefined,
    };
  });
}

/**
 * Returns the message ids of `view` that belong to the project the user specified, or `undefined` without such a
 * filter. A user has one inbox for all projects.
 */
async function listProjectIds(
  mailbox: Mailbox,
  context: CallContext,
  view: InboxView,
  query: InboxQuery,
): Promise<number[] | undefined> {
  if (!context.session.user || context.workspace.project === undefined) return undefined;
  const actorId = requireUserId(context);
  const project = await mailbox.store.read((reader) => requireNamedProject(reader, context.workspace));
  return await filterChatMessageIds(
    mailbox,
    actorId,
    INDEXES[view],
    getViewRange(view, query),
    (messages, reader) => new AddressFormatter(reader, context, actorId).filterByProject(messages, project),
  );
}

/** Returns the key range for `view`. The limit is one more than a page, to detect whether more messages exist. */
function getViewRange(
  view: InboxView,
  { after, limit }: InboxQuery,
): { after?: number; limit: number; reverse: boolean } {
  return { after, limit: getPageSize(limit) + 1, reverse: (view === "all" || view === "sent") && after === undefined };
}

async function readUnread(
  tx: Transaction,
  { now }: Mailbox,
  call: Call,
  actorId: ChatId,
  query: InboxQuery,
  projectMessageIds: readonly number[] | undefined,
  markRead: MarkRead,
): Promise<InboxResult> {
  const formatter = new AddressFormatter(tx, call.context, actorId);
  const [chat, member, readRecords, previousCounters, deliveries] = await Promise.all([
    formatter.formatOwnName(actorId),
    getChat(tx, actorId),
    getReadRecords(tx, actorId),
    getCounters(tx, actorId),
    projectMessageIds
      ? getDeliveries(tx, keys.unread(actorId), projectMessageIds.slice(0, getPageSize(query.limit)))
      : listOldestUnread(tx, actorId, getPageSize(query.limit), Boolean(query.wait)),
  ]);
  const replayedIds = findReplayedIds(readRecords, call);
  const messageIds = replayedIds ?? deliveries.map(({ id }) => id);
  const [jobs, unshownJobs] = await Promise.all([
    countReadyJobs(tx, member),
    listUnshownJobs(tx, member, previousCounters),
  ]);
  // A queued job is in no inbox, but a member with no unread mail is shown the next job once.
  const job = messageIds.length === 0 ? unshownJobs.shift() : undefined;
  if (job) await updateCounters(tx, actorId, (counters) => counters.shownJob = { id: job.id, at: now() });
  const stored = await getMessages(tx, job ? [job.id] : messageIds);
  const { messages } = paginateViews(
    await buildAssignmentViews(tx, (message) => canReadMessage(call.context, message), formatter, stored),
    MAX_PAGE_SIZE,
  );
  const shouldMarkRead = !replayedIds && !job && messages.length > 0;
  if (shouldMarkRead) await markRead(deliveries.slice(0, messages.length));
  const { unread, owed, awaited } = shouldMarkRead || previousCounters.pendingWake
    ? await updateCounters(tx, actorId, advanceNotifiedId)
    : previousCounters;
  const last_delivered = messages.length === 0 ? readRecords.at(-1)?.ids : undefined;
  const summary = { unread, owed, awaited: awaited || undefined, jobs };
  return {
    chat,
    messages,
    more: projectMessageIds ? projectMessageIds.length > messages.length : unread + unshownJobs.length > 0,
    view: "unread",
    ...summary,
    marked: true,
    last_delivered,
  };
}

async function browseInbox(
  reader: StoreReader,
  mailbox: Mailbox,
  { context }: Call,
  actorId: ChatId,
  view: InboxView,
  query: InboxQuery,
  projectMessageIds: number[] | undefined,
): Promise<InboxResult> {
  const [limit, range] = [getPageSize(query.limit), getViewRange(view, query)];
  const latest = range.reverse;
  const formatter = new AddressFormatter(reader, context, actorId);
  const [chat, member, { unread, owed, awaited }, indexedIds] = await Promise.all([
    formatter.formatOwnName(actorId),
    getChat(reader, actorId),
    getCounters(reader, actorId),
    projectMessageIds ?? listChatMessageIds(reader, actorId, INDEXES[view], range),
  ]);
  const [jobs, ids, requests] = await Promise.all([
    countReadyJobs(reader, member),
    view === "open" ? mergeReadyJobs(reader, member, indexedIds, range) : indexedIds,
    view === "open" && awaited ? readOldestAwaitedProgress(reader, mailbox, formatter, actorId) : undefined,
  ]);
  const views = await buildAssignmentViews(
    reader,
    (message) => canReadMessage(context, message),
    formatter,
    await getMessages(reader, ids.slice(0, limit)),
  );
  const page = paginateViews(views, limit, MAX_RESULT_BODY_CHARS - JSON.stringify(requests ?? "").length);
  const { messages } = view === "sent" ? await addRequestProgress(reader, mailbox, formatter, page) : page;
  const more = messages.length < ids.length;
  if (latest) messages.reverse();
  const summary = { unread, owed, awaited: awaited || undefined, jobs, requests };
  return { chat, messages, more, view, ...summary, marked: false, latest: latest || undefined };
}

async function mergeReadyJobs(
  reader: StoreReader,
  member: Chat | undefined,
  owed: readonly number[],
  { after, limit }: { after?: number; limit: number },
): Promise<number[]> {
  const ready = (await listReadyJobs(reader, member, limit, after)).map(({ id }) => id);
  return [...owed, ...ready].sort((a, b) => a - b).slice(0, limit);
}

async function readOldestAwaitedProgress(
  reader: StoreReader,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  actorId: ChatId,
): Promise<RequestProgress[]> {
  return truncateProgressList(
    await readRequestProgress(
      reader,
      mailbox,
      formatter,
      await listIds(reader, keys.awaited(actorId), { limit: DEFAULT_PAGE_SIZE }),
    ),
  );
}

async function addRequestProgress(
  reader: StoreReader,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  { messages }: MessagePage,
): Promise<MessagePage> {
  const views = await buildTrackedMessageViews(
    reader,
    mailbox,
    formatter,
    await getMessages(reader, messages.map(({ id }) => id)),
  );
  return paginateViews(views.map(({ parts: _, ...view }) => view), MAX_PAGE_SIZE);
}
