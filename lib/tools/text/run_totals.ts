/** Text for the totals of runs, which the `status` command and the dashboard can share. */
import type { RunOutcome } from "../../mail/model/run_record.ts";
import type { RunTotals } from "../../mail/model/run_totals.ts";
import { formatCount } from "../../util/format.ts";
import { formatRunUsage } from "./usage.ts";

const OUTCOME_LABELS: Readonly<Record<RunOutcome, string>> = {
  done: "done",
  needs_input: "asked for input",
  failed: "failed",
  timed_out: "timed out",
  cancelled: "cancelled",
  requeued: "requeued",
  killed: "killed",
  running: "running",
};

/** Formats the outcomes, as in `12 runs: 10 done, 1 timed out, 1 review`. */
export function formatOutcomeCounts({ runs, outcomes, reviews }: RunTotals): string {
  const counts = Object.entries(outcomes).map(([name, count]) => `${count} ${OUTCOME_LABELS[name as RunOutcome]}`);
  return `${formatCount(runs, "run")}: ${[...counts, ...reviews ? [formatCount(reviews, "review")] : []].join(", ")}`;
}

/** Formats the changes, as in `7 files applied (+120 -31), 1 file pending (+4 -0)`. Empty if there are none. */
export function formatChangeTotals({ changes }: RunTotals): string {
  return Object.entries(changes).map(([state, { files, insertions, deletions }]) =>
    `${formatCount(files, "file")} ${state} (+${insertions} -${deletions})`
  ).join(", ");
}

/** Formats the usage, as in `42 min, 18,300 tokens, $0.21 (3 runs reported no cost)`. */
export function formatUsageTotals(totals: RunTotals): string {
  const { runs_without_cost, runs_without_tokens } = totals;
  const omissions = [
    runs_without_cost > 0 && `${formatCount(runs_without_cost, "run")} reported no cost`,
    runs_without_tokens > 0 && `${formatCount(runs_without_tokens, "run")} reported no tokens`,
  ].filter(Boolean);
  return formatRunUsage(totals) + (omissions.length > 0 ? ` (${omissions.join(", ")})` : "");
}
