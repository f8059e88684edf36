/** Whether a request can still make progress. Supervision, waits, wakes and views all use this one evaluation. */
import { START_TIMEOUT_MS } from "../../limits.ts";
import { type AgentPause, getPauseEffect } from "./agent_pause.ts";
import {
  getWorkers,
  isHeldRequest,
  isOpenRequest,
  isUnsuccessfulState,
  type RequestState,
  type RequestSummary,
} from "./request_state.ts";
import { isStopped, type Liveness } from "./worker_liveness.ts";

export interface DependencySnapshot {
  readonly id: number;
  /** Absent if the dependency has been pruned. */
  readonly state?: RequestState;
  /**
   * For another requester's dependency that is not held: that requester, and the chats that could complete the
   * dependency.
   */
  readonly responsibleChats?: readonly Liveness[];
}

/** The state outside a request's record that determines the request's health. */
export interface RequestSnapshot {
  /** The liveness of each pending assignee. */
  readonly assignees: readonly Liveness[];
  /** For a queued job: the members and agents that may claim it. */
  readonly members?: readonly Liveness[];
  /** Set while an assignee needs input. */
  readonly requester?: Liveness;
  /** A snapshot of each unmet dependency. */
  readonly dependencies: readonly DependencySnapshot[];
  /**
   * The timestamp since which every running candidate could have started. Absent if a candidate is busy or the value
   * was not loaded.
   */
  readonly offeredAt?: number;
}

/** In order of precedence. */
export type HealthStatus =
  | "closed"
  | "dependency_failed"
  | "worker_stopped"
  | "requester_stopped"
  | "no_live_worker"
  | "start_timeout"
  | "paused"
  | "held"
  | "ok";

export interface RequestHealth {
  readonly status: HealthStatus;
  readonly failedDependencies: readonly number[];
  readonly stoppedWorkers: readonly Liveness[];
  /**
   * The chats that can advance the request. Absent if the request waits only for workers or for its requester's own
   * dependencies.
   */
  readonly candidates?: readonly Liveness[];
  /** The reason why no candidate starts. Can be set while `stoppedWorkers` is non-empty. */
  readonly startProblem?: "no_live_worker" | "start_timeout" | "paused";
  /** Set if only paused agents can advance the request: the pause that ends first. */
  readonly pause?: AgentPause;
  /** A lower bound for the time until `start_timeout`. */
  readonly startTimeoutInMs: number;
}

export function evaluateRequestHealth(request: RequestSummary, snapshot: RequestSnapshot, now: number): RequestHealth {
  const workers = getWorkers(request);
  const stoppedWorkers = snapshot.assignees.filter((it) => workers.includes(it.chatId) && isStopped(it));
  const failedDependencies = snapshot.dependencies.filter(({ state }) => isFailedDependency(state))
    .map(({ id }) => id);
  const candidates = getCandidates(request, snapshot);
  const startTimeoutInMs = candidates && !isHeldRequest(request)
    ? getStartTimeoutMs(candidates, snapshot.offeredAt, now)
    : Infinity;
  const pause = isHeldRequest(request) ? undefined : findBlockingPause(request, snapshot);
  const startProblem = candidates?.every(isStopped)
    ? "no_live_worker"
    : startTimeoutInMs <= 0
    ? "start_timeout"
    : candidates && pause
    ? "paused"
    : undefined;
  const conditions: [HealthStatus, unknown][] = [
    ["closed", !isOpenRequest(request)],
    ["dependency_failed", failedDependencies.length > 0],
    ["worker_stopped", stoppedWorkers.length > 0],
    ["requester_stopped", snapshot.requester && isStopped(snapshot.requester)],
    [startProblem ?? "ok", startProblem],
    ["paused", pause],
    ["held", isHeldRequest(request)],
  ];
  const status = conditions.find(([, holds]) => holds)?.[0] ?? "ok";
  return { status, failedDependencies, stoppedWorkers, candidates, startProblem, pause, startTimeoutInMs };
}

/**
 * Whether a dependency in `state` blocks its dependents until the requester intervenes. `state` is `undefined` for a
 * pruned dependency.
 */
export function isFailedDependency(state: RequestState | undefined): boolean {
  return state === undefined || isUnsuccessfulState(state);
}

function findBlockingPause(request: RequestSummary, { members, assignees }: RequestSnapshot): AgentPause | undefined {
  const workers = getWorkers(request);
  const pauses = (members ?? assignees).filter((it) => !isStopped(it)).map(({ chatId, pause }) => {
    const trigger = members ? "job" : workers.includes(chatId) ? "follow_up" : "direct";
    return getPauseEffect(pause, trigger, 0) === "waits" ? pause : undefined;
  });
  return pauses.every((pause) => pause !== undefined) ? pauses.sort((a, b) => a.until - b.until).at(0) : undefined;
}

function getCandidates(request: RequestSummary, snapshot: RequestSnapshot): readonly Liveness[] | undefined {
  if (snapshot.members) return snapshot.members;
  if (snapshot.assignees.length > 0) return getWorkers(request).length === 0 ? snapshot.assignees : undefined;
  // While the requester of a dependency runs, its own supervision covers that dependency.
  const responsible = snapshot.dependencies.flatMap(({ responsibleChats }) =>
    responsibleChats ? [responsibleChats] : []
  );
  return responsible.find((chats) => chats.every(isStopped)) ?? responsible.at(0);
}

/**
 * Returns the time in ms until all live `candidates` have been inactive for `START_TIMEOUT_MS`. Returns `Infinity` if
 * no candidate is live or a live candidate's `kind` is not `chat`. A paused agent does not count as live.
 */
export function getSilenceTimeoutMs(candidates: readonly Liveness[], now: number): number {
  const live = candidates.filter((candidate) => !isStopped(candidate) && !candidate.pause);
  if (live.length === 0 || live.some(({ kind }) => kind !== "chat")) return Infinity;
  return Math.max(...live.map(({ lastActiveAt }) => lastActiveAt)) + START_TIMEOUT_MS - now;
}

function getStartTimeoutMs(candidates: readonly Liveness[], offeredAt: number | undefined, now: number): number {
  const silenceTimeoutMs = getSilenceTimeoutMs(candidates, now);
  return silenceTimeoutMs > 0 ? silenceTimeoutMs : (offeredAt ?? Infinity) + START_TIMEOUT_MS - now;
}
