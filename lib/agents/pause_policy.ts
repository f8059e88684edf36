/** Decides which pause follows a run's fault or a full hour of runs, and whether the run's job is requeued. Pure. */
import type { AgentPause, PauseCause } from "../mail/model/agent_pause.ts";
import type { ErrorCause } from "./error_cause.ts";
import type { RunFault } from "./run_fault.ts";
import type { LoggedRun } from "./run_log.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** The length of an episode's first pause if the client reports no reset time. It doubles with each renewal. */
const INITIAL_BACKOFF_MS = {
  usage_limit: 15 * MINUTE_MS,
  rate_limit: MINUTE_MS,
  billing: 15 * MINUTE_MS,
  authentication: 5 * MINUTE_MS,
  outage: MINUTE_MS,
  failures: 5 * MINUTE_MS,
} as const;
const MAX_BACKOFF_MS = 2 * HOUR_MS;
/** Bounds the effect of a reset time that was misread, or of a clock that was wrong. */
const MAX_PAUSE_MS = 7 * 24 * HOUR_MS;
/** A rate limit that resets later than this counts as a usage limit. */
const MAX_RATE_LIMIT_MS = 5 * MINUTE_MS;
/** A fault this long after a pause has ended starts a new episode. */
export const EPISODE_GAP_MS = 2 * HOUR_MS;
/** The number of consecutive faults of an unknown cause that pauses an agent. */
const MAX_CONSECUTIVE_FAILURES = 3;
/** How often one agent returns one job. At `MAX_BACKOFF_MS`, 20 times span more than a day. */
const MAX_REQUEUES = { knownCause: 20, unknownCause: MAX_CONSECUTIVE_FAILURES } as const;

const PAUSE_CAUSE_BY_ERROR: Partial<Record<ErrorCause, keyof typeof INITIAL_BACKOFF_MS>> = {
  usage_limit: "usage_limit",
  rate_limit: "rate_limit",
  billing: "billing",
  authentication: "authentication",
  network: "outage",
  provider_unavailable: "outage",
};

/** The latest pause of an account or an agent. Before the first pause, `until` is the time of the latest fault. */
export interface PauseRecord extends AgentPause {
  /** The number of the episode's faults, except those during a pause. */
  readonly faultCount: number;
}

/** Whether `fault` pauses every agent of the account. Any other fault concerns one agent. */
export function isAccountFault({ cause }: RunFault): boolean {
  return cause === "usage_limit" || cause === "rate_limit";
}

/** Returns the record that replaces `previous` after `fault`. */
export function applyRunFault(previous: PauseRecord | undefined, fault: RunFault, now: number): PauseRecord {
  const resetsAt = fault.resetsAt && fault.resetsAt > now ? Math.min(fault.resetsAt, now + MAX_PAUSE_MS) : undefined;
  const cause = resetsAt && resetsAt - now > MAX_RATE_LIMIT_MS
    ? "usage_limit"
    : PAUSE_CAUSE_BY_ERROR[fault.cause] ?? "failures";
  // A run that started before the pause is no new attempt, but it may report a longer limit.
  if (previous && previous.until > now) {
    const isLonger = resetsAt ? resetsAt > previous.until : cause === "usage_limit" && previous.cause !== cause;
    if (!isLonger) return previous;
    const since = previous.cause === cause ? previous.since : now;
    return { ...previous, cause, since, until: resetsAt ?? now + INITIAL_BACKOFF_MS[cause] };
  }
  const isNewLimit = cause === "usage_limit" && (fault.hasProgress || resetsAt !== undefined);
  const isRenewal = previous?.cause === cause && now - previous.until < EPISODE_GAP_MS && !isNewLimit;
  const faultCount = isRenewal ? previous.faultCount + 1 : 1;
  const renewalCount = faultCount - (cause === "failures" ? MAX_CONSECUTIVE_FAILURES : 1);
  // A client rounds its reset time, so one that has just passed is imminent.
  const initialMs = fault.resetsAt ? MINUTE_MS : INITIAL_BACKOFF_MS[cause];
  const backoffMs = renewalCount < 0 ? 0 : Math.min(initialMs * 2 ** renewalCount, MAX_BACKOFF_MS);
  return { cause, since: isRenewal ? previous.since : now, until: resetsAt ?? now + backoffMs, faultCount };
}

/** Whether a job goes back to its queue after `fault`, given how often this agent has returned it already. */
export function shouldRequeueJob({ cause, hasProgress }: RunFault, requeueCount: number): boolean {
  if (PAUSE_CAUSE_BY_ERROR[cause]) return requeueCount < MAX_REQUEUES.knownCause;
  // The task itself may crash a client that has started to work on it.
  return !hasProgress && requeueCount < MAX_REQUEUES.unknownCause;
}

/** Returns the pause while `maxPerHour` runs have started within an hour. One that never reached the model is exempt. */
export function findHourlyPause(runs: readonly LoggedRun[], maxPerHour: number, now: number): AgentPause | undefined {
  const startTimes = runs.filter(({ fault }) => !fault || fault.hasProgress).map(({ startedAt }) => startedAt);
  // Use the absolute difference, because the system clock can be set back.
  const recentTimes = startTimes.filter((time) => Math.abs(now - time) < HOUR_MS);
  if (recentTimes.length < maxPerHour) return undefined;
  const limitTimes = startTimes.filter((time, index) => time - startTimes[index - maxPerHour + 1] < HOUR_MS);
  const since = limitTimes.findLast((time, index) => !(time - limitTimes[index - 1] < EPISODE_GAP_MS));
  return { cause: "hourly_limit", since: since ?? recentTimes[0], until: recentTimes.at(-maxPerHour)! + HOUR_MS };
}

/** Returns the pause that stops the most kinds of mail or, among equal ones, that lasts longest. */
export function selectStrictestPause(pauses: readonly (AgentPause | undefined)[]): AgentPause | undefined {
  const getRank = (cause: PauseCause): number => ["hourly_limit", "usage_limit"].indexOf(cause);
  return pauses.filter((pause) => pause !== undefined)
    .sort((a, b) => getRank(b.cause) - getRank(a.cause) || b.until - a.until).at(0);
}
