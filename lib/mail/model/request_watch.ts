/**
 * A watch is a set of one requester's open requests that depend on the same chats, and so have the same health.
 * Supervision evaluates a sample of each watch, so its cost depends on the number of workers and not of requests.
 */
import type { Group } from "./groups.ts";
import type { ChatId } from "./ids.ts";
import {
  getExcludedWorkers,
  getPendingAssignees,
  getWorkers,
  isHeldRequest,
  isOpenRequest,
  isQueuedJob,
  type RequestSummary,
} from "./request_state.ts";
import type { Liveness } from "./worker_liveness.ts";

/** The chats, queue or dependencies on which the requests of a watch depend. */
export type WatchSubject =
  | { readonly type: "workers"; readonly chatIds: readonly ChatId[] }
  | { readonly type: "queue"; readonly groups: readonly Group[]; readonly excluded: readonly ChatId[] }
  | { readonly type: "assignees"; readonly chatIds: readonly ChatId[] }
  | { readonly type: "dependencies"; readonly ids: readonly number[] };

export interface Watch {
  /** Set if the subject is the workers. */
  readonly workers?: readonly ChatId[];
  readonly requestCount: number;
  /** The number of requests added since the requester was last notified of the watch's problem. */
  readonly unreportedCount: number;
  readonly reportedAt?: number;
}

/** `foreignDependencies` are the unmet dependencies that another chat requested. */
export function listWatchSubjects(request: RequestSummary, foreignDependencies: readonly number[]): WatchSubject[] {
  if (!isOpenRequest(request)) return [];
  if (isHeldRequest(request)) {
    return foreignDependencies.length > 0 ? [{ type: "dependencies", ids: foreignDependencies }] : [];
  }
  // All workers share one watch, so that a commit for a request with many recipients stays small.
  const workers = getWorkers(request);
  const subjects: WatchSubject[] = workers.length > 0 ? [{ type: "workers", chatIds: workers }] : [];
  if (isQueuedJob(request)) {
    return [...subjects, { type: "queue", groups: request.groups ?? [], excluded: getExcludedWorkers(request) }];
  }
  return subjects.length > 0 ? subjects : [{ type: "assignees", chatIds: getPendingAssignees(request) }];
}

/**
 * Whether every request in `watch` has been reported to the requester, and none of `chats` has been active since
 * `reportedAt`.
 */
export function isWatchReported({ unreportedCount, reportedAt }: Watch, chats: readonly Liveness[]): boolean {
  return unreportedCount === 0 && reportedAt !== undefined &&
    chats.every(({ lastActiveAt }) => lastActiveAt <= reportedAt);
}
