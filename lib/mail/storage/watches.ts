/** The index of watches. A request's entry in `keys.awaited` lists the ids of the watches that contain it. */
import type { KeyRange, StoreReader, Transaction } from "../../kv/types.ts";
import { hashSha256 } from "../../util/hash.ts";
import type { ChatId } from "../model/ids.ts";
import { getUnmetDependencies, isOpenRequest, type RequestSummary } from "../model/request_state.ts";
import { listWatchSubjects, type Watch, type WatchSubject } from "../model/request_watch.ts";
import { keys, topics } from "./keys.ts";
import { listIds } from "./message_ids.ts";
import { getMessages } from "./messages.ts";

/** A longer watch id is hashed, so that it fits a key. */
const MAX_WATCH_ID_CHARS = 160;

export interface WatchEntry extends Watch {
  readonly id: string;
}

export async function listWatches(reader: StoreReader, requester: ChatId): Promise<WatchEntry[]> {
  return (await reader.list<Watch>(keys.watches(requester))).map(({ id, value }) => ({ ...value, id: String(id) }));
}

export function getWatch(reader: StoreReader, requester: ChatId, watchId: string): Promise<Watch | undefined> {
  return reader.get<Watch>([...keys.watches(requester), watchId]);
}

export function listWatchedIds(
  reader: StoreReader,
  requester: ChatId,
  watchId: string,
  range: KeyRange,
): Promise<number[]> {
  return listIds(reader, keys.watchedRequests(requester, watchId), range);
}

/**
 * Updates the watch memberships of `request` to match its state. Keeps its entry in `keys.awaited` while the request is
 * open.
 */
export async function updateWatches(tx: Transaction, request: RequestSummary): Promise<void> {
  const { id, from: requester } = request;
  const [previousIds, dependencies] = await Promise.all([
    getRequestWatchIds(tx, request),
    getMessages(tx, getUnmetDependencies(request)),
  ]);
  const foreignIds = dependencies.filter(({ from }) => from !== requester).map(({ id }) => id);
  const subjects = new Map(listWatchSubjects(request, foreignIds).map((subject) => [encodeWatchId(subject), subject]));
  const addedIds = [...subjects.keys()].filter((watchId) => !previousIds.includes(watchId));
  await Promise.all([
    ...previousIds.filter((watchId) => !subjects.has(watchId)).map((watchId) => removeFromWatch(tx, request, watchId)),
    ...addedIds.map((watchId) => addToWatch(tx, request, watchId, subjects.get(watchId)!)),
  ]);
  if (isOpenRequest(request)) tx.set([...keys.awaited(requester), id], [...subjects.keys()]);
  else tx.delete([...keys.awaited(requester), id]);
  // Notify the requester's supervision, so that it subscribes to the subjects of `addedIds`.
  if (addedIds.length > 0) tx.publishTopic(topics.chat(requester));
}

/** Removes the deleted `request` from its watches. */
export async function deleteFromWatches(tx: Transaction, request: RequestSummary): Promise<void> {
  for (const watchId of await getRequestWatchIds(tx, request)) await removeFromWatch(tx, request, watchId);
}

export async function markWatchReported(
  tx: Transaction,
  requester: ChatId,
  watchId: string,
  now: number,
): Promise<void> {
  const watch = await getWatch(tx, requester, watchId);
  if (watch) saveWatch(tx, requester, watchId, { ...watch, unreportedCount: 0, reportedAt: now });
}

/**
 * Marks `request`, which was just added to its watch, as reported: the requester has been notified that no worker can
 * start it.
 */
export async function acknowledgeUnstartedRequest(
  tx: Transaction,
  request: RequestSummary,
  now: number,
): Promise<void> {
  for (const watchId of await getRequestWatchIds(tx, request)) {
    const watch = await getWatch(tx, request.from, watchId);
    if (!watch || watch.workers) continue;
    const reportedAt = watch.requestCount === 1 ? now : watch.reportedAt;
    saveWatch(tx, request.from, watchId, {
      ...watch,
      unreportedCount: Math.max(0, watch.unreportedCount - 1),
      reportedAt,
    });
  }
}

async function getRequestWatchIds(reader: StoreReader, { id, from }: RequestSummary): Promise<readonly string[]> {
  return await reader.get<string[]>([...keys.awaited(from), id]) ?? [];
}

async function addToWatch(
  tx: Transaction,
  request: RequestSummary,
  watchId: string,
  subject: WatchSubject,
): Promise<void> {
  const { requestCount = 0, unreportedCount = 0, reportedAt } = await getWatch(tx, request.from, watchId) ?? {};
  const workers = subject.type === "workers" ? subject.chatIds : undefined;
  const watch = { workers, requestCount: requestCount + 1, unreportedCount: unreportedCount + 1, reportedAt };
  saveWatch(tx, request.from, watchId, watch);
  tx.set([...keys.watchedRequests(request.from, watchId), request.id], 0);
}

async function removeFromWatch(tx: Transaction, { id, from }: RequestSummary, watchId: string): Promise<void> {
  const watch = await getWatch(tx, from, watchId);
  tx.delete([...keys.watchedRequests(from, watchId), id]);
  if (!watch) return;
  const requestCount = watch.requestCount - 1;
  saveWatch(tx, from, watchId, {
    ...watch,
    requestCount,
    unreportedCount: Math.min(watch.unreportedCount, requestCount),
  });
}

function saveWatch(tx: Transaction, requester: ChatId, watchId: string, watch: Watch): void {
  const key = [...keys.watches(requester), watchId];
  if (watch.requestCount > 0) tx.set(key, watch);
  else tx.delete(key);
}

function encodeWatchId(subject: WatchSubject): string {
  const id = JSON.stringify(Object.values(subject));
  return id.length <= MAX_WATCH_ID_CHARS ? id : hashSha256(id);
}
