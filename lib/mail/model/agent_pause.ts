/** A period in which an agent starts no runs, and its effect on each kind of mail. */
import { formatDuration } from "../../util/format.ts";

const MINUTE_MS = 60_000;

/** The text for each cause. It follows "because". */
const PAUSE_REASONS = {
  usage_limit: "its account has hit a usage limit",
  hourly_limit: "its machine has started all the runs that it may in an hour",
  rate_limit: "its account has hit a rate limit",
  billing: "its account has no credit left",
  authentication: "its client is not logged in",
  outage: "its model's provider is unreachable or overloaded",
  failures: "its runs keep failing",
} as const;

export type PauseCause = keyof typeof PAUSE_REASONS;

export const PAUSE_CAUSES = Object.keys(PAUSE_REASONS) as PauseCause[];

/** Times are epoch milliseconds on the agent's machine. */
export interface AgentPause {
  readonly cause: PauseCause;
  /** Identifies the episode: a pause that renews the previous one has the same value. */
  readonly since: number;
  readonly until: number;
}

/** The mailbox's record of an agent's latest episode of pauses, which outlasts each pause. */
export interface PauseEpisode {
  readonly since: number;
  /** When the mailbox first stored the episode, by its own clock. */
  readonly registeredAt: number;
  /** Whether the user has been told. */
  readonly isReported?: boolean;
}

export interface PauseView {
  readonly cause: PauseCause;
  /** An ISO timestamp. */
  readonly until: string;
}

/** What a run is queued for: a group's job, a reply to an open request, or any other mail to the agent's name. */
export type RunTrigger = "job" | "follow_up" | "direct";

export function findActivePause(
  agent: { readonly pause?: AgentPause } | undefined,
  now: number,
): AgentPause | undefined {
  return agent?.pause && agent.pause.until > now ? agent.pause : undefined;
}

/**
 * Returns what the active `pause` does to a run, or `undefined` if the run may start. `depth` is the number of runs in
 * the chain that led to it.
 */
export function getPauseEffect(
  pause: AgentPause | undefined,
  trigger: RunTrigger,
  depth: number,
): "waits" | "fails" | undefined {
  if (!pause) return undefined;
  if (pause.cause === "usage_limit") return trigger === "direct" ? "fails" : "waits";
  // The run that sent the mail cannot wait for an hour, and a refusal ends any loop between agents.
  if (pause.cause === "hourly_limit") return depth > 0 ? "fails" : "waits";
  // The other causes can end at any time, so mail to the agent's name tries it.
  return trigger === "job" ? "waits" : undefined;
}

export function buildPauseView(pause: AgentPause): PauseView {
  return { cause: pause.cause, until: new Date(pause.until).toISOString() };
}

/** Returns "paused until TIME, because REASON". */
export function formatPause({ cause, until }: AgentPause | PauseView, now: number): string {
  return `paused until ${formatResetTime(new Date(until).getTime(), now)}, because ${PAUSE_REASONS[cause]}`;
}

/** Returns the sentence that says how the user ends a pause early. */
export function formatPauseRemedy(cause: PauseCause): string {
  if (cause === "hourly_limit") return '"mcpmessage agent limits --max-per-hour N" raises the limit.';
  return '"mcpmessage agent log" has the client\'s error, and "mcpmessage agent renew" ends the pause.';
}

/** Formats `resetsAt`, rounded up to the minute, as a UTC time and as a duration from `now`. */
export function formatResetTime(resetsAt: number, now: number): string {
  const rounded = Math.ceil(resetsAt / MINUTE_MS) * MINUTE_MS;
  const time = new Date(rounded).toISOString().slice(0, 16).replace("T", " ");
  return `${time} UTC (in ${formatDuration(Math.max(MINUTE_MS, rounded - now))})`;
}
