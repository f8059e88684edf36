/** Reads the whole mailbox for its owner. Marks nothing read and performs no access checks. */
import type { KeyRange, StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { ChatId } from "../../model/ids.ts";
import { HUMAN } from "../../model/users.ts";
import { getCounters } from "../../storage/counters.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listChatMessageIds, listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { createUserFormatter } from "../../views/address_formatter.ts";
import type { MessageView } from "../../views/message_view.ts";
import { buildTrackedMessageViews, LISTED_NAMES, type TrackedMessageView } from "../../views/tracked_message_view.ts";

/** The maximum number of pages that one slice scans for a project's mail. */
const MAX_SCANNED_PAGES = 10;

export interface SliceOptions {
  readonly limit: number;
  readonly before?: number;
  /** Extends the slice beyond `limit` to include this message id, up to `MAX_PAGE_SIZE` messages. */
  readonly keep?: number;
  /** Restricts the slice to this project's mail. */
  readonly project?: string;
}

export type MessageSelection =
  | { readonly of: "everyone" }
  | { readonly of: "inbox" | "chat" | "owed"; readonly name: ChatId }
  | { readonly of: "replies"; readonly thread: number };

export interface MessageSlice {
  /** Newest first. */
  readonly messages: TrackedMessageView[];
  /** The `before` cursor for the next slice, if there are older messages. */
  readonly older?: number;
}

function listSelectionIds(reader: StoreReader, selection: MessageSelection, range: KeyRange): Promise<number[]> {
  switch (selection.of) {
    case "everyone":
      return listIds(reader, keys.messages, range);
    case "inbox":
      return listChatMessageIds(reader, selection.name, ["unread", "read"], range);
    case "chat":
      return listChatMessageIds(reader, selection.name, ["unread", "read", "sent"], range);
    case "owed":
      return listChatMessageIds(reader, selection.name, ["owed"], range);
    case "replies":
      return listIds(reader, keys.thread(selection.thread), range);
  }
}

interface IdScan {
  readonly ids: number[];
  /** The cursor at which the scan ended, if it reached `MAX_SCANNED_PAGES`. */
  readonly resumeBefore?: number;
}

/** Returns the newest `count` ids of `selection` that are below `before` and belong to `project`. */
async function scanSelection(
  reader: StoreReader,
  selection: MessageSelection,
  project: string | undefined,
  before: number | undefined,
  count: number,
): Promise<IdScan> {
  const listPage = (limit: number): Promise<number[]> =>
    listSelectionIds(reader, selection, { before, limit, reverse: true });
  if (project === undefined) return { ids: await listPage(count) };
  const [ids, formatter] = [[] as number[], createUserFormatter(reader)];
  for (let pageCount = 0; pageCount < MAX_SCANNED_PAGES; pageCount++) {
    const page = await listPage(MAX_PAGE_SIZE);
    ids.push(...(await formatter.filterByProject(await getMessages(reader, page), project)).map(({ id }) => id));
    if (ids.length >= count || page.length < MAX_PAGE_SIZE) return { ids: ids.slice(0, count) };
    before = page.at(-1);
  }
  return { ids, resumeBefore: before };
}

/** Returns the newest messages of `selection` whose ids are below `before`. */
export function readSlice(
  mailbox: Mailbox,
  selection: MessageSelection,
  { limit, before, keep, project }: SliceOptions,
): Promise<MessageSlice> {
  return mailbox.store.read(async (reader) => {
    const listNewestIds = (count: number): Promise<IdScan> => scanSelection(reader, selection, project, before, count);
    let { ids, resumeBefore } = await listNewestIds(limit + 1);
    if (keep !== undefined && ids[limit] >= keep) {
      ({ ids, resumeBefore } = await listNewestIds(MAX_PAGE_SIZE + 1));
      limit = Math.min(MAX_PAGE_SIZE, ids.filter((id) => id >= keep).length);
    }
    const messages = await buildListedMessages(reader, mailbox, ids.slice(0, limit), LISTED_NAMES);
    return { messages, older: ids.length > limit ? ids[limit - 1] : resumeBefore };
  });
}

/** Returns the views of the `ids` that exist, each listing at most `nameLimit` recipients. */
export function readListedMessages(
  mailbox: Mailbox,
  ids: readonly number[],
  nameLimit = LISTED_NAMES,
): Promise<TrackedMessageView[]> {
  return mailbox.store.read((reader) => buildListedMessages(reader, mailbox, ids, nameLimit));
}

async function buildListedMessages(
  reader: StoreReader,
  mailbox: Mailbox,
  ids: readonly number[],
  nameLimit: number,
): Promise<TrackedMessageView[]> {
  return await buildTrackedMessageViews(
    reader,
    mailbox,
    createUserFormatter(reader),
    await getMessages(reader, ids),
    nameLimit,
  );
}

/** Returns the `before` cursor of the next newer slice of a thread's replies, or `undefined` if there is none. */
export async function findNextReplyCursor(
  { store }: Mailbox,
  thread: number,
  limit: number,
  before: number,
): Promise<number | undefined> {
  const laterReplies = await store.read((reader) => reader.list(keys.thread(thread), { after: before - 1, limit }));
  return laterReplies.length > 0 ? Number(laterReplies[laterReplies.length - 1].id) + 1 : undefined;
}

/** Counts the open requests, up to `limit`. */
export async function countOpenRequests({ store }: Mailbox, limit: number): Promise<number> {
  return (await store.read((reader) => reader.list(keys.openRequests, { limit }))).length;
}

/** Returns the user's latest urgent message, if it is unread. */
export function findLatestUrgentMessage(mailbox: Mailbox): Promise<MessageView | undefined> {
  return mailbox.store.read(async (reader) => {
    const { urgent, lastUrgent } = await getCounters(reader, HUMAN);
    if (urgent === 0 || !await reader.get([...keys.unread(HUMAN), lastUrgent])) return undefined;
    return (await buildListedMessages(reader, mailbox, [lastUrgent], 0)).at(0);
  });
}
