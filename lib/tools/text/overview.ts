/** Overview text that the dashboard and the `status` command share. */
import type { Overview } from "../../mail/commands/read_overview.ts";
import { formatPause } from "../../mail/model/agent_pause.ts";
import type { ListName } from "../../mail/model/request_stage.ts";
import { getSubject } from "../../mail/model/subject.ts";
import type { OverviewRow } from "../../mail/views/overview/rows.ts";
import type { AssignmentGroupView } from "../../mail/views/request_view.ts";
import { formatRunUsage } from "./usage.ts";

export const STAGE_TITLES: Readonly<Record<ListName, string>> = {
  open: "Open",
  needs_you: "Needs you",
  stalled: "Stalled",
  failed: "Failed",
  running: "Running",
  queued: "Queued",
  held: "Held",
  finished: "Finished",
};

export function formatStageCount({ counts, incomplete }: Overview, stage: ListName): string {
  return `${counts[stage].toLocaleString("en")}${incomplete.some((other) => other === stage) ? "+" : ""}`;
}

/** Returns the phrase between an assignment's state and its chat names, such as "claimed by". */
export function getAssigneePrefix({ state, chats, count }: AssignmentGroupView, claimedBy: string | undefined): string {
  if (state === "open" || state === "working") {
    return count === 1 && chats[0].name === claimedBy ? "claimed by" : "waiting on";
  }
  if (state === "needs_input") return "asked by";
  return state === "queued" || state === "held" || state === "cancelled" || state === "stopped" ? "for" : "by";
}

/** Returns why a request is blocked, if the cause is a dependency, a pause or a group without a running member. */
export function findBlockingReason(
  { held_by, blocked_by, queued, paused }: Pick<OverviewRow, "held_by" | "blocked_by" | "queued" | "paused">,
): string | undefined {
  const formatIds = (ids: readonly number[]): string => ids.map((id) => `#${id}`).join(", ");
  if (blocked_by) return `needs ${formatIds(blocked_by)}, which ended without being done`;
  if (held_by) return `needs ${formatIds(held_by)}`;
  if (paused) return `its agent is ${formatPause(paused, Date.now())}`;
  if (queued?.running === 0) return queued.members === 0 ? "no member can take it" : "no member is running";
}

/** Removes the first line of `text` if `subject` contains that entire line. */
export function stripSubjectLine(text: string, subject: string): string {
  const [line] = text.trimStart().split("\n", 1);
  const isInSubject = getSubject(line) === subject && !/…$|\||:\/\//.test(subject);
  return isInSubject ? text.trimStart().slice(line.length).replace(/^\s*\n/, "") : text;
}

/** Formats the usage of a row's completed runs and the state of its active runs. */
export function formatRunSummary(
  { run, other_runs = [], spent }: Pick<OverviewRow, "run" | "other_runs" | "spent">,
): string | undefined {
  const activeRunTexts = [run ?? [], other_runs].flat().map(({ agent, ms, activity, stopping }) =>
    stopping
      ? `${agent} is stopping`
      : `${agent} has been running for ${formatRunUsage({ ms })}${activity ? `: ${activity}` : ""}`
  );
  return [spent && `ran ${formatRunUsage(spent)}`, ...activeRunTexts].filter(Boolean).join("; ") || undefined;
}
