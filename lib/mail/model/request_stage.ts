/** The section of the overview that a request belongs to. */
import type { ChatId } from "./ids.ts";
import type { HealthStatus, RequestHealth } from "./request_health.ts";
import {
  getAssignees,
  getAssigneesNeedingInput,
  getWorkers,
  hasFailure,
  isHeldRequest,
  type RequestSummary,
} from "./request_state.ts";

/** The stages in descending order of priority for the user. */
export const STAGES = ["needs_you", "stalled", "failed", "running", "queued", "held", "finished"] as const;
export type Stage = typeof STAGES[number];
/** The lists that can be counted and shown: all open requests, or one stage. */
export const REQUEST_LIST_NAMES = ["open", ...STAGES] as const;
export type ListName = typeof REQUEST_LIST_NAMES[number];

const STALLED_STATUSES: readonly HealthStatus[] = ["dependency_failed", "worker_stopped", "requester_stopped"];

/** Whether `request` is not held and `userId` has an assignment in the state `open` or `working`. */
export function isOwedBy(request: RequestSummary, userId: ChatId | undefined): boolean {
  return userId !== undefined && !isHeldRequest(request) &&
    getAssignees(request, (state) => state === "open" || state === "working").includes(userId);
}

/**
 * `isRead` is true if a live assignee has read `request`. Such an assignee often starts without reporting `working`.
 */
export function getOpenRequestStage(
  request: RequestSummary,
  { status }: RequestHealth,
  userId: ChatId | undefined,
  isRead: boolean,
): Stage {
  const asksUser = request.from === userId && getAssigneesNeedingInput(request).length > 0;
  if (asksUser || isOwedBy(request, userId)) return "needs_you";
  if (STALLED_STATUSES.includes(status)) return "stalled";
  if (isHeldRequest(request)) return "held";
  if (hasFailure(request)) return "failed";
  return isRead || getWorkers(request).length > 0 ? "running" : "queued";
}

export function getClosedRequestStage(request: RequestSummary): Stage {
  return hasFailure(request) ? "failed" : "finished";
}
