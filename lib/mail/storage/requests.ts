/** Stores requests, and keeps their indexes and counters consistent by applying the state machine's effects. */
import type { KeyRange, StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import type { ChatId } from "../model/ids.ts";
import { isRequest, type RequestMessage } from "../model/message.ts";
import type { RequestEffect } from "../model/request_effects.ts";
import { getDependencies, isOpenRequest, type RequestSummary } from "../model/request_state.ts";
import { type RequestEvent, transitionRequest } from "../model/request_transitions.ts";
import { rewindNotifiedId } from "../model/wake_policy.ts";
import { setOwed, updateCounters } from "./counters.ts";
import { deliverMessage } from "./deliveries.ts";
import { enqueueDependencyResolution } from "./dependency_resolutions.ts";
import { keys, topics } from "./keys.ts";
import { getMessage } from "./messages.ts";
import { dequeueJob, enqueueJob } from "./queues.ts";
import { trackRequester } from "./requesters.ts";
import { deleteFromWatches, updateWatches } from "./watches.ts";

/** A worker of a request, and the stall reports about that worker that the requester has received. */
export interface WorkerEntry {
  readonly chat: ChatId;
  /** The worker's `lastActiveAt` at the last report. */
  readonly reportedFor?: number;
  readonly reports?: number;
}

export async function getRequest(reader: StoreReader, id: number | undefined): Promise<RequestMessage | undefined> {
  const message = id === undefined ? undefined : await getMessage(reader, id);
  return isRequest(message) ? message : undefined;
}

/** Reads the index of open requests, which holds no message content. */
export async function getOpenRequest(reader: StoreReader, id: number): Promise<RequestSummary | undefined> {
  const summary = await reader.get<Omit<RequestSummary, "id">>([...keys.openRequests, id]);
  return summary && { ...summary, id };
}

/** Returns the open requests among `ids`. */
export async function getOpenRequests(reader: StoreReader, ids: readonly number[]): Promise<RequestSummary[]> {
  return (await Promise.all(ids.map((id) => getOpenRequest(reader, id)))).filter((summary) => summary !== undefined);
}

export async function listOpenRequests(reader: StoreReader, range?: KeyRange): Promise<RequestSummary[]> {
  const entries = await reader.list<Omit<RequestSummary, "id">>(keys.openRequests, range);
  return entries.map(({ id, value }) => Object.assign(value, { id: Number(id) }));
}

export async function getWorkerEntries(reader: StoreReader, { id, from }: RequestSummary): Promise<WorkerEntry[]> {
  return await reader.get<WorkerEntry[]>([...keys.inProgress(from), id]) ?? [];
}

export function saveWorkerEntries(
  tx: Transaction,
  { id, from }: RequestSummary,
  entries: readonly WorkerEntry[],
): void {
  setIndexEntry(tx, keys.inProgress(from), id, omitIfEmpty([...entries]));
}

/** Applies `event` to `current`, and stores the result with all of its effects. */
export async function applyRequestEvent(
  tx: Transaction,
  current: RequestMessage,
  event: RequestEvent,
  now: number,
): Promise<{ request: RequestMessage; effects: RequestEffect[] }> {
  const transition = transitionRequest(current, event);
  tx.set(keys.message(current.id), transition.request);
  await indexRequest(tx, transition.request, transition.effects, now);
  tx.publishTopic(topics.progress(current.from));
  return transition;
}

/** Updates the index entries of `summary` according to `effects`. */
export async function indexRequest(
  tx: Transaction,
  summary: RequestSummary,
  effects: readonly RequestEffect[],
  now: number,
): Promise<void> {
  const { id, from, to, groups, request } = summary;
  setIndexEntry(tx, keys.openRequests, id, isOpenRequest(summary) ? { from, to, groups, request } : undefined);
  // Effects can modify the same counters, so they are applied sequentially, after a concurrent prefetch of the
  // counters.
  for (const effect of effects) tx.prefetch(keys.counters("chatId" in effect ? effect.chatId : from));
  if (isOpenRequest(summary) || effects.length > 0) trackRequester(tx, from, now);
  await updateWatches(tx, summary);
  for (const effect of effects) await applyEffect(tx, summary, effect, now);
}

/** Deletes every index entry of `request`. Does not update counters. */
export async function unindexRequest(tx: Transaction, request: RequestSummary): Promise<void> {
  const { id, from, to, groups = [] } = request;
  if (isOpenRequest(request)) await deleteFromWatches(tx, request);
  const indexes = [
    keys.openRequests,
    keys.awaited(from),
    keys.inProgress(from),
    ...getDependencies(request).map(keys.dependents),
    ...to.map(keys.owed),
    ...groups.flatMap((group) => [keys.queue(group), keys.heldJobs(group)]),
  ];
  for (const index of indexes) tx.delete([...index, id]);
}

async function applyEffect(
  tx: Transaction,
  request: RequestSummary,
  effect: RequestEffect,
  now: number,
): Promise<unknown> {
  const { id, from, groups = [] } = request;
  switch (effect.type) {
    case "open_changed":
      for (const dependencyId of getDependencies(request)) {
        setIndexEntry(tx, keys.dependents(dependencyId), id, effect.isOpen ? 0 : undefined);
      }
      return await adjustCounter(tx, from, "awaited", effect.isOpen);
    case "completed":
      return await enqueueDependencyResolution(tx, id);
    case "pending_changed":
      return await setOwed(tx, effect.chatId, id, effect.isPending);
    case "released":
      await deliverMessage(tx, effect.chatId, id, { urgent: true, releasedAt: now });
      return await updateCounters(tx, effect.chatId, (counters) => rewindNotifiedId(counters, id));
    case "workers_changed": {
      const entries = await getWorkerEntries(tx, request);
      const getEntry = (chat: ChatId): WorkerEntry => entries.find((entry) => entry.chat === chat) ?? { chat };
      return saveWorkerEntries(tx, request, effect.workers.map(getEntry));
    }
    case "queue_changed":
      return effect.isQueued ? enqueueJob(tx, request, now) : dequeueJob(tx, request);
    case "held_job_changed":
      return groups.forEach((group) => setIndexEntry(tx, keys.heldJobs(group), id, effect.isHeld ? 0 : undefined));
    case "claim_changed":
      return await adjustCounter(tx, effect.chatId, "claimed", effect.isActive);
    case "joined":
      return tx.set([...keys.read(effect.chatId), id], {});
    case "job_answered":
      return await updateCounters(tx, effect.chatId, (counters) => delete counters.jobWakeAt);
  }
}

/** Deletes the entry if `value` is undefined. */
function setIndexEntry(tx: Transaction, index: StoreKey, id: number, value: unknown): void {
  if (value === undefined) tx.delete([...index, id]);
  else tx.set([...index, id], value);
}

function adjustCounter(
  tx: Transaction,
  chatId: ChatId,
  field: "awaited" | "claimed",
  isIncrement: boolean,
): Promise<unknown> {
  const change = isIncrement ? 1 : -1;
  return updateCounters(tx, chatId, (counters) => counters[field] = Math.max(0, (counters[field] ?? 0) + change));
}
