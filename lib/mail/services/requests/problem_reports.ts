/**
 * Posts the system messages that notify a requester of stalled or unstarted requests. Each condition is rechecked under
 * the write lock.
 */
import { scanPages } from "../../../kv/pagination.ts";
import type { Transaction } from "../../../kv/types.ts";
import { MAX_STALL_REPORTS, START_TIMEOUT_MS } from "../../../limits.ts";
import { formatBlockedState } from "../../model/chat_activity.ts";
import { type AgentPause, formatPause } from "../../model/agent_pause.ts";
import type { ChatId } from "../../model/ids.ts";
import { isHeldRequest } from "../../model/request_state.ts";
import { isWatchReported } from "../../model/request_watch.ts";
import type { Liveness } from "../../model/worker_liveness.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import {
  getOpenRequests,
  getRequest,
  getWorkerEntries,
  saveWorkerEntries,
  type WorkerEntry,
} from "../../storage/requests.ts";
import { getWatch, listWatchedIds, markWatchReported, type WatchEntry } from "../../storage/watches.ts";
import { assessRequest, assessRequests } from "../liveness/request_snapshots.ts";
import { postSystemMessage } from "./system_messages.ts";

/** Maximum number of requests per watch that a system message lists. */
const MAX_LISTED_REQUESTS = 40;

/**
 * Whether a stall was reported for `worker.lastActiveAt`, or the worker's report count has reached `MAX_STALL_REPORTS`.
 */
export function isStallReported(entries: readonly WorkerEntry[], worker: Liveness): boolean {
  const { reportedFor, reports = 0 } = entries.find(({ chat }) => chat === worker.chatId) ?? {};
  return reportedFor === worker.lastActiveAt || reports >= MAX_STALL_REPORTS;
}

/** Posts a `stalled` message per request in `watch` and stopped worker, unless that stall is already reported. */
export async function reportStoppedWorkers(mailbox: Mailbox, requester: ChatId, watch: WatchEntry): Promise<void> {
  const { store } = mailbox;
  const startedAt = mailbox.now();
  for await (const page of scanPages(store, keys.watchedRequests(requester, watch.id))) {
    await Promise.all(
      page.flatMap(({ id }) =>
        watch.workers!.map((worker) => store.transact((tx) => reportStall(tx, mailbox, Number(id), worker)))
      ),
    );
  }
  await store.transact((tx) => markWatchReported(tx, requester, watch.id, startedAt));
}

async function reportStall(tx: Transaction, mailbox: Mailbox, id: number, chatId: ChatId): Promise<void> {
  const request = await getRequest(tx, id);
  if (!request) return;
  const [{ health }, entries] = await Promise.all([assessRequest(tx, mailbox, request), getWorkerEntries(tx, request)]);
  const worker = health.stoppedWorkers.find((worker) => worker.chatId === chatId);
  if (!worker || isStallReported(entries, worker)) return;
  const markReported = (entry: WorkerEntry): WorkerEntry => ({
    ...entry,
    reportedFor: worker.lastActiveAt,
    reports: (entry.reports ?? 0) + 1,
  });
  saveWorkerEntries(tx, request, entries.map((entry) => entry.chat === chatId ? markReported(entry) : entry));
  const workerState = worker.apiError ? `is ${formatBlockedState(worker.apiError)}` : "has stopped running";
  const cause = worker.kind === "run"
    ? `This agent's run was killed, and #${id} may be half done.`
    : `The worker on #${id} ${workerState}. The work may be half done, so it stays that worker's.`;
  const nextStep = worker.kind === "run" || request.groups
    ? "To offer it again, reply with status open."
    : "Status open offers it to the same chat again. For another, reply with status cancelled and send a new request.";
  await postSystemMessage(tx, mailbox, request, {
    from: chatId,
    status: "stalled",
    text: `${cause} ${nextStep}`,
    urgent: true,
  });
}

