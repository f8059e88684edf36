/** The stored record of a request, and every query on it. No code outside `mail/model` reads its fields. */
import { MAX_JOB_ASSIGNEES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import type { Group } from "./groups.ts";
import type { ChatId } from "./ids.ts";
import { HUMAN } from "./users.ts";

export type RequestState = "open" | "working" | "needs_input" | "done" | "failed" | "rejected" | "cancelled";

/** In order of precedence: the first state that any assignee has is the state of the request. */
export const REQUEST_STATES: readonly RequestState[] = [
  "needs_input",
  "working",
  "open",
  "cancelled",
  "failed",
  "done",
  "rejected",
];

/** `pool` and `claimer` hold indexes into the message's `to`, and `states` is parallel to it. */
export interface RequestRecord {
  readonly states: readonly RequestState[];
  /** The recipients that share one assignment. A group member is added when it first reports a status. */
  readonly pool?: readonly number[];
  readonly claimer?: number;
  /** The state of a job's queue entry, which applies while the job has no claimer. */
  readonly job?: "open" | "cancelled" | "rejected";
  /** The ids of all dependencies. */
  readonly needs?: readonly number[];
  /** The ids of the dependencies that are not done. Absent once the request is unblocked. */
  readonly heldBy?: readonly number[];
  /** The indexes of the recipients whose state is `failed` or `rejected` because the user stopped their run. */
  readonly stopped?: readonly number[];
  /** The indexes of the named recipients whose assignment a handoff has moved to another recipient. */
  readonly reassigned?: readonly number[];
  /** The id of the handoff that last moved an assignment. */
  readonly handoffId?: number;
  /** Set if the request is a handoff: the chat whose work it continues, and the ids of that chat's listed mail. */
  readonly handoff?: { readonly source: ChatId; readonly related: readonly number[] };
}

/** The fields of a message that determine the state of its request. */
export interface RequestSummary {
  readonly id: number;
  readonly from: ChatId;
  readonly to: readonly ChatId[];
  readonly groups?: readonly Group[];
  readonly request: RequestRecord;
}

/** A message that may be a request. */
type MaybeRequest = Pick<RequestSummary, "to"> & { readonly request?: RequestRecord };

export interface Assignment {
  readonly assignee: ChatId;
  readonly state: RequestState;
}

export function isRequestState(word: string): word is RequestState {
  return (REQUEST_STATES as readonly string[]).includes(word);
}

export function parseStatus(input: string): RequestState {
  const word = input.trim().toLowerCase().replace(/[\s-]/g, "_");
  if (isRequestState(word)) return word;
  throw new AppError(
    "bad_status",
    `${JSON.stringify(input.slice(0, 40))} is not a status. Use working, needs_input, done, failed or rejected; ` +
      "a request's sender may use cancelled or open.",
  );
}

export function isPendingState(state: RequestState): boolean {
  return state === "open" || state === "working" || state === "needs_input";
}

export function isUnsuccessfulState(status: string | undefined): boolean {
  return status === "failed" || status === "rejected" || status === "cancelled";
}

/** Whether `status` closes the assignment of the assignee that reports it. */
export function isClosingStatus(status: string | undefined): boolean {
  return status === "done" || status === "failed" || status === "rejected";
}

/** Returns the record of a new request with `recipientCount` named assignees. */
export function createRequestRecord(
  recipientCount: number,
  hasQueue: boolean,
  dependencies: readonly { readonly id: number; readonly state: RequestState }[],
): RequestRecord {
  return {
    states: Array.from({ length: recipientCount }, () => "open"),
    job: hasQueue ? "open" : undefined,
    needs: omitIfEmpty(dependencies.map(({ id }) => id)),
    heldBy: omitIfEmpty(dependencies.filter(({ state }) => state !== "done").map(({ id }) => id)),
  };
}

/**
 * Whether the recipient at `index` has an assignment. A pool's assignment belongs to `claimer` if set, otherwise to the
 * queue if `job` is set, otherwise to all pool members.
 */
export function isAssignee({ pool, claimer, job, reassigned }: RequestRecord, index: number): boolean {
  if (!pool?.includes(index)) return !reassigned?.includes(index);
  return claimer === undefined ? job === undefined : claimer === index;
}

/** Returns the assignees whose state satisfies `predicate`. */
export function getAssignees(
  { to, request }: RequestSummary,
  predicate: (state: RequestState) => boolean = () => true,
): ChatId[] {
  return to.filter((_, index) => isAssignee(request, index) && predicate(request.states[index]));
}

/** Returns the current assignments, and those that group members have rejected. */
export function listAssignments({ to, request }: RequestSummary): Assignment[] {
  return to.map((assignee, index) => ({ assignee, state: request.states[index] }))
    .filter(({ state }, index) =>
      isAssignee(request, index) || (state === "rejected" && request.pool?.includes(index))
    );
}

/** Returns the state last recorded for `chatId`, or `undefined` if it is not a recipient. */
export function getRecipientState({ to, request }: RequestSummary, chatId: ChatId): RequestState | undefined {
  return request.states[to.indexOf(chatId)];
}

/** Returns the assignees whose reply is pending. Empty for a held request. */
export function getPendingAssignees(summary: RequestSummary): ChatId[] {
  return isHeldRequest(summary) ? [] : getAssignees(summary, isPendingState);
}

/** Returns the assignees that have started and not finished. */
export function getWorkers(summary: RequestSummary): ChatId[] {
  return getAssignees(summary, (state) => state === "working" || state === "needs_input");
}

/** Returns the assignees that wait for an answer from the requester. */
export function getAssigneesNeedingInput(summary: RequestSummary): ChatId[] {
  return getAssignees(summary, (state) => state === "needs_input");
}

/** Returns the recipients whose run the user stopped. */
export function getStoppedByUser({ to, request }: RequestSummary): ChatId[] {
  return request.stopped?.map((index) => to[index]) ?? [];
}

/** Whether an assignee failed the request or all rejected it. A run that the user stopped is not a failure. */
export function hasFailure(summary: RequestSummary): boolean {
  const stoppedIds = getStoppedByUser(summary);
  return getAssignees(summary, (state) => state === "failed").some((chatId) => !stoppedIds.includes(chatId)) ||
    (getRequestState(summary) === "rejected" && stoppedIds.length === 0);
}

export function getClaimer({ to, request }: RequestSummary): ChatId | undefined {
  return request.claimer === undefined ? undefined : to[request.claimer];
}

export function getRequestState(summary: RequestSummary): RequestState {
  const { request } = summary;
  const states = request.states.filter((_, index) => isAssignee(request, index));
  const queueState = getQueueState(summary);
  return REQUEST_STATES.find((state) => state === queueState || states.includes(state)) ?? "open";
}

/** Returns the state of an unclaimed job's queue entry, or `undefined` for any other request. */
export function getQueueState({ request }: RequestSummary): RequestRecord["job"] {
  return request.claimer === undefined ? request.job : undefined;
}

/** Returns the request's state as a dependency: `done` only if no assignee failed or rejected the request. */
export function getDependencyState(summary: RequestSummary): RequestState {
  const state = getRequestState(summary);
  return state === "done" && getAssignees(summary, isUnsuccessfulState).length > 0 ? "rejected" : state;
}

/** Returns the assignees that reopening skips: those in the state `done`, unless all assignees are in that state. */
export function getCompletedAssignees(summary: RequestSummary): ChatId[] {
  return getDependencyState(summary) === "done" ? [] : getAssignees(summary, (state) => state === "done");
}

export function isOpenRequest(summary: RequestSummary): boolean {
  return isPendingState(getRequestState(summary));
}

/** Whether the request is undelivered because a dependency is not done. */
export function isHeldRequest({ request }: Pick<MaybeRequest, "request">): boolean {
  return request?.heldBy !== undefined;
}

export function getDependencies({ request }: MaybeRequest): readonly number[] {
  return request?.needs ?? [];
}

/** Returns the ids of the dependencies that block an open request. */
export function getUnmetDependencies(summary: RequestSummary): readonly number[] {
  const { heldBy } = summary.request;
  return heldBy && isOpenRequest(summary) ? heldBy : [];
}

/** Whether the message is a request with a single assignment that any pool member can claim. */
export function isJob({ request }: MaybeRequest): boolean {
  return request?.job !== undefined || request?.pool !== undefined;
}

/** Whether the message is a job that group members claim from a queue. */
export function hasQueue({ request }: MaybeRequest): boolean {
  return request?.job !== undefined;
}

/** Whether the request is a job that a member can claim now. */
export function isQueuedJob(summary: RequestSummary): boolean {
  return getQueueState(summary) === "open" && !isHeldRequest(summary);
}

/** Whether the request is an unclaimed job without a queue, and `chatId` is in its pool. */
export function isOfferedTo(summary: RequestSummary, chatId: ChatId): boolean {
  return !hasQueue(summary) && !getClaimer(summary) && getPoolMembers(summary).includes(chatId);
}

/** Returns the chats that are recipients as members of a job's groups. */
export function getPoolMembers({ to, request }: MaybeRequest): ChatId[] {
  return request?.pool?.map((index) => to[index]) ?? [];
}

/** Returns the recipients, except for those whose assignment a handoff has moved. */
export function getCurrentRecipients({ to, request }: MaybeRequest): ChatId[] {
  return to.filter((_, index) => !request?.reassigned?.includes(index));
}

/** Returns the current recipients other than the members that joined a job through its queue. */
export function getNamedRecipients(message: MaybeRequest): ChatId[] {
  const members = hasQueue(message) ? getPoolMembers(message) : [];
  return getCurrentRecipients(message).filter((chatId) => !members.includes(chatId));
}

/** Returns the remaining capacity of a job's pool under `MAX_JOB_ASSIGNEES`, or 0 for a request without a queue. */
export function countFreePoolSlots(message: MaybeRequest): number {
  return hasQueue(message) ? Math.max(0, MAX_JOB_ASSIGNEES - getPoolMembers(message).length) : 0;
}

/** Returns the chats that cannot claim a job: its requester, its named assignees and the members that rejected it. */
export function getExcludedWorkers({ from, to, request: { pool, states } }: RequestSummary): ChatId[] {
  return [from, ...to.filter((_, index) => !pool?.includes(index) || states[index] === "rejected")];
}

/**
 * Whether the job had a claimer in the record version `earlier`. If `earlier` is undefined, infers the result from
 * `pool`.
 */
export function hadClaimer({ request: { pool = [], claimer } }: RequestSummary, earlier?: RequestRecord): boolean {
  return earlier ? earlier.claimer !== undefined : pool.some((index) => index !== claimer);
}

/** Returns the statuses that `userId` may reply with. The first is the default, and "" is a reply without a status. */
export function listAllowedStatuses(summary: RequestSummary, userId: ChatId): readonly (RequestState | "")[] {
  if (getPendingAssignees(summary).includes(userId)) {
    return ["done", "", "working", "needs_input", "failed", "rejected"];
  }
  if (summary.from !== userId && userId !== HUMAN) return [""];
  return isOpenRequest(summary) ? ["", "cancelled", "open"] : ["", "open"];
}

/** Whether `chatId` has an assignment that it has not started, even if the request is held. */
export function isUnstartedAssignee(summary: RequestSummary, chatId: ChatId): boolean {
  return getAssignees(summary, (state) => state === "open").includes(chatId);
}

/** Whether `chatId`, as a member of the job's groups, may claim the job now or after the job is requeued. */
export function canClaimJob(summary: RequestSummary, chatId: ChatId): boolean {
  return hasQueue(summary) && isOpenRequest(summary) && !getExcludedWorkers(summary).includes(chatId);
}
