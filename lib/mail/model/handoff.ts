/** The rules for moving an assignment from one chat to another. */
import { MAX_RECIPIENTS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import type { ChatId } from "./ids.ts";
import {
  countFreePoolSlots,
  getAssignees,
  getClaimer,
  getPoolMembers,
  isOfferedTo,
  isPendingState,
  type RequestRecord,
  type RequestSummary,
} from "./request_state.ts";

/** The user moves the pending assignment of `source` to `target`, in the handoff request `handoffId`. */
export interface ReassignEvent {
  readonly type: "reassign";
  readonly source: ChatId;
  readonly target: ChatId;
  readonly handoffId: number;
}

/** Whether `chatId` has a pending assignment that no other chat shares, even if the request is held. */
export function hasOwnAssignment(summary: RequestSummary, chatId: ChatId): boolean {
  return getAssignees(summary, isPendingState).includes(chatId) && !isOfferedTo(summary, chatId);
}

/** Returns why the assignment of `source` cannot move to `target`, as a clause that follows "because". */
export function findReassignmentDenialReason(
  summary: RequestSummary,
  source: ChatId,
  target: ChatId,
): string | undefined {
  const { from, to } = summary;
  if (!hasOwnAssignment(summary, source)) return "it is no longer assigned to that chat";
  if (from === target) return "the new assignee sent it";
  const isClaimer = getClaimer(summary) === source;
  const members = getPoolMembers(summary);
  if (to.includes(target)) {
    return members.includes(target) === isClaimer ? undefined : "the new assignee has another assignment in it";
  }
  const isFull = isClaimer ? countFreePoolSlots(summary) === 0 : to.length - members.length >= MAX_RECIPIENTS;
  return isFull ? "it has the maximum number of recipients" : undefined;
}

/** Returns the changed fields. `source` stays in `to`, so that it keeps its access and no index in the record shifts. */
export function applyReassignment(
  summary: RequestSummary,
  { source, target, handoffId }: ReassignEvent,
): Partial<RequestRecord> & { readonly to: readonly ChatId[] } {
  const denialReason = findReassignmentDenialReason(summary, source, target);
  if (denialReason) {
    throw new AppError("bad_status", `Request #${summary.id} cannot be moved, because ${denialReason}.`);
  }
  const { pool = [], reassigned = [], stopped = [] } = summary.request;
  const to = summary.to.includes(target) ? summary.to : [...summary.to, target];
  const [sourceIndex, targetIndex] = [to.indexOf(source), to.indexOf(target)];
  const isClaimer = getClaimer(summary) === source;
  const states = [...summary.request.states];
  // A previous claimer may claim the job again after it is requeued.
  states[sourceIndex] = isClaimer ? "open" : "rejected";
  if (!hasOwnAssignment(summary, target)) states[targetIndex] = "open";
  const change = { to, states, handoffId, stopped: omitIfEmpty(stopped.filter((index) => index !== targetIndex)) };
  return isClaimer
    ? { ...change, claimer: targetIndex, pool: [...new Set([...pool, targetIndex])] }
    : { ...change, reassigned: [...reassigned.filter((index) => index !== targetIndex), sourceIndex] };
}

/** Returns the chat whose work the request hands off, if the request is a handoff. */
export function getHandoffSource({ request }: RequestSummary): ChatId | undefined {
  return request.handoff?.source;
}

/** Returns the id of the handoff that last moved an assignment of the request. */
export function getHandoffId({ request }: { readonly request?: RequestRecord }): number | undefined {
  return request?.handoffId;
}

/** Returns the ids of the messages that an assignee may read because of a handoff. */
export function listHandoffReferences({ request }: { readonly request?: RequestRecord }): number[] {
  return [...request?.handoff?.related ?? [], ...request?.handoffId === undefined ? [] : [request.handoffId]];
}
