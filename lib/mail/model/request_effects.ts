/** The side effects of a request transition, as data. `storage/requests.ts` applies them. */
import type { ChatId } from "./ids.ts";
import {
  getClaimer,
  getPendingAssignees,
  getQueueState,
  getRequestState,
  getWorkers,
  isHeldRequest,
  isPendingState,
  isQueuedJob,
  type RequestState,
  type RequestSummary,
} from "./request_state.ts";

export type RequestEffect =
  /** The request changed from closed to open, or from open to closed. */
  | { readonly type: "open_changed"; readonly isOpen: boolean }
  /** The request reached a closed state, which must be propagated to its dependents. */
  | { readonly type: "completed" }
  /** `chatId` was added to or removed from the pending assignees. */
  | { readonly type: "pending_changed"; readonly chatId: ChatId; readonly isPending: boolean }
  /** A held request was unblocked and must be delivered to `chatId`. */
  | { readonly type: "released"; readonly chatId: ChatId }
  | { readonly type: "workers_changed"; readonly workers: readonly ChatId[] }
  /** The job's queue entry must be written if `isQueued` is true, and otherwise deleted. */
  | { readonly type: "queue_changed"; readonly isQueued: boolean }
  | { readonly type: "held_job_changed"; readonly isHeld: boolean }
  /** `chatId` started or stopped working on a job that it claimed. */
  | { readonly type: "claim_changed"; readonly chatId: ChatId; readonly isActive: boolean }
  /** A group member became a recipient. */
  | { readonly type: "joined"; readonly chatId: ChatId }
  | { readonly type: "job_answered"; readonly chatId: ChatId };

interface DerivedState {
  readonly state?: RequestState;
  readonly isOpen: boolean;
  readonly pending: readonly ChatId[];
  readonly workers: readonly ChatId[];
  readonly activeClaimer?: ChatId;
  readonly isQueued: boolean;
  readonly isHeldJob: boolean;
}

const NO_REQUEST: DerivedState = { isOpen: false, pending: [], workers: [], isQueued: false, isHeldJob: false };

/** Returns the effects of replacing `previous` with `next`. `previous` is undefined for a new or imported request. */
export function listRequestEffects(previous: RequestSummary | undefined, next: RequestSummary): RequestEffect[] {
  const [before, after] = [previous ? deriveState(previous) : NO_REQUEST, deriveState(next)];
  const effects: RequestEffect[] = [];
  if (before.isOpen !== after.isOpen) effects.push({ type: "open_changed", isOpen: after.isOpen });
  if (previous && before.state !== after.state && !after.isOpen) effects.push({ type: "completed" });
  for (const chatId of before.pending.filter((chatId) => !after.pending.includes(chatId))) {
    effects.push({ type: "pending_changed", chatId, isPending: false });
  }
  for (const chatId of after.pending.filter((chatId) => !before.pending.includes(chatId))) {
    effects.push({ type: "pending_changed", chatId, isPending: true });
    if (previous && isHeldRequest(previous)) effects.push({ type: "released", chatId });
  }
  if (String(before.workers) !== String(after.workers)) {
    effects.push({ type: "workers_changed", workers: after.workers });
  }
  if (before.isQueued || after.isQueued) effects.push({ type: "queue_changed", isQueued: after.isQueued });
  if (before.isHeldJob !== after.isHeldJob) effects.push({ type: "held_job_changed", isHeld: after.isHeldJob });
  if (before.activeClaimer !== after.activeClaimer) {
    if (before.activeClaimer) effects.push({ type: "claim_changed", chatId: before.activeClaimer, isActive: false });
    if (after.activeClaimer) effects.push({ type: "claim_changed", chatId: after.activeClaimer, isActive: true });
  }
  for (const chatId of previous ? next.to.slice(previous.to.length) : []) effects.push({ type: "joined", chatId });
  return effects;
}

function deriveState(summary: RequestSummary): DerivedState {
  const [state, workers, claimer] = [getRequestState(summary), getWorkers(summary), getClaimer(summary)];
  return {
    state,
    isOpen: isPendingState(state),
    pending: getPendingAssignees(summary),
    workers,
    activeClaimer: workers.find((chatId) => chatId === claimer),
    isQueued: isQueuedJob(summary),
    isHeldJob: getQueueState(summary) === "open" && isHeldRequest(summary),
  };
}
