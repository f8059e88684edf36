/** The request state machine. docs/teams.md shows its diagram and table. */
import { MAX_JOB_ASSIGNEES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import { applyReassignment, type ReassignEvent } from "./handoff.ts";
import type { ChatId } from "./ids.ts";
import { listRequestEffects, type RequestEffect } from "./request_effects.ts";
import {
  countFreePoolSlots,
  getClaimer,
  getCompletedAssignees,
  getExcludedWorkers,
  getNamedRecipients,
  getPoolMembers,
  getRequestState,
  hasQueue,
  isAssignee,
  isOpenRequest,
  isUnsuccessfulState,
  type RequestRecord,
  type RequestState,
  type RequestSummary,
} from "./request_state.ts";

/** A status that an assignee reports. */
export type ReportedStatus = Exclude<RequestState, "open" | "cancelled">;

/** The causes of a change to one assignment. `reconsider` precedes a report by a member that had rejected a job. */
export type AssignmentTrigger = ReportedStatus | "answer" | "cancel" | "reopen" | "reconsider";

const FROM_PENDING = {
  working: "working",
  needs_input: "needs_input",
  done: "done",
  failed: "failed",
  rejected: "rejected",
  cancel: "cancelled",
  reopen: "open",
} as const;

/** The next state of an assignment, by its state and the trigger. A missing entry is a forbidden transition. */
export const TRANSITIONS: Readonly<Record<RequestState, Partial<Record<AssignmentTrigger, RequestState>>>> = {
  open: FROM_PENDING,
  working: FROM_PENDING,
  needs_input: { ...FROM_PENDING, answer: "working" },
  done: { reopen: "open" },
  failed: { reopen: "open" },
  rejected: { reopen: "open", reconsider: "open" },
  cancelled: { reopen: "open" },
};

/** An assignee or a group member reports a status. */
export interface ReportEvent {
  readonly type: "report";
  readonly actor: ChatId;
  readonly status: ReportedStatus;
  /** Whether `actor` is in one of the job's groups. */
  readonly isGroupMember?: boolean;
  /** For `rejected`: the current members of the job's groups. */
  readonly groupMembers?: readonly ChatId[];
  /** The claimer's address, formatted relative to `actor`, for the error message. */
  readonly claimerAddress?: string;
  /** Set when the mailbox closes the assignment of an agent that will never run. Also applies to a held request. */
  readonly isWithdrawal?: boolean;
  /** Set if the status closes the assignment because the user stopped the agent's run. */
  readonly isStoppedByUser?: boolean;
}

/** The author of a cancellation or a reopening. */
interface Controller {
  readonly actor: ChatId;
  /** Set for the mailbox's owner at a terminal or the dashboard, who controls every request. */
  readonly isInteractiveOwner?: boolean;
}

export type RequestEvent =
  | ReportEvent
  | ReassignEvent
  | Controller & { readonly type: "cancel" }
  | Controller & { readonly type: "reopen"; readonly forgottenChats: readonly ChatId[] }
  /** The claimer of a job gives it back to the queue, and may claim it again. */
  | { readonly type: "requeue" }
  | { readonly type: "answer"; readonly assignees: readonly ChatId[] }
  | { readonly type: "dependency_done"; readonly dependencyId: number };

/** `answers` is the id of the nearest ancestor request in the reply chain. */
type TransitionSubject = RequestSummary & { readonly answers?: number };
type RequestChange = Partial<RequestRecord> & { readonly to?: readonly ChatId[] };

/** Returns the request after `event`, and the effects that storage must apply. Throws if `event` is forbidden. */
export function transitionRequest<Subject extends TransitionSubject>(
  current: Subject,
  event: RequestEvent,
): { request: Subject; effects: RequestEffect[] } {
  const { to = current.to, ...fields } = computeChange(current, event);
  const request = { ...current, to, request: { ...current.request, ...fields } };
  const effects = listRequestEffects(current, request);
  if (event.type === "report" && getPoolMembers(request).includes(event.actor)) {
    effects.push({ type: "job_answered", chatId: event.actor });
  }
  return { request, effects };
}

function computeChange(current: TransitionSubject, event: RequestEvent): RequestChange {
  switch (event.type) {
    case "report":
      return applyReport(current.to.includes(event.actor) ? current : joinPool(current, event), event);
    case "reassign":
      return applyReassignment(current, event);
    case "cancel":
      return applyCancel(current, event);
    case "reopen":
      return applyReopen(current, event, event.forgottenChats);
    case "requeue":
      return {
        states: applyTrigger(current, "reopen", (chatId) => chatId === getClaimer(current)),
        claimer: undefined,
        job: "open",
      };
    case "answer":
      return { states: applyTrigger(current, "answer", (chatId) => event.assignees.includes(chatId)) };
    case "dependency_done":
      return { heldBy: omitIfEmpty(current.request.heldBy?.filter((id) => id !== event.dependencyId) ?? []) };
  }
}

/** Returns the states after `trigger` for the selected recipients. A state without such a transition is kept. */
function applyTrigger(
  { to, request }: RequestSummary,
  trigger: AssignmentTrigger,
  isSelected: (chatId: ChatId) => boolean = () => true,
): RequestState[] {
  return request.states.map((state, index) =>
    isSelected(to[index]) && !request.reassigned?.includes(index) && TRANSITIONS[state][trigger] || state
  );
}

function applyCancel(current: RequestSummary, controller: Controller): RequestChange {
  requireControl(current, controller, "cancelled");
  if (!isOpenRequest(current)) throw createClosedError(current.id, getRequestState(current));
  return { states: applyTrigger(current, "cancel"), job: current.request.job && "cancelled" };
}

function applyReopen(
  current: RequestSummary,
  controller: Controller,
  forgottenChats: readonly ChatId[],
): RequestChange {
  const { id, to, request } = current;
  requireControl(current, controller, "open");
  if (isPoolFull(current)) {
    throw new AppError(
      "too_large",
      `Nothing was sent: ${MAX_JOB_ASSIGNEES} chats have had job #${id}. Send a new one.`,
    );
  }
  const completed = getCompletedAssignees(current);
  // A deleted chat's assignment would stay pending indefinitely. A queue member has no assignment until it claims.
  const abandoned = getNamedRecipients(current).filter((id) => forgottenChats.includes(id) && !completed.includes(id));
  const states = applyTrigger(current, "reopen", (chatId) => !completed.includes(chatId))
    .map((state, index) => abandoned.includes(to[index]) ? "rejected" : state);
  if (!request.job && !states.includes("open")) {
    throw new AppError("unknown_chat", `Nothing was sent: whoever had #${id} has been forgotten. Send a new request.`);
  }
  const claimer = completed.some((chatId) => chatId === getClaimer(current)) ? request.claimer : undefined;
  return { states, claimer, job: request.job && "open", heldBy: undefined, stopped: undefined };
}

function applyReport(current: RequestSummary, event: ReportEvent): RequestChange {
  const { to, request } = current;
  const index = to.indexOf(event.actor);
  const isPoolMember = request.pool?.includes(index) ?? false;
  const states = request.states.with(index, requireReportedState(current, event, index, isPoolMember));
  const stopped = [
    ...request.stopped?.filter((other) => other !== index) ?? [],
    ...event.isStoppedByUser ? [index] : [],
  ];
  const change = { to, pool: request.pool, states, stopped: omitIfEmpty(stopped) };
  if (!isPoolMember) return change;
  if (event.status !== "rejected") return { ...change, claimer: index };

  const excluded = getExcludedWorkers({ ...current, request: { ...request, states } });
  const hasCandidate = event.groupMembers?.some((chatId) => !excluded.includes(chatId)) && !isPoolFull(current);
  const claimer = request.claimer === index ? undefined : request.claimer;
  return { ...change, claimer, job: request.job && (hasCandidate ? "open" : "rejected") };
}

/** Returns the next state of the assignment at `index`. Throws if the reported transition is forbidden. */
function requireReportedState(
  current: RequestSummary,
  { status, claimerAddress, isWithdrawal }: ReportEvent,
  index: number,
  isPoolMember: boolean,
): RequestState {
  const { id, request } = current;
  if (request.reassigned?.includes(index)) {
    throw new AppError("claimed", `Nothing was sent: the user has handed #${id} to another chat. Leave it.`);
  }
  if (request.claimer !== undefined && !isAssignee(request, index) && status !== "rejected") {
    throw new AppError("claimed", `Nothing was sent: "${claimerAddress}" has claimed job #${id}. Leave it.`);
  }
  const state = request.states[index];
  const nextState = TRANSITIONS[isPoolMember && TRANSITIONS[state].reconsider || state][status];
  if (!nextState) throw createClosedError(id, state);
  if (request.job === "cancelled" || request.states.includes("cancelled")) throw createClosedError(id, "cancelled");
  if (request.heldBy && !(isWithdrawal && isUnsuccessfulState(status))) {
    throw new AppError(
      "held",
      `Nothing was sent: #${id} is held until #${request.heldBy.join(", #")} is done. Leave it.`,
    );
  }
  return nextState;
}

/** Adds a group member to the recipients of a job. */
function joinPool(current: TransitionSubject, { actor, isGroupMember }: ReportEvent): RequestSummary {
  const { id, from, to, request, answers } = current;
  if (from === actor || !request.job || !isGroupMember) {
    const hint = from === actor ? 'As its sender you can say "cancelled" or "open"' : "It was not sent to you";
    const outerHint = from === actor && answers ? ` A status for #${answers} needs that id as reply_to.` : "";
    throw new AppError("bad_status", `You do not owe request #${id}. ${hint}; or reply without a status.${outerHint}`);
  }
  if (isPoolFull(current)) throw createClosedError(id, getRequestState(current));
  const joined = { ...request, states: [...request.states, "open" as const], pool: [...request.pool ?? [], to.length] };
  return { ...current, to: [...to, actor], request: joined };
}

function isPoolFull(summary: RequestSummary): boolean {
  return hasQueue(summary) && countFreePoolSlots(summary) === 0;
}

function requireControl({ id, from }: RequestSummary, controller: Controller, status: RequestState): void {
  if (from === controller.actor || controller.isInteractiveOwner) return;
  throw new AppError(
    "bad_status",
    `Only the sender of request #${id}, or the mailbox's owner at a terminal or the dashboard, can say "${status}".`,
  );
}

function createClosedError(id: number, state: RequestState): AppError {
  return new AppError(
    "request_closed",
    `Nothing was sent: request #${id} is already ${state}. Reply without a status.`,
  );
}
