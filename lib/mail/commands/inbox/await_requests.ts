/** Waits for several requests until all are closed or an urgent message interrupts the wait (see `endsWait`). */
import { scanPages } from "../../../kv/pagination.ts";
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_AWAITED_REQUESTS, MAX_PAGE_SIZE, MAX_RESULT_BODY_CHARS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { canReadMessage } from "../../model/access.ts";
import { type Call, type CallContext, isCommandSession } from "../../model/call_context.ts";
import type { AwaitedRequests, Delivery } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest, type Message, type RequestMessage } from "../../model/message.ts";
import { hasQueue, isClosingStatus, isOpenRequest, isPendingState } from "../../model/request_state.ts";
import { canWakeCaller } from "../../model/wake_budget.ts";
import { advanceNotifiedId } from "../../model/wake_policy.ts";
import { requireMessage } from "../../services/message_access.ts";
import { findReplayedIds, getReadRecords, type MarkRead, runReadTransaction } from "../../services/read_transaction.ts";
import { hasOpenAwaitedRequest } from "../../services/requests/awaited_requests.ts";
import { type AwaitedPartition, partitionAwaitedRequests } from "../../services/requests/blocked_requests.ts";
import { waitWithSupervision } from "../../services/requests/supervision.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { findClosingReply } from "../../storage/request_replies.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildAssignmentViews } from "../../views/assignment_view.ts";
import { paginateViews } from "../../views/message_page.ts";
import { readRequestProgress, type RequestProgress, truncateProgressList } from "../../views/request_view.ts";
import type { InboxResult } from "./read_inbox.ts";

export interface AwaitOptions {
  /** `all` selects every open request of the chat, and every request of the chat that has an unread reply. */
  readonly for: readonly number[] | "all";
  readonly wait?: number;
  /** Set if the caller discards a timed-out result and waits again. A timeout then marks nothing read. */
  readonly interim?: boolean;
  readonly chat?: string;
}

/** The accumulated result of scanning the unread mail. */
interface ScanState {
  after: number;
  /**
   * The ids of replies to the requests and, in `interruptIds`, of mail that ends the wait. Each list holds at most one
   * page plus one id, which indicates overflow.
   */
  readonly replies: number[];
  readonly interruptIds: number[];
  readonly requests: Set<number>;
}

