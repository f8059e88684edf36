/** Tells the user of a problem with a request whose requester is not running, and so cannot act on it. */
import { scanPages } from "../../../kv/pagination.ts";
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE, OVERVIEW_HISTORY_DAYS } from "../../../limits.ts";
import type { Delivery } from "../../model/counters.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { Message, RequestMessage } from "../../model/message.ts";
import { getAssigneesNeedingInput, hasFailure, isOpenRequest } from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { isStopped, type Liveness } from "../../model/worker_liveness.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { deliverMessage } from "../../storage/deliveries.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { listRequesters, type RequesterEntry, untrackRequester } from "../../storage/requesters.ts";
import { getRequest } from "../../storage/requests.ts";
import { getNamespaceUserId } from "../identity/users.ts";
import { assessRequest, loadChatLiveness } from "../liveness/request_snapshots.ts";
import { observeStoppedMs, superviseRequests, type SupervisionResult } from "./supervision.ts";

/**
 * The interval between passes, since no topic announces a new requester or a process's death. A database without
 * process locks meters its reads.
 */
const PASS_INTERVAL_MS = { file: 10_000, hosted: 120_000 } as const;
/** The maximum number of further requests that one system message lists. */
const MAX_LISTED_REQUESTS = 20;

const PROBLEM_PHRASES: Readonly<Record<string, string>> = {
  failed: "has failed",
  rejected: "was rejected",
  needs_input: "needs input",
  stalled: "has stalled",
  unattended: "has no chat that starts on it",
  held: "needs a request that ended without being done",
};

interface Problem {
  readonly request: RequestMessage;
  /** The reply or system message that reported the problem to the requester. */
  readonly report: Message;
}

/**
 * Supervises the requests of each chat of `userId` that has been stopped for `graceMs`, and escalates their problems.
 */
export async function superviseOrphanedRequests(
  mailbox: Mailbox,
  userId: ChatId,
  graceMs: number,
): Promise<SupervisionResult> {
  const requesters = await mailbox.store.read(async (reader) => {
    const all = await listRequesters(reader);
    const userIds = await Promise.all(all.map(({ chatId }) => getNamespaceUserId(reader, getChatName(chatId))));
    const entries = all.filter((_, index) => userIds[index] === userId);
    const liveness = await loadChatLiveness(reader, mailbox, entries.map(({ chatId }) => chatId));
    return entries.map((entry, index) => ({ entry, liveness: liveness[index] }));
  });
  const passes = await Promise.all(
    requesters.map(({ entry, liveness }) => superviseRequester(mailbox, entry, liveness, graceMs)),
  );
  const intervalMs = PASS_INTERVAL_MS[mailbox.store.liveness ? "file" : "hosted"];
  return {
    hasReported: passes.some(({ hasReported }) => hasReported),
    topics: passes.flatMap(({ topics }) => topics),
    retryAfterMs: passes.reduce<number>((ms, { retryAfterMs = Infinity }) => Math.min(ms, retryAfterMs), intervalMs),
  };
}

/**
 * Escalates the problems of the requester of `requestId` at once, if it is stopped. Returns the id of the system
 * message, if one was posted.
 */
export async function escalateIfOrphaned(mailbox: Mailbox, requestId: number): Promise<number | undefined> {
  const requester = await mailbox.store.read(async (reader) => {
    const request = await getRequest(reader, requestId);
    return request && !isUserId(request.from)
      ? (await loadChatLiveness(reader, mailbox, [request.from]))[0]
      : undefined;
  });
  return requester && isStopped(requester) ? await escalateProblems(mailbox, requester.chatId) : undefined;
}

async function superviseRequester(
  mailbox: Mailbox,
  entry: RequesterEntry,
  liveness: Liveness,
  graceMs: number,
): Promise<SupervisionResult> {
  const [{ store }, { chatId }] = [mailbox, entry];
  const graceLeftMs = graceMs - observeStoppedMs(mailbox, liveness);
  if (graceLeftMs > 0) return { hasReported: false, topics: [], retryAfterMs: graceLeftMs };
  const pass = await superviseRequests(mailbox, chatId, graceMs);
  const messageId = await escalateProblems(mailbox, chatId);
  if (pass.isSettled) await store.transact((tx) => untrackRequester(tx, entry));
  return { ...pass, hasReported: messageId !== undefined, topics: [...pass.topics, topics.chat(chatId)] };
}

