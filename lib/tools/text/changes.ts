/** Text for an editing run's changes, which the dashboard and the `status` command share. */
import type { ChangeSummary } from "../../mail/model/changes.ts";
import { formatCount } from "../../util/format.ts";

export const CHECK_LABELS = { passed: "check passed", failed: "check failed", timed_out: "check timed out" } as const;
export const REVIEW_LABELS = {
  approved: "review approved",
  rejected: "review rejected",
  unavailable: "not reviewed",
} as const;

/** Formats `changes`, as in `2 files pending (+48 -2), check passed, review approved`. */
export function formatChangeSummary(changes: ChangeSummary): string {
  const { state, files, insertions, deletions, check, review, draft } = changes;
  return [
    `${formatCount(files, "file")} ${state} (+${insertions} -${deletions})`,
    draft && "unfinished",
    check && CHECK_LABELS[check],
    review && REVIEW_LABELS[review],
  ].filter(Boolean).join(", ");
}