export async function awaitRequests(mailbox: Mailbox, call: Call, options: AwaitOptions): Promise<InboxResult> {
  const { context } = call;
  const { store } = mailbox;
  const { chat, wait } = options;
  const transactAsChat = <T>(work: (tx: Transaction, actorId: ChatId, markRead: MarkRead) => Promise<T>): Promise<T> =>
    runReadTransaction(mailbox, call, chat, work);

  const { actorId, lastId, repeated: replayedIds } = await transactAsChat(async (tx, actorId) => (
    { actorId, lastId: tx.lastId, repeated: findReplayedIds(await getReadRecords(tx, actorId), call) }
  ));
  const ids = await store.read((reader) => resolveAwaitedIds(reader, context, actorId, options.for));
  const scan: ScanState = {
    after: 0,
    replies: [],
    interruptIds: [],
    requests: new Set(ids.slice(0, MAX_AWAITED_REQUESTS)),
  };
  async function partitionRequests(): Promise<AwaitedPartition> {
    const partition = await store.read((reader) =>
      partitionAwaitedRequests(reader, mailbox, actorId, ids.slice(0, MAX_AWAITED_REQUESTS))
    );
    for (const id of partition.blockedIds) scan.requests.add(id);
    return partition;
  }
  const { pendingIds, blockedIds } = await partitionRequests();
  const awaited = ids.length > MAX_AWAITED_REQUESTS ? { before: lastId + 1, except: blockedIds } : { ids: pendingIds };

  let defersWakes = Boolean(wait) && !isCommandSession(context);
  const isFinished = replayedIds !== undefined || await waitWithSupervision(mailbox, call, wait, async () => {
    const hasOpenRequest = await transactAsChat((tx) => registerWait(tx, actorId, awaited, defersWakes));
    defersWakes = false;
    // Scan after `registerWait`, so that the reply that closed the last request is found.
    const hasSystemMessage = await scanUnreadMail(mailbox, context, actorId, options.for, scan);
    // A system message may concern a dependency of the awaited requests.
    const hasNewBlockedRequest = hasSystemMessage &&
      (await partitionRequests()).blockedIds.some((id) => !blockedIds.includes(id));
    if (!hasOpenRequest || hasNewBlockedRequest || scan.interruptIds.length > 0) return { value: true };
    return { value: false, topics: [topics.chat(actorId)], requester: actorId };
  });

  const timedOut = !isFinished && Boolean(wait);
  const answered = await store.read((reader) => getMessages(reader, replayedIds ?? []));
  const listedIds = [
    ...scan.requests,
    ...answered.filter(({ to }) => to.includes(actorId)).flatMap(({ answers }) => answers ?? []),
  ];
  const requests = await store.read((reader) =>
    readRequestProgress(reader, mailbox, new AddressFormatter(reader, context, actorId), [...new Set(listedIds)])
  );
  const reportedScan = timedOut && options.interim ? { ...scan, replies: [], interruptIds: [] } : scan;
  const inbox = await transactAsChat((tx, actorId, markRead) =>
    buildAwaitResult(tx, call, actorId, options, truncateProgressList(requests), reportedScan, markRead)
  );
  if (!timedOut) return inbox;
  const counters = await store.read((reader) => getCounters(reader, actorId));
  return { ...inbox, timed_out: true, wakes: canWakeCaller(context, counters, mailbox.now()) };
}

async function resolveAwaitedIds(
  reader: StoreReader,
  context: CallContext,
  actorId: ChatId,
  selection: AwaitOptions["for"],
): Promise<number[]> {
  if (selection === "all") return await listIds(reader, keys.awaited(actorId), { limit: MAX_AWAITED_REQUESTS + 1 });
  const ids = [...new Set(selection)];
  if (ids.length > MAX_AWAITED_REQUESTS) {
    throw new AppError("too_large", `"for" takes at most ${MAX_AWAITED_REQUESTS} ids, or "all".`);
  }
  for (const { id, from, request } of await Promise.all(ids.map((id) => requireMessage(reader, context, id)))) {
    if (from !== actorId || !request) {
      throw new AppError("bad_arguments", `#${id} is not one of your requests. Check "for".`);
    }
  }
  return ids;
}

/**
 * Returns whether any of the `awaited` requests is open. With `defersWakes`, also stores `awaited` so that replies that
 * do not end the wait cause no wake.
 */
async function registerWait(
  tx: Transaction,
  actorId: ChatId,
  awaited: AwaitedRequests,
  defersWakes: boolean,
): Promise<boolean> {
  const hasOpenRequest = await hasOpenAwaitedRequest(tx, actorId, awaited);
  if (hasOpenRequest && defersWakes) {
    await updateCounters(tx, actorId, (counters) => counters.awaitedRequests = awaited);
    // Notifies the chat's session watcher, which must now also supervise these requests.
    tx.publishTopic(topics.chat(actorId));
  }
  return hasOpenRequest;
}

/**
 * Scans the unread mail that arrived since the last scan into `scan`, and returns whether it includes a system message.
 * Runs outside a transaction, because the volume is unbounded.
 */
