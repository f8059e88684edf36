/** There is no daemon, so each requester's own process supervises its open requests while it polls or waits. */
import type { StoreReader } from "../../../kv/types.ts";
import { STALL_GRACE_MS } from "../../../limits.ts";
import type { Call } from "../../model/call_context.ts";
import { isAgent } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { isWatchReported } from "../../model/request_watch.ts";
import { isStopped, type Liveness } from "../../model/worker_liveness.ts";
import { getChats } from "../../storage/chats.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getOpenRequests, getWorkerEntries, type WorkerEntry } from "../../storage/requests.ts";
import { listWatchedIds, listWatches, type WatchEntry } from "../../storage/watches.ts";
import { type AssessedRequest, assessRequests } from "../liveness/request_snapshots.ts";
import { longPoll, type PollResult } from "../long_poll.ts";
import { resolveDependencyBatch } from "./dependencies.ts";
import { isStallReported, reportStoppedWorkers, reportUnstarted } from "./problem_reports.ts";

/** Maximum number of watches whose start problems one system message reports. */
const MAX_WATCHES_PER_REPORT = 50;

export interface SupervisionResult {
  /** Whether the pass may have posted a system message. */
  readonly hasReported: boolean;
  /** Whether no request has a live worker or candidate and no report is pending, so that no stall can follow. */
  readonly isSettled?: boolean;
  /** The topics that trigger the next pass. */
  readonly topics: readonly string[];
  /** Delay in ms until the next pass. Polling is required because no topic is published when a local process dies. */
  readonly retryAfterMs?: number;
}

export interface RequesterPollResult<T> extends PollResult<T> {
  /** The polling chat, if it has open requests. */
  readonly requester?: ChatId;
}

/** The state of one watch in one pass. */
interface WatchStatus {
  readonly watch: WatchEntry;
  /** The chats whose liveness determines the watch's state. */
  readonly chats: readonly Liveness[];
  /** Delay in ms until a report to the requester is due, if the state does not change. */
  readonly dueInMs: number;
}

/** Reports every problem of `requester`'s requests that has lasted `graceMs`, and resumes dependency resolution. */
export async function superviseRequests(
  mailbox: Mailbox,
  requester: ChatId,
  graceMs: number,
): Promise<SupervisionResult> {
  const { store } = mailbox;
  const [isResolving, statuses] = await Promise.all([
    resolveDependencyBatch(mailbox),
    store.read(async (reader) =>
      (await sampleWatches(reader, mailbox, requester)).map((sample) => evaluateWatch(mailbox, sample, graceMs))
    ),
  ]);
  const due = statuses.filter(({ dueInMs }) => dueInMs <= 0).map(({ watch }) => watch);
  for (const watch of due.filter(({ workers }) => workers)) await reportStoppedWorkers(mailbox, requester, watch);
  const unstarted = due.filter(({ workers }) => !workers).map(({ id }) => id);
  while (unstarted.length > 0) await reportUnstarted(mailbox, requester, unstarted.splice(0, MAX_WATCHES_PER_REPORT));

  const probeMs = store.liveness && statuses.some(({ chats }) => chats.length > 0) ? graceMs / 3 : Infinity;
  const delays = statuses.map(({ dueInMs }) => dueInMs).filter((ms) => ms > 0);
  return {
    hasReported: due.length > 0,
    isSettled: statuses.every(({ chats, dueInMs }) => dueInMs === Infinity && chats.every(isStopped)),
    topics: [...new Set(statuses.flatMap(({ chats }) => chats.map(({ chatId }) => topics.chat(chatId))))],
    retryAfterMs: isResolving ? 0 : delays.reduce((a, b) => Math.min(a, b), probeMs),
  };
}

/** Returns `result` with the topics and the shortest delay of `passes` added. */
export function mergeSupervision<T>(result: PollResult<T>, passes: readonly SupervisionResult[]): PollResult<T> {
  const retryAfterMs = Math.min(...[result, ...passes].map(({ retryAfterMs = Infinity }) => retryAfterMs));
  return { value: result.value, topics: result.topics?.concat(...passes.map(({ topics }) => topics)), retryAfterMs };
}

/** `longPoll` with a supervision pass after each unsuccessful poll. Without `seconds` there is no grace period. */
export function waitWithSupervision<T>(
  mailbox: Mailbox,
  { signal }: Call,
  seconds: number | undefined,
  poll: () => Promise<RequesterPollResult<T>>,
): Promise<T> {
  return longPoll(mailbox, seconds, signal, async () => {
    const result = await poll();
    if (!result.topics || !result.requester) return result;
    const pass = await superviseRequests(mailbox, result.requester, seconds ? STALL_GRACE_MS.endsWait : 0);
    return mergeSupervision(pass.hasReported ? await poll() : result, [pass]);
  });
}

