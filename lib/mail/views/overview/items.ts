/** Lists the overview's items: open requests, recently closed requests and the mail that waits for the user. */
import { paginateList } from "../../../kv/pagination.ts";
import type { StoreKey, StoreReader } from "../../../kv/types.ts";
import { MAX_OVERVIEW_COMPLETIONS, OVERVIEW_HISTORY_DAYS } from "../../../limits.ts";
import type { Run } from "../../model/agent.ts";
import type { ChatId } from "../../model/ids.ts";
import { type Envelope, isRequest } from "../../model/message.ts";
import { groupMail, type MailGroup } from "../../model/questions.ts";
import type { RequestSnapshot } from "../../model/request_health.ts";
import { getClosedRequestStage, getOpenRequestStage, type Stage } from "../../model/request_stage.ts";
import { isOpenRequest, type RequestSummary } from "../../model/request_state.ts";
import { isStopped } from "../../model/worker_liveness.ts";
import { assessRequests } from "../../services/liveness/request_snapshots.ts";
import type { CompletionEntry } from "../../storage/completions.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { listOpenRequests } from "../../storage/requests.ts";
import { listUserMail } from "./user_mail.ts";

/** A request, a message that an agent is processing, or mail that waits for the user. */
export interface OverviewItem {
  readonly id: number;
  readonly stage: Stage;
  /** The sort key: the id of the message, or of the reply that closed it. */
  readonly order: number;
  readonly isOpen?: boolean;
  /** The message that the user can answer in this item's row. */
  readonly mail?: MailGroup;
}

export type Participants = Pick<Envelope, "id" | "from" | "to" | "groups">;
/** Returns the `items` that the viewer may read and that match the query. */
export type ItemFilter = <T>(items: readonly T[], getParticipants: (item: T) => Participants) => Promise<T[]>;

export interface OverviewItems {
  /** Newest first. */
  readonly all: OverviewItem[];
  /** The stages whose item lists were truncated. */
  readonly incomplete: Stage[];
}

/** Maximum number of completion index pages that a filtered overview scans for matching requests. */
const MAX_SCANNED_PAGES = 5;

export async function listOverviewItems(
  reader: StoreReader,
  mailbox: Mailbox,
  { userId, runs }: { userId: ChatId | undefined; runs: readonly Run[] },
  filterItems: ItemFilter,
): Promise<OverviewItems> {
  const since = mailbox.now() - OVERVIEW_HISTORY_DAYS * 24 * 60 * 60_000;
  const requests = await filterItems(await listOpenRequests(reader), (request) => request);
  const [requestItems, runItems, userMail, failures, completions] = await Promise.all([
    listOpenRequestItems(reader, mailbox, userId, requests),
    listRunItems(reader, runs, filterItems),
    userId ? listUserMail(reader, userId, requests) : { messages: [], isTruncated: false },
    listCompletedItems(reader, keys.failures, since, filterItems),
    listCompletedItems(reader, keys.completions, since, filterItems),
  ]);
  const open = addMailItems(requestItems, groupMail(await filterItems(userMail.messages, ({ message }) => message)));
  const oldestFirst = [...runItems, ...failures.items, ...completions.items].sort((a, b) => a.order - b.order);
  // Each assignee of a request has its own completion entry. Keep only the latest entry per request.
  const all = [...open, ...new Map(oldestFirst.map((item) => [item.id, item])).values()].sort((a, b) =>
    b.order - a.order
  );
  const truncatedStages = [
    userMail.isTruncated && "needs_you",
    failures.isTruncated && "failed",
    completions.isTruncated && "finished",
  ] as const;
  return { all, incomplete: truncatedStages.filter((stage) => stage !== false) };
}

interface PartialItems {
  readonly items: OverviewItem[];
  readonly isTruncated: boolean;
}

async function listOpenRequestItems(
  reader: StoreReader,
  mailbox: Mailbox,
  userId: ChatId | undefined,
  requests: readonly RequestSummary[],
): Promise<OverviewItem[]> {
  const assessed = await assessRequests(reader, mailbox, requests);
  const listRunningIds = ({ assignees }: RequestSnapshot): ChatId[] =>
    assignees.filter((assignee) => !isStopped(assignee)).map(({ chatId }) => chatId);
  // A chat reads in id order, so it has read every message before its oldest unread one.
  const oldestUnreadIds = new Map(
    await Promise.all(
      [...new Set(assessed.flatMap(({ snapshot }) => listRunningIds(snapshot)))].map(async (chatId) =>
        [chatId, (await listIds(reader, keys.unread(chatId), { limit: 1 })).at(0) ?? Infinity] as const
      ),
    ),
  );
  return assessed.map(({ request, snapshot, health }) => {
    const isRead = listRunningIds(snapshot).some((chatId) => request.id < oldestUnreadIds.get(chatId)!);
    return {
      id: request.id,
      stage: getOpenRequestStage(request, health, userId, isRead),
      order: request.id,
      isOpen: true,
    };
  });
}

/** Lists the `runs` that were started by a message other than a request, such as a follow-up. */
async function listRunItems(
  reader: StoreReader,
  runs: readonly Run[],
  filterItems: ItemFilter,
): Promise<OverviewItem[]> {
  const ids = runs.filter(({ request }) => request === undefined).map(({ message }) => message);
  const messages = await filterItems(await getMessages(reader, ids), (message) => message);
  return messages.map(({ id }) => ({ id, stage: "running", order: id }));
}

/**
 * Returns `requestItems` with an item for each of `groups`. The oldest question of an open request is shown in that
 * request's item.
 */
function addMailItems(requestItems: readonly OverviewItem[], groups: readonly MailGroup[]): OverviewItem[] {
  const items = new Map(requestItems.map((item) => [item.id, item]));
  for (const mail of groups) {
    const { id, request, status, answers = 0, stopped } = mail.message;
    const requestItem = items.get(request ? id : status === "needs_input" ? answers : 0);
    const item = requestItem && !requestItem.mail ? requestItem : { id, order: mail.additions.at(-1)?.id ?? id };
    const isOnlyStop = stopped && mail.additions.length === 0;
    items.set(item.id, { ...item, stage: isOnlyStop ? "finished" : "needs_you", mail });
  }
  return [...items.values()];
}

async function listCompletedItems(
  reader: StoreReader,
  index: StoreKey,
  since: number,
  filterItems: ItemFilter,
): Promise<PartialItems> {
  const items: OverviewItem[] = [];
  let pagesLeft = MAX_SCANNED_PAGES;
  const paging = { limit: MAX_OVERVIEW_COMPLETIONS, reverse: true };
  for await (const page of paginateList((range) => reader.list<CompletionEntry>(index, range), paging)) {
    const recent = page.filter(({ value }) => value.at >= since);
    if (recent.length === 0) break;
    if (items.length >= MAX_OVERVIEW_COMPLETIONS || pagesLeft-- === 0) return { items, isTruncated: true };
    const orders = new Map(recent.toReversed().map(({ id, value }) => [value.request, Number(id)]));
    const closed = (await getMessages(reader, [...orders.keys()])).filter(isRequest).filter((request) =>
      !isOpenRequest(request)
    );
    for (const request of await filterItems(closed, (request) => request)) {
      items.push({ id: request.id, stage: getClosedRequestStage(request), order: orders.get(request.id)! });
    }
  }
  return { items, isTruncated: false };
}
