/** Finds the awaited requests that cannot close until their requester acts. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { ChatId } from "../../model/ids.ts";
import { getUnmetDependencies, type RequestSummary } from "../../model/request_state.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getOpenRequests, getWorkerEntries, listOpenRequests } from "../../storage/requests.ts";
import { assessRequests } from "../liveness/request_snapshots.ts";
import { isStallReported } from "./problem_reports.ts";

export interface AwaitedPartition {
  /** The ids of the awaited open requests that can close without action by the requester. */
  readonly pendingIds: number[];
  /** The ids of the blocked awaited requests, and of the requests that block them. */
  readonly blockedIds: number[];
}

/**
 * Partitions `ids` into pending and blocked requests. A request is blocked if it, or any of its transitive dependencies
 * sent by `requester`, has a failed dependency or a reported stall.
 */
export async function partitionAwaitedRequests(
  reader: StoreReader,
  mailbox: Mailbox,
  requester: ChatId,
  ids: readonly number[],
): Promise<AwaitedPartition> {
  const assessed = await assessRequests(reader, mailbox, await loadWithAncestors(reader, requester, ids));
  const causeIds = new Set<number>();
  await Promise.all(assessed.map(async ({ request, health: { failedDependencies, stoppedWorkers } }) => {
    const entries = stoppedWorkers.length > 0 ? await getWorkerEntries(reader, request) : [];
    const isCause = failedDependencies.length > 0 || stoppedWorkers.some((worker) => isStallReported(entries, worker));
    if (isCause) causeIds.add(request.id);
  }));
  // A dependency has a smaller id than its dependents, so one ascending pass propagates the block.
  const [requests, blocked] = [assessed.map(({ request }) => request).sort((a, b) => a.id - b.id), new Set(causeIds)];
  for (const request of requests) {
    if (getUnmetDependencies(request).some((id) => blocked.has(id))) blocked.add(request.id);
  }
  const awaited = new Set(ids);
  return {
    pendingIds: requests.map(({ id }) => id).filter((id) => awaited.has(id) && !blocked.has(id)),
    blockedIds: [...causeIds.union(blocked.intersection(awaited))],
  };
}

/** Returns the open requests of `requester` among `ids` and among their transitive unmet dependencies. */
async function loadWithAncestors(
  reader: StoreReader,
  requester: ChatId,
  ids: readonly number[],
): Promise<RequestSummary[]> {
  const requests = (await getOpenRequests(reader, ids)).filter(({ from }) => from === requester);
  const visited = new Set(ids);
  const unvisited = new Set(requests.flatMap(getUnmetDependencies)).difference(visited);
  // Page through the index in descending id order, so a dependency chain costs one round trip per page, not per
  // request.
  while (unvisited.size > 0) {
    const newestId = unvisited.values().reduce((a, b) => Math.max(a, b));
    const page = await listOpenRequests(reader, { before: newestId + 1, limit: MAX_PAGE_SIZE, reverse: true });
    for (const request of page) {
      if (!unvisited.has(request.id) || request.from !== requester) continue;
      requests.push(request);
      for (const id of getUnmetDependencies(request)) if (!visited.has(id)) unvisited.add(id);
    }
    const oldestReadId = page.length < MAX_PAGE_SIZE ? 0 : page[page.length - 1].id;
    for (const id of unvisited) if (id >= oldestReadId) unvisited.delete(id);
  }
  return requests;
}
