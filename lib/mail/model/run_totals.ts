/** Adds up run records. Pure. */
import type { RunUsage } from "./agent.ts";
import {
  CHANGE_STATES,
  type ChangeCounts,
  RUN_OUTCOMES,
  type RunOutcome,
  type RunRecord,
  sumRunUsage,
} from "./run_record.ts";

/** A run, or a review that was made inside one. */
export interface CountedRun extends Pick<RunRecord, "agent" | "usage" | "changes"> {
  readonly outcome: RunOutcome | "review";
}

export interface RunTotals extends RunUsage {
  /** The sum of `outcomes` and `reviews`. */
  readonly runs: number;
  /** Omits the outcomes that no run had. */
  readonly outcomes: Readonly<Partial<Record<RunOutcome, number>>>;
  readonly reviews: number;
  /** A file counts once for each run that changed it. */
  readonly changes: Readonly<Partial<Record<typeof CHANGE_STATES[number], ChangeCounts>>>;
  /** The runs that are missing from `tokens` and from `cost_usd`, because their clients reported no figure. */
  readonly runs_without_tokens: number;
  readonly runs_without_cost: number;
}

export function listCountedRuns(record: RunRecord, isLive: boolean, now: number): CountedRun[] {
  const { agent, usage, changes, startedAt, reviewRuns = [] } = record;
  const outcome = record.outcome ?? (isLive ? "running" : "killed");
  const ms = outcome === "running" ? Math.max(0, now - startedAt) : usage.ms;
  return [
    { agent, outcome, usage: { ...usage, ms }, changes },
    ...reviewRuns.map((review) => ({ ...review, outcome: "review" as const })),
  ];
}

export function sumCountedRuns(runs: readonly CountedRun[]): RunTotals {
  const byOutcome = Object.groupBy(runs, ({ outcome }) => outcome);
  const byState = Object.groupBy(runs.flatMap(({ changes }) => changes ?? []), ({ state }) => state);
  return {
    runs: runs.length,
    outcomes: Object.fromEntries(
      RUN_OUTCOMES.flatMap((name) => byOutcome[name] ? [[name, byOutcome[name].length]] : []),
    ),
    reviews: byOutcome.review?.length ?? 0,
    changes: Object.fromEntries(
      CHANGE_STATES.flatMap((name) => byState[name] ? [[name, sumChanges(byState[name])]] : []),
    ),
    ...sumRunUsage(runs.map(({ usage }) => usage)),
    runs_without_tokens: runs.filter(({ usage }) => usage.tokens === undefined).length,
    runs_without_cost: runs.filter(({ usage }) => usage.cost_usd === undefined).length,
  };
}

function sumChanges(changes: readonly ChangeCounts[]): ChangeCounts {
  const sumField = (field: keyof ChangeCounts): number => changes.reduce((sum, counts) => sum + counts[field], 0);
  return { files: sumField("files"), insertions: sumField("insertions"), deletions: sumField("deletions") };
}
