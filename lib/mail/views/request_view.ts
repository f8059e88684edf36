/** The shared view of a request's state and health. Every tool result, command and page renders a subset of it. */
import type { StoreReader } from "../../kv/types.ts";
import { INACTIVITY_TIMEOUT_MS, MAX_RESULT_BODY_CHARS } from "../../limits.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import { buildPauseView, type PauseView } from "../model/agent_pause.ts";
import type { ChatId } from "../model/ids.ts";
import { isRequest } from "../model/message.ts";
import {
  getAssignees,
  getClaimer,
  getQueueState,
  getRequestState,
  getStoppedByUser,
  getUnmetDependencies,
  isHeldRequest,
  isPendingState,
  isQueuedJob,
  isUnsuccessfulState,
  listAssignments,
  type RequestState,
  type RequestSummary,
} from "../model/request_state.ts";
import { isStopped, type Liveness } from "../model/worker_liveness.ts";
import { type AssessedRequest, assessRequests } from "../services/liveness/request_snapshots.ts";
import type { ChatStatus } from "../services/liveness/session_liveness.ts";
import { listOpenQuestions } from "../services/requests/open_questions.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { getMessages } from "../storage/messages.ts";
import type { AddressFormatter } from "./address_formatter.ts";

/** Maximum number of names in each list of `RequestProgress`. */
const MAX_PROGRESS_NAMES = 10;

/** The progress summary of one request in a result. */
export interface RequestProgress {
  readonly id: number;
  readonly state: RequestState;
  readonly claimed_by?: string;
  /** The pending assignees. */
  readonly owed_by?: readonly string[];
  /** The pending assignees that have stopped. */
  readonly inactive?: readonly string[];
  /** Those of `inactive` that are running, but blocked by an API error. */
  readonly blocked?: readonly string[];
  /** Set if a worker has stopped. */
  readonly stalled?: true;
  /** The assignees that failed or rejected the request, unless `state` already indicates that outcome. */
  readonly failed_by?: readonly string[];
  /** The unmet dependencies. */
  readonly held_by?: readonly number[];
  /** The unmet dependencies that closed unsuccessfully or were pruned. */
  readonly blocked_by?: readonly number[];
  /** For a queued job: the number of members that may claim it, and the number of those that have not stopped. */
  readonly queued?: { readonly members: number; readonly running: number };
  /** Set if only paused agents can advance the request: the pause that ends first. */
  readonly paused?: PauseView;
}

/** The assignees that are in one state. */
export interface AssignmentGroupView {
  /** `stopped` means that the user stopped the run. */
  readonly state: RequestState | "queued" | "held" | "stopped";
  /**
   * Up to `nameLimit` chats, or the groups of an unclaimed job. `stopped` marks a stopped pending assignee, and `blocked`
   * one that an API error has stopped.
   */
  readonly chats: readonly { readonly name: string; readonly stopped?: true; readonly blocked?: true }[];
  readonly count: number;
  /** For `needs_input`: the recipients of the questions, unless the requester is the only one. */
  readonly waits_for?: readonly string[];
}

export interface RequestView {
  readonly progress: RequestProgress;
  readonly pendingAssignees: readonly { readonly name: string; readonly status: ChatStatus; readonly blocked?: true }[];
  readonly assignmentGroups: readonly AssignmentGroupView[];
}

/** `nameLimit` bounds the names in `pendingAssignees` and in each assignment group. */
export async function buildRequestView(
  assessed: AssessedRequest,
  formatter: AddressFormatter,
  now: number,
  nameLimit: number = 0,
): Promise<RequestView> {
  const [progress, pendingAssignees, assignmentGroups] = await Promise.all([
    buildProgress(assessed, formatter),
    Promise.all(
      assessed.snapshot.assignees.slice(0, nameLimit).map(async (liveness) => (
        {
          name: await formatter.formatAddress(liveness.chatId),
          status: toChatStatus(liveness, now),
          ...liveness.apiError && { blocked: true as const },
        }
      )),
    ),
    buildAssignmentGroups(assessed, formatter, nameLimit),
  ]);
  return { progress, pendingAssignees, assignmentGroups };
}

/** Assesses `requests` in one batch, and returns their views in the same order. */
export async function readRequestViews(
  reader: StoreReader,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  requests: readonly RequestSummary[],
  nameLimit?: number,
): Promise<RequestView[]> {
  const assessed = await assessRequests(reader, mailbox, requests);
  return await Promise.all(assessed.map(async (entry) => {
    const view = await buildRequestView(entry, formatter, mailbox.now(), nameLimit);
    const askedIds = nameLimit ? await listAskedIds(reader, entry.request) : [];
    if (askedIds.every((id) => id === entry.request.from)) return view;
    const waits_for = await formatter.formatAddresses(askedIds.slice(0, nameLimit));
    const assignmentGroups = view.assignmentGroups.map((it) => it.state === "needs_input" ? { ...it, waits_for } : it);
    return { ...view, assignmentGroups };
  }));
}