/** Posts one system message for all problems that were reported to `requester` since the last call. */
async function escalateProblems(mailbox: Mailbox, requester: ChatId): Promise<number | undefined> {
  const { store } = mailbox;
  const { newest, lastEscalatedId = 0 } = await store.read((reader) => getCounters(reader, requester));
  if (newest <= lastEscalatedId) return undefined;
  const problems = await listProblems(mailbox, requester, { after: lastEscalatedId, before: newest + 1 });
  return await store.transact(async (tx) => {
    // Several processes can run this pass at once. The first to commit escalates.
    if (((await getCounters(tx, requester)).lastEscalatedId ?? 0) !== lastEscalatedId) return undefined;
    await updateCounters(tx, requester, (counters) => counters.lastEscalatedId = newest);
    if (problems.length === 0) return undefined;
    const [{ request, report: { from, status } }] = problems;
    const [id, userId] = [tx.allocateId(), await getNamespaceUserId(tx, getChatName(requester))];
    const reference = { thread: request.thread, replyTo: request.id, answers: request.id };
    const envelope = { id, from, to: [userId], at: mailbox.now(), status, ...reference };
    await insertMessage(tx, { ...envelope, notice: true }, { text: formatProblems(problems) });
    await deliverMessage(tx, userId, id, { urgent: true });
    return id;
  });
}

/**
 * Returns one problem for each request that still has one. A report that the requester has read counts only if it left
 * the request open, because a worker or a dependent then still waits.
 */
async function listProblems(
  mailbox: Mailbox,
  requester: ChatId,
  range: { readonly after: number; readonly before: number },
): Promise<Problem[]> {
  const { store } = mailbox;
  const findProblems = (ids: readonly number[]): Promise<Problem[]> =>
    store.read(async (reader) => {
      const reports = await getMessages(reader, ids);
      return (await Promise.all(reports.map((report) => findProblem(reader, mailbox, requester, report))))
        .filter((problem) => problem !== undefined);
    });
  const readIds = await store.read((reader) =>
    listIds(reader, keys.read(requester), { ...range, limit: MAX_PAGE_SIZE, reverse: true })
  );
  const problems = (await findProblems(readIds)).filter(({ request }) => isOpenRequest(request));
  for await (const page of scanPages<Delivery>(store, keys.unread(requester), range)) {
    problems.push(...await findProblems(page.filter(({ value }) => value.urgent).map(({ id }) => Number(id))));
  }
  problems.sort((a, b) => a.report.id - b.report.id);
  return [...new Map(problems.map((problem) => [problem.request.id, problem])).values()];
}

async function findProblem(
  reader: StoreReader,
  mailbox: Mailbox,
  requester: ChatId,
  report: Message,
): Promise<Problem | undefined> {
  const { status = "", at, to, answers } = report;
  const isRecent = mailbox.now() - at < OVERVIEW_HISTORY_DAYS * 24 * 60 * 60_000;
  // A report that is also addressed to a user causes its own notification.
  if (!Object.hasOwn(PROBLEM_PHRASES, status) || !isRecent || to.some(isUserId)) return undefined;
  const request = await getRequest(reader, answers);
  if (request?.from !== requester) return undefined;
  return await isUnresolved(reader, mailbox, { request, report }) ? { request, report } : undefined;
}

async function isUnresolved(reader: StoreReader, mailbox: Mailbox, { request, report }: Problem): Promise<boolean> {
  const { status, from, notice } = report;
  if (status === "failed" || status === "rejected") return hasFailure(request);
  if (status === "needs_input") return getAssigneesNeedingInput(request).includes(from);
  if (!notice || !isOpenRequest(request)) return false;
  const { health } = await assessRequest(reader, mailbox, request);
  return status === "unattended" ? health.candidates !== undefined : health.status !== "ok";
}

/** Contains only fixed sentences and ids, like every system message. */
function formatProblems([{ request, report }, ...others]: readonly Problem[]): string {
  const otherIds = others.slice(0, MAX_LISTED_REQUESTS).map(({ request }) => `#${request.id}`).join(", ");
  const unlistedCount = others.length - MAX_LISTED_REQUESTS;
  return [
    `Request #${request.id} ${PROBLEM_PHRASES[report.status!]}, and its sender is not running.`,
    `See #${report.id}.`,
    otherIds &&
    `Its other requests with a problem: ${otherIds}${unlistedCount > 0 ? ` and ${unlistedCount} more` : ""}.`,
  ].filter(Boolean).join("\n");
}
