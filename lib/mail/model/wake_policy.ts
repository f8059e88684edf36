import type { Counters } from "./counters.ts";
import type { Envelope } from "./message.ts";
import type { RequestState } from "./request_state.ts";

/** Rewinds the high-water marks to below `id`, so that a message that is delivered out of order can trigger a wake. */
export function rewindNotifiedId(counters: Counters, id: number): void {
  counters.lastNotifiedId = counters.lastWakeId = Math.min(counters.lastNotifiedId, id - 1);
}

/** Marks all current messages as notified, so that none of them triggers another turn. */
export function advanceNotifiedId(counters: Counters): void {
  counters.lastNotifiedId = counters.lastWakeId = Math.max(counters.newest, counters.lastOfferedId);
  counters.pendingWake = undefined;
}

/** The inputs that determine whether a message is urgent for one recipient. */
export interface UrgencyInput extends Pick<Envelope, "thread" | "replyTo"> {
  readonly isRequest?: boolean;
  readonly fromUser?: boolean;
  /** Whether the message ends an agent's run that the recipient started. */
  readonly endsRun?: boolean;
  readonly status?: RequestState;
  /** Whether the message belongs to an open request, or reopens a request. */
  readonly onOpenRequest?: boolean;
  /** Whether the message addresses the recipient by name, and not through a group or `*`. */
  readonly byName: boolean;
}

/**
 * Whether a message may start a turn. Turns are billed, so announcements, progress reports and acknowledgements are
 * deferred until the next inbox read.
 */
export function isUrgentMessage(input: UrgencyInput): boolean {
  const { thread, replyTo, isRequest, fromUser, endsRun, status, onOpenRequest, byName } = input;
  if (isRequest || fromUser || endsRun) return true;
  if (status === "working") return false;
  return onOpenRequest || (byName && (replyTo === undefined || replyTo === thread));
}

/** Whether an unread urgent message or a reopened request is newer than the message id `since`. */
export function hasUrgentMailSince(counters: Counters, since: number): boolean {
  return (counters.urgent > 0 && counters.lastUrgent > since) || (counters.owed > 0 && counters.lastOfferedId > since);
}

/** Advances `lastWakeId` past all current messages, so that none of them triggers another wake. */
export function advanceWakeId(counters: Counters): void {
  counters.lastWakeId = Math.max(counters.newest, counters.lastOfferedId);
}