async function scanUnreadMail(
  mailbox: Mailbox,
  context: CallContext,
  actorId: ChatId,
  selection: AwaitOptions["for"],
  scan: ScanState,
): Promise<boolean> {
  const { store } = mailbox;
  let hasSystemMessage = false;
  for await (const page of scanPages<Delivery>(store, keys.unread(actorId), { after: scan.after })) {
    const urgent = new Set(page.filter(({ value }) => value.urgent).map(({ id }) => id));
    const messages = await store.read((reader) => getMessages(reader, page.map(({ id }) => id)));
    const answered = new Set(messages.flatMap(({ answers }) => answers ?? []));
    const requests = (await store.read((reader) => getMessages(reader, [...answered]))).filter(isRequest)
      .filter(({ id, from }) => selection === "all" ? from === actorId : selection.includes(id));
    for (const message of messages) {
      const { id, status, answers } = message;
      const request = requests.find(({ id }) => id === answers);
      const isReply = request && (status !== "working" || urgent.has(id));
      const targetIds = urgent.has(id) && endsWait(context, message, request)
        ? scan.interruptIds
        : isReply && scan.replies;
      if (!targetIds || targetIds.length > MAX_PAGE_SIZE) continue;
      targetIds.push(id);
      if (request) scan.requests.add(request.id);
    }
    scan.after = Number(page[page.length - 1].id);
    hasSystemMessage ||= messages.some(({ notice }) => notice);
  }
  return hasSystemMessage;
}

/** Whether an urgent message ends the wait early. `request` is the awaited request that it replies to, if any. */
function endsWait(context: CallContext, { status }: Message, request: RequestMessage | undefined): boolean {
  if (!isCommandSession(context)) return request ? status !== "done" : !isClosingStatus(status);
  // A script cannot answer a question, so only a request's outcome ends its wait.
  if (!request || !status || status === "done") return false;
  return status !== "rejected" || !(hasQueue(request) && isOpenRequest(request));
}

async function buildAwaitResult(
  tx: Transaction,
  call: Call,
  actorId: ChatId,
  options: AwaitOptions,
  requests: RequestProgress[],
  { interruptIds, replies }: ScanState,
  markRead: MarkRead,
): Promise<InboxResult> {
  const formatter = new AddressFormatter(tx, call.context, actorId);
  const replayedIds = findReplayedIds(await getReadRecords(tx, actorId), call);
  const deliveries = await getDeliveries(tx, keys.unread(actorId), [...interruptIds, ...replies]);
  const areAllClosed = options.for !== "all" && requests.every(({ state }) => !isPendingState(state));
  // Awaiting requests that are all closed returns their closing replies again.
  const candidates = areAllClosed && !replayedIds && deliveries.length === 0
    ? await listClosingReplies(tx, actorId, requests)
    : await getMessages(tx, replayedIds ?? deliveries.map(({ id }) => id));
  const availableChars = MAX_RESULT_BODY_CHARS - JSON.stringify(requests).length;
  const { messages } = paginateViews(
    await buildAssignmentViews(tx, (message) => canReadMessage(call.context, message), formatter, candidates),
    MAX_PAGE_SIZE,
    availableChars,
  );
  const readDeliveries = deliveries.slice(0, messages.length);
  if (readDeliveries.length > 0) await markRead(readDeliveries);
  const isDiscarded = options.interim && messages.length === 0;
  const { unread, owed, awaited } = isDiscarded
    ? await getCounters(tx, actorId)
    : await updateCounters(tx, actorId, advanceNotifiedId);
  messages.sort((a, b) => a.id - b.id);
  const more = readDeliveries.length < deliveries.length;
  return {
    chat: await formatter.formatOwnName(actorId),
    view: "for",
    requests,
    messages,
    more,
    unread,
    owed,
    awaited: awaited || undefined,
    marked: true,
  };
}

async function listClosingReplies(
  reader: StoreReader,
  actorId: ChatId,
  requests: readonly RequestProgress[],
): Promise<Message[]> {
  const stored = (await getMessages(reader, requests.map(({ id }) => id))).filter(isRequest);
  const replies = await Promise.all(stored.map((request) => findClosingReply(reader, request)));
  return replies.filter((reply): reply is Message => reply?.to.includes(actorId) === true);
}
