/** Formats the progress of requests and the next step for each. */
import { DEFAULT_PAGE_SIZE } from "../../limits.ts";
import { formatPause } from "../../mail/model/agent_pause.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import type { RequestProgress } from "../../mail/views/request_view.ts";
import { formatCount } from "../../util/format.ts";
import { formatNameList, formatStopCause } from "./common.ts";

export function formatIdList(ids: readonly number[]): string {
  return formatNameList(ids.map((id) => `#${id}`));
}

export function formatProgressLine(progress: RequestProgress): string {
  const { id, state, claimed_by, owed_by, inactive, blocked, stalled, failed_by, held_by, queued, paused } = progress;
  const formatNameWithStatus = (name: string): string =>
    inactive?.includes(name) ? `${name} (${formatStopCause(blocked?.includes(name))})` : name;
  const details = [
    held_by ? formatHeldState(progress) : `${state}${claimed_by ? ` by ${formatNameWithStatus(claimed_by)}` : ""}`,
    owed_by && String(owed_by) !== claimed_by && `owed by ${formatNameList(owed_by.map(formatNameWithStatus))}`,
    failed_by && `failed or rejected by ${formatNameList(failed_by)}`,
    queued && `queued${queued.running === 0 ? ", but no member is running" : ""}`,
    paused && `and its agent is ${formatPause(paused, Date.now())}`,
    stalled &&
    `stalled: reply with status open to offer it again${claimed_by ? "" : " to the same chat, or cancelled"}`,
  ];
  return `#${id} ${details.filter(Boolean).join(", ")}`;
}

export function formatHeldState({ held_by = [], blocked_by }: Pick<RequestProgress, "held_by" | "blocked_by">): string {
  return blocked_by
    ? `held, and ${
      formatIdList(blocked_by)
    } ended without being done: status open retries that, or starts this one anyway`
    : `held until ${formatIdList(held_by)} ${held_by.length > 1 ? "are" : "is"} done`;
}

export function formatReadyJobCount(jobs: number | undefined, usageHint = "inbox with claim"): string {
  return jobs ? ` ${formatJobCount(jobs)} to take (${usageHint}).` : "";
}

export function formatHeldJobCount(jobs: number | undefined): string {
  return jobs ? ` ${formatJobCount(jobs)} held until other requests are done.` : "";
}

function formatJobCount(jobs: number): string {
  return `${jobs >= DEFAULT_PAGE_SIZE ? "At least " : ""}${formatCount(jobs, "job")}`;
}

export function formatAwaitedCount(awaited: number | undefined, usageHint = 'inbox for "all"'): string {
  return awaited ? ` You await ${formatCount(awaited, "request")} (${usageHint}).` : "";
}

/** Returns the sections for a request's dependencies and notes. `body` is untrusted text from a peer. */
export function listAssignmentSections({ needs = [], notes = [] }: MessageView): { heading: string; body?: string }[] {
  const formatTruncationHint = (id: number, more: boolean | undefined): string => more ? ` (#${id} has more)` : "";
  return [
    ...needs.map(({ id, state, reply }) => ({
      heading: `Dependency #${id} is ${state}${reply ? formatTruncationHint(reply.id, reply.more) : ""}`,
      body: reply?.text,
    })),
    ...notes.map(({ id, text, more, half_done }) => ({
      heading: `${half_done ? "A worker had it before, so it may be half done" : "Its sender added"}${
        formatTruncationHint(id, more)
      }`,
      body: half_done && !text ? undefined : text,
    })),
  ];
}
