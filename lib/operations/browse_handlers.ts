/** The handlers of `browseOperations`. They return all mail unfiltered, so they require owner access. */
import type { DataPage } from "../data/pagination.ts";
import { loadDataReader } from "../data/reader_loader.ts";
import { type DataSource, type EncodedFile, encodeFile } from "../data/source.ts";
import type { ViewResults, ViewSelector } from "../data/views/view_types.ts";
import { MAX_RECIPIENTS } from "../limits.ts";
import {
  countOpenRequests,
  findLatestUrgentMessage,
  readListedMessages,
} from "../mail/commands/history/browse_messages.ts";
import { createDataSource, createFileSource, findMessagePart } from "../mail/commands/history/find_message_part.ts";
import { listReplyTargets, type ReplyTarget } from "../mail/commands/history/list_reply_targets.ts";
import { searchMessages, type SearchQuery, type SearchResult } from "../mail/commands/history/search_messages.ts";
import { listThreadRuns, type MessageRuns } from "../mail/commands/runs/list_thread_runs.ts";
import type { CallContext } from "../mail/model/call_context.ts";
import type { ChatId } from "../mail/model/ids.ts";
import { HUMAN } from "../mail/model/users.ts";
import { requireMessage } from "../mail/services/message_access.ts";
import { getChat } from "../mail/storage/chats.ts";
import { loadText } from "../mail/storage/content.ts";
import { getCounters } from "../mail/storage/counters.ts";
import { findDataFile, requireFileByName } from "../mail/storage/files.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { getMessages } from "../mail/storage/messages.ts";
import { buildChangeViews, type ChangeView } from "../mail/views/change_view.ts";
import type { MessageView } from "../mail/views/message_view.ts";
import {
  addChatCounts,
  buildRosterChats,
  type CountedChat,
  readRoster,
  type RosterChat,
} from "../mail/views/roster.ts";
import type { TrackedMessageView } from "../mail/views/tracked_message_view.ts";
import { readEntireSource } from "./result_pages.ts";

export { findNextReplyCursor, readSlice } from "../mail/commands/history/browse_messages.ts";

export interface MailboxSummary {
  readonly chats: readonly RosterChat[];
  /** The first `countedChatLimit` of `chats`, with their counters. */
  readonly countedChats: readonly CountedChat[];
  /** The number of the user's unread messages. */
  readonly unreadCount: number;
  /** The number of open requests, capped at `openRequestLimit`. */
  readonly openRequestCount: number;
  /** The user's newest urgent message, if it is unread. */
  readonly urgentMessage?: MessageView;
  /** The mailbox's clock, in ms since the epoch. */
  readonly now: number;
}

export interface ThreadSummary {
  readonly thread: number;
  /** The thread's first message. Absent if it has been pruned. */
  readonly first?: TrackedMessageView;
  readonly targets: readonly ReplyTarget[];
  readonly activeRuns: readonly MessageRuns[];
}

export interface MessageDetails {
  readonly view: TrackedMessageView;
  /** The complete text, of which `view` may hold only a prefix. */
  readonly text: string;
  /** The format of the requested file, or else of the message's data or only readable file. */
  readonly data?: Pick<DataSource, "kind" | "file">;
}

export interface TrackedSearchResult extends Pick<SearchResult, "next" | "stopped_early"> {
  readonly messages: readonly TrackedMessageView[];
}

interface MessageQuery {
  readonly id: number;
  readonly file?: string;
}

export async function readMailboxSummary(
  mailbox: Mailbox,
  { openRequestLimit, countedChatLimit }: { openRequestLimit: number; countedChatLimit: number },
): Promise<MailboxSummary> {
  const [chats, { unread }, openRequestCount, urgentMessage] = await Promise.all([
    readRoster(mailbox),
    mailbox.store.read((reader) => getCounters(reader, HUMAN)),
    countOpenRequests(mailbox, openRequestLimit),
    findLatestUrgentMessage(mailbox),
  ]);
  const countedChats = await addChatCounts(mailbox, chats.slice(0, countedChatLimit));
  return { chats, countedChats, unreadCount: unread, openRequestCount, urgentMessage, now: mailbox.now() };
}

