/** The record of what a run has used, which outlasts the run. */
import type { Run, RunUsage } from "./agent.ts";
import type { ChatId } from "./ids.ts";
import type { RequestState } from "./request_state.ts";

/** The outcomes that only a run's supervisor can tell from a failure. */
export const SUPERVISOR_OUTCOMES = ["timed_out", "cancelled"] as const;
export const RECORDED_OUTCOMES = ["done", "needs_input", "failed", ...SUPERVISOR_OUTCOMES, "requeued"] as const;
/** A record without an outcome is `running` while its run is live, and otherwise `killed`. */
export const RUN_OUTCOMES = [...RECORDED_OUTCOMES, "killed", "running"] as const;
/** The states in which a run can leave its changes. */
export const CHANGE_STATES = ["applied", "pending", "discarded"] as const;

export type RunOutcome = typeof RUN_OUTCOMES[number];

export interface ChangeCounts {
  readonly files: number;
  readonly insertions: number;
  readonly deletions: number;
}

export interface RunRecord {
  readonly id: string;
  readonly agent: ChatId;
  /** The project of the sender that started the run. */
  readonly project?: string;
  /** The name of the chat token that started the run. */
  readonly token?: string;
  readonly startedAt: number;
  /** The time of the run's end, or else of its latest report. */
  readonly updatedAt: number;
  readonly outcome?: typeof RECORDED_OUTCOMES[number];
  readonly usage: RunUsage;
  /** The run's changes, in the state in which the run left them. */
  readonly changes?: ChangeCounts & { readonly state: typeof CHANGE_STATES[number] };
  /** The reviewer runs that were made inside the run. Their usage is not part of `usage`. */
  readonly reviewRuns?: readonly { readonly agent: ChatId; readonly usage: RunUsage }[];
}

export function createRunRecord({ id, agent, workspace, token, since }: Run, usage: RunUsage, now: number): RunRecord {
  return { id, agent, project: workspace?.project, token, startedAt: since, updatedAt: now, usage };
}

/**
 * Returns the outcome of a run whose client has finished with `status`. `assignmentState` is the state of the agent's
 * assignment before the run's reply, which the agent may have set itself.
 */
export function getRunOutcome(
  { stop }: Run,
  status: "done" | "failed",
  assignmentState: RequestState | undefined,
): NonNullable<RunRecord["outcome"]> {
  if (assignmentState === "cancelled" || (stop && status === "failed")) return "cancelled";
  if (status === "failed" || assignmentState === "failed" || assignmentState === "rejected") return "failed";
  return assignmentState === "needs_input" ? "needs_input" : "done";
}

/** A figure that none of `usages` has stays absent. */
export function sumRunUsage(usages: readonly RunUsage[]): RunUsage {
  const sumField = (field: keyof RunUsage): number | undefined =>
    usages.some((usage) => usage[field] !== undefined)
      ? usages.reduce((total, usage) => total + (usage[field] ?? 0), 0)
      : undefined;
  const cost = sumField("cost_usd");
  // Rounding removes the error of binary fractions: 0.1 + 0.2 is 0.3.
  return { ms: sumField("ms") ?? 0, tokens: sumField("tokens"), cost_usd: cost && Number(cost.toFixed(6)) };
}