interface UnstartedWatch {
  readonly problem: "no_live_worker" | "blocked" | "start_timeout" | "paused" | "abandoned_dependency";
  readonly pause?: AgentPause;
  readonly ids: readonly number[];
  readonly unlistedCount: number;
}

/** Posts one system message for the requests in the watches `watchIds` that have a `startProblem`. */
export function reportUnstarted(mailbox: Mailbox, requester: ChatId, watchIds: readonly string[]): Promise<void> {
  return mailbox.store.transact(async (tx) => {
    const watches = (await Promise.all(watchIds.map((id) => takeUnstartedWatch(tx, mailbox, requester, id)))).flat();
    const ids = watches.flatMap(({ ids }) => ids);
    const firstRequest = ids.length > 0 && await getMessage(tx, Math.min(...ids));
    if (!firstRequest) return;
    const lists = Object.groupBy(watches, ({ problem }) => problem);
    const status = lists.paused?.length === watches.length ? "paused" : "unattended";
    const nextStep = status === "paused" ? "The work resumes by itself then" : "The work waits for one";
    const text = [
      ...(lists.paused ?? []).map((watch) =>
        `The first agent that can start on ${formatRequestList([watch])} is ${
          formatPause(watch.pause!, mailbox.now())
        }.`
      ),
      lists.no_live_worker && `No chat that could start on ${formatRequestList(lists.no_live_worker)} is running.`,
      lists.blocked &&
      `Every running chat that could start on ${formatRequestList(lists.blocked)} is blocked by an API error, ` +
        "such as a usage limit.",
      lists.abandoned_dependency &&
      `No chat that could do the other chat's request that holds ${
        formatRequestList(lists.abandoned_dependency)
      } is running.`,
      lists.start_timeout &&
      `The chats that could start on ${formatRequestList(lists.start_timeout)} have been silent for ` +
        `${START_TIMEOUT_MS / 60_000} minutes, and may need a prompt from the user.`,
      `${nextStep}, unless you reply${ids.length > 1 ? " to each" : ""} with status cancelled.`,
    ].filter(Boolean).join(" ");
    await postSystemMessage(tx, mailbox, firstRequest, { from: requester, status, text, urgent: true });
  });
}

/**
 * Marks watch `watchId` as reported and returns its affected requests. Returns an empty list if no request has a
 * `startProblem` or the watch is already reported.
 */
async function takeUnstartedWatch(
  tx: Transaction,
  mailbox: Mailbox,
  requester: ChatId,
  watchId: string,
): Promise<UnstartedWatch[]> {
  const [watch, ...ends] = await Promise.all([
    getWatch(tx, requester, watchId),
    ...[false, true].map((reverse) =>
      listWatchedIds(tx, requester, watchId, { limit: MAX_LISTED_REQUESTS / 2, reverse })
    ),
  ]);
  const requests = await getOpenRequests(tx, [...new Set(ends.flat())]);
  const assessed = await assessRequests(tx, mailbox, requests, { detectsStartTimeout: true });
  const affected = assessed.filter(({ health }) => health.startProblem);
  const [{ request, health } = {}] = affected;
  if (!watch || !request || !health?.startProblem || isWatchReported(watch, health.candidates ?? [])) return [];
  await markWatchReported(tx, requester, watchId, mailbox.now());
  const isBlocked = health.startProblem === "no_live_worker" && health.candidates?.some(({ apiError }) => apiError);
  return [{
    problem: isHeldRequest(request) ? "abandoned_dependency" : isBlocked ? "blocked" : health.startProblem,
    pause: health.pause,
    ids: affected.map(({ request }) => request.id),
    unlistedCount: affected.length < requests.length ? 0 : watch.requestCount - requests.length,
  }];
}

function formatRequestList(watches: readonly UnstartedWatch[]): string {
  const ids = watches.flatMap(({ ids }) => ids).sort((a, b) => a - b);
  const unlistedCount = watches.reduce((sum, { unlistedCount }) => sum + unlistedCount, 0);
  return `#${ids.join(", #")}${unlistedCount > 0 ? ` and ${unlistedCount} more` : ""}`;
}