/** Returns the chats with these `ids` in the same order, and skips an id that has no chat. */
export async function readCountedChats(mailbox: Mailbox, ids: readonly ChatId[]): Promise<CountedChat[]> {
  const chats = await mailbox.store.read((reader) => Promise.all(ids.map((id) => getChat(reader, id))));
  return await addChatCounts(
    mailbox,
    await buildRosterChats(mailbox, chats.filter((chat) => chat !== undefined)),
  );
}

/** Summarizes the thread of message `id`. The reply targets include `id`, and `target` if it is in that thread. */
export async function readThreadSummary(
  mailbox: Mailbox,
  context: CallContext,
  { id, target = id }: { id: number; target?: number },
): Promise<ThreadSummary> {
  const { thread } = await mailbox.store.read((reader) => requireMessage(reader, context, id));
  const [[first], targets, activeRuns] = await Promise.all([
    readListedMessages(mailbox, [thread]),
    listReplyTargets(mailbox, thread, [id, target]),
    listThreadRuns(mailbox, context, thread),
  ]);
  return { thread, first, targets, activeRuns };
}

/** Returns the changes that the messages `ids` of one thread report. */
export function readChangeViews(mailbox: Mailbox, ids: readonly number[]): Promise<ChangeView[]> {
  return mailbox.store.read(async (reader) => buildChangeViews(reader, await getMessages(reader, ids)));
}

export async function readMessageDetails(
  mailbox: Mailbox,
  context: CallContext,
  { id, file }: MessageQuery,
): Promise<MessageDetails> {
  const message = await mailbox.store.read((reader) => requireMessage(reader, context, id));
  const [[view], text] = await Promise.all([
    readListedMessages(mailbox, [id], MAX_RECIPIENTS),
    loadText(mailbox, message),
  ]);
  const storedFile = file ? requireFileByName(message.files ?? [], file) : findDataFile(message);
  const source = storedFile ? createFileSource(mailbox, storedFile) : createDataSource(mailbox, message);
  return { view, text, data: source && { kind: source.kind, file: source.file } };
}

/** Returns all of `file`, or else of the message's data, after applying `query`. */
export async function readMessageData(
  mailbox: Mailbox,
  context: CallContext,
  { id, file, query }: MessageQuery & { query?: string },
): Promise<DataPage> {
  const { source } = await findMessagePart(mailbox, context, { id, file, requestedPart: "data" });
  return await readEntireSource(source, { query });
}

/** Returns one page of `file`, or else of the message's data, for a viewer. */
export async function readMessageView<Selector extends ViewSelector>(
  mailbox: Mailbox,
  context: CallContext,
  { id, file }: MessageQuery,
  selector: Selector,
): Promise<ViewResults[Selector["view"]]> {
  const { source } = await findMessagePart(mailbox, context, { id, file, requestedPart: "data" });
  return await (await loadDataReader()).readSourceView(source, selector);
}

/** Returns a file's exact bytes as `exact`. Returns a message's data, or the result of `query`, as `page`. */
export async function readDownload(
  mailbox: Mailbox,
  context: CallContext,
  { id, file: fileName, query }: MessageQuery & { query?: string },
): Promise<{ page: DataPage } | { exact: EncodedFile }> {
  const { source, file } = await findMessagePart(mailbox, context, { id, file: fileName, requestedPart: "data" });
  return file && !query
    ? { exact: encodeFile({ name: file.name, bytes: await source.load() }) }
    : { page: await readEntireSource(source, { query }) };
}

/** Searches like `searchMessages`, and returns each match with its read receipts and its complete text. */
export async function searchTrackedMessages(
  mailbox: Mailbox,
  context: CallContext,
  query: SearchQuery,
): Promise<TrackedSearchResult> {
  const { messages: matches, next, stopped_early } = await searchMessages(mailbox, context, query);
  const views = await readListedMessages(mailbox, matches.map(({ id }) => id));
  const messages = await Promise.all(views.map(async (view) => {
    if (!view.text_chars) return view;
    const { source } = await findMessagePart(mailbox, context, { id: view.id, requestedPart: "text" });
    return { ...view, text: (await readEntireSource(source, {})).text };
  }));
  return { messages, next, stopped_early };
}