async function listAskedIds(reader: StoreReader, request: RequestSummary): Promise<ChatId[]> {
  return [...new Set((await listOpenQuestions(reader, request)).flatMap(({ to }) => to))];
}

/** Returns the progress of each stored request in `ids`. Other ids are skipped. */
export async function readRequestProgress(
  reader: StoreReader,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  ids: readonly number[],
): Promise<RequestProgress[]> {
  const requests = (await getMessages(reader, ids)).filter(isRequest);
  return (await readRequestViews(reader, mailbox, formatter, requests)).map(({ progress }) => progress);
}

export function hasRequestFailed({ state, failed_by, blocked_by }: RequestProgress): boolean {
  return isUnsuccessfulState(state) || failed_by !== undefined || blocked_by !== undefined;
}

/**
 * Returns the `lines` that fit in half of `MAX_RESULT_BODY_CHARS`, sorted by id. Failed, stalled and `needs_input`
 * requests have the highest priority, followed by the other open requests.
 */
export function truncateProgressList(lines: readonly RequestProgress[]): RequestProgress[] {
  const getPriority = (line: RequestProgress): number =>
    hasRequestFailed(line) || line.stalled || line.state === "needs_input" ? 0 : isPendingState(line.state) ? 1 : 2;
  let remainingChars = MAX_RESULT_BODY_CHARS / 2;
  return lines.toSorted((a, b) => getPriority(a) - getPriority(b) || a.id - b.id)
    .filter((line) => (remainingChars -= JSON.stringify(line).length + 1) >= 0).sort((a, b) => a.id - b.id);
}

async function buildProgress(
  { request, snapshot, health }: AssessedRequest,
  formatter: AddressFormatter,
): Promise<RequestProgress> {
  const [state, claimer, { assignees, members }] = [getRequestState(request), getClaimer(request), snapshot];
  const formatNames = (ids: readonly ChatId[]): Promise<string[]> | undefined =>
    ids.length > 0 ? formatter.formatAddresses(ids.slice(0, MAX_PROGRESS_NAMES)) : undefined;
  return {
    id: request.id,
    state,
    claimed_by: claimer && await formatter.formatAddress(claimer),
    owed_by: await formatNames(assignees.map(({ chatId }) => chatId)),
    inactive: await formatNames(assignees.filter(isStopped).map(({ chatId }) => chatId)),
    blocked: await formatNames(assignees.filter(({ apiError }) => apiError).map(({ chatId }) => chatId)),
    stalled: health.stoppedWorkers.length > 0 || undefined,
    failed_by: await formatNames(isUnsuccessfulState(state) ? [] : getAssignees(request, isUnsuccessfulState)),
    held_by: omitIfEmpty([...getUnmetDependencies(request)]),
    blocked_by: omitIfEmpty([...health.failedDependencies]),
    queued: members && { members: members.length, running: members.filter((it) => !isStopped(it)).length },
    paused: health.pause && buildPauseView(health.pause),
  };
}

async function buildAssignmentGroups(
  { request, snapshot }: AssessedRequest,
  formatter: AddressFormatter,
  nameLimit: number,
): Promise<AssignmentGroupView[]> {
  const toShownState = (state: RequestState): AssignmentGroupView["state"] =>
    isHeldRequest(request) && isPendingState(state) ? "held" : state;
  const stoppedByUser = getStoppedByUser(request);
  const stoppedAssignees = new Map(snapshot.assignees.filter(isStopped).map((liveness) => [liveness.chatId, liveness]));
  const byState = Map.groupBy(
    listAssignments(request),
    ({ assignee, state }) => stoppedByUser.includes(assignee) ? "stopped" : toShownState(state),
  );
  const groups = await Promise.all([...byState].map(async ([state, assignments]) => ({
    state,
    chats: await Promise.all(
      assignments.slice(0, nameLimit).map(async ({ assignee }) => (
        {
          name: await formatter.formatAddress(assignee),
          stopped: stoppedAssignees.has(assignee) || undefined,
          ...stoppedAssignees.get(assignee)?.apiError && { blocked: true as const },
        }
      )),
    ),
    count: assignments.length,
  })));
  const queueState = getQueueState(request);
  if (!queueState || queueState === "rejected") return groups;
  const queues = request.groups ?? [];
  const chats = await Promise.all(
    queues.slice(0, nameLimit && queues.length).map(async (group) => ({
      name: await formatter.formatGroupAddress(group),
    })),
  );
  return [...groups, {
    state: isQueuedJob(request) ? "queued" : toShownState(queueState),
    chats,
    count: queues.length,
  }];
}

function toChatStatus({ kind, state, lastActiveAt }: Liveness, now: number): ChatStatus {
  if (state === "stopped") return "inactive";
  return state === "running" && (kind === "run" || now - lastActiveAt < INACTIVITY_TIMEOUT_MS) ? "active" : "idle";
}