interface WatchSample {
  readonly watch: WatchEntry;
  readonly requests: readonly (AssessedRequest & { readonly workerEntries: readonly WorkerEntry[] })[];
}

async function sampleWatches(reader: StoreReader, mailbox: Mailbox, requester: ChatId): Promise<WatchSample[]> {
  const watches = await listWatches(reader, requester);
  const sampleIds = await Promise.all(watches.map((watch) => listSampleIds(reader, requester, watch)));
  const requests = await getOpenRequests(reader, [...new Set(sampleIds.flat())]);
  const assessed = await assessRequests(reader, mailbox, requests, { detectsStartTimeout: true });
  const byId = new Map(
    await Promise.all(assessed.map(async (entry) => {
      const workerEntries = entry.health.stoppedWorkers.length > 0 ? await getWorkerEntries(reader, entry.request) : [];
      return [entry.request.id, { ...entry, workerEntries }] as const;
    })),
  );
  return watches.map((watch, index) => ({ watch, requests: sampleIds[index].flatMap((id) => byId.get(id) ?? []) }));
}

/**
 * Returns the ids of the watch's oldest and newest requests. Returns all ids if a worker is an agent, because an agent
 * has a separate run for each request.
 */
async function listSampleIds(
  reader: StoreReader,
  requester: ChatId,
  { id, workers = [], requestCount }: WatchEntry,
): Promise<number[]> {
  const hasRuns = requestCount > 1 && (await getChats(reader, workers)).some(isAgent);
  if (hasRuns || requestCount === 1) return await listWatchedIds(reader, requester, id, { limit: requestCount });
  return (await Promise.all(
    [false, true].map((reverse) => listWatchedIds(reader, requester, id, { limit: 1, reverse })),
  )).flat();
}

function evaluateWatch(mailbox: Mailbox, { watch, requests }: WatchSample, graceMs: number): WatchStatus {
  const getGraceLeftMs = (liveness: Liveness): number => graceMs - observeStoppedMs(mailbox, liveness);
  const statuses = requests.map(({ snapshot, health, workerEntries }) => {
    if (watch.workers) {
      const chats = snapshot.assignees.filter(({ chatId }) => watch.workers?.includes(chatId));
      const isReported = (worker: Liveness): boolean =>
        isStallReported(workerEntries, worker) && (worker.kind === "run" || isWatchReported(watch, [worker]));
      return {
        chats,
        dueInMs: Math.min(...chats.map((it) => isStopped(it) && isReported(it) ? Infinity : getGraceLeftMs(it))),
      };
    }
    const { candidates, startTimeoutInMs } = health;
    if (!candidates) return { chats: [], dueInMs: Infinity };
    const graceLeftMs = Math.max(0, ...candidates.map(getGraceLeftMs));
    // While one candidate is live and not paused, the other candidates' liveness does not affect the watch.
    const live = candidates.find((candidate) => !isStopped(candidate) && !candidate.pause);
    const pauseDueInMs = health.pause ? Math.max(0, ...candidates.filter(isStopped).map(getGraceLeftMs)) : Infinity;
    const dueInMs = isWatchReported(watch, candidates)
      ? Infinity
      : Math.min(graceLeftMs, startTimeoutInMs, pauseDueInMs);
    return { chats: live ? [live] : candidates, dueInMs };
  });
  const dueInMs = statuses.reduce((soonest, { dueInMs }) => Math.min(soonest, dueInMs), Infinity);
  return { watch, chats: statuses.flatMap(({ chats }) => chats), dueInMs };
}

/** Returns the ms since this process first observed `liveness` as stopped, or `-Infinity` if it is not stopped. */
export function observeStoppedMs({ stopObservations, now }: Mailbox, liveness: Liveness): number {
  const { chatId, runId, lastActiveAt, isDisconnected } = liveness;
  const key = runId ?? chatId;
  if (!isStopped(liveness)) {
    stopObservations.delete(key);
    return -Infinity;
  }
  const observation = stopObservations.get(key);
  // The reconnection grace period of a disconnected remote process has already elapsed.
  const since = observation?.lastActiveAt === lastActiveAt
    ? observation.since
    : now() - (isDisconnected ? STALL_GRACE_MS.remoteElapsed : 0);
  stopObservations.set(key, { lastActiveAt, since });
  return Math.abs(now() - since);
}
