import type { StoreReader, Transaction } from "../../kv/types.ts";
import { DEFAULT_PAGE_SIZE, MAX_SKIPPED_JOBS } from "../../limits.ts";
import type { Chat } from "../model/chat.ts";
import type { Counters } from "../model/counters.ts";
import { getChatGroups, type Group } from "../model/groups.ts";
import { getExcludedWorkers, type RequestSummary } from "../model/request_state.ts";
import { encodeChatKey } from "./key_encoding.ts";
import { keys, topics } from "./keys.ts";
import { createRecordCodec } from "./record_codec.ts";

const queueEntryCodec = createRecordCodec<QueueEntry>({ excludedWorkers: "barred" });

/** A job in a group's queue. */
export interface QueueEntry {
  readonly since: number;
  /** The chats that cannot claim the job, encoded with `encodeChatKey`. */
  readonly excludedWorkers: readonly string[];
  /** The timestamp at which the job last woke a member. */
  readonly wokeAt?: number;
}

export interface ReadyJob extends QueueEntry {
  readonly id: number;
  readonly group: Group;
}

/** Returns the topics that are published when a job is queued for one of the groups of `chat`. */
export function getQueueTopics(chat: Chat | undefined): string[] {
  return getChatGroups(chat).map(topics.queue);
}

/** Returns the oldest `limit` jobs that `chat` may claim, across all of its groups. */
export async function listReadyJobs(
  reader: StoreReader,
  chat: Chat | undefined,
  limit: number,
  after = 0,
): Promise<ReadyJob[]> {
  if (!chat) return [];
  const queues = await Promise.all(
    getChatGroups(chat).map((group) => listGroupReadyJobs(reader, group, chat, limit, after)),
  );
  return [...new Map(queues.flat().map((job) => [job.id, job])).values()].sort((a, b) => a.id - b.id).slice(0, limit);
}

/** Returns the number of jobs that `chat` may claim, capped at `DEFAULT_PAGE_SIZE`, or `undefined` for none. */
export async function countReadyJobs(reader: StoreReader, chat: Chat | undefined): Promise<number | undefined> {
  return (await listReadyJobs(reader, chat, DEFAULT_PAGE_SIZE)).length || undefined;
}

/** Returns the number of held jobs in the groups of `chat`, capped at `DEFAULT_PAGE_SIZE`, or `undefined` for none. */
export async function countHeldJobs(reader: StoreReader, chat: Chat): Promise<number | undefined> {
  const lists = getChatGroups(chat).map((group) => reader.list(keys.heldJobs(group), { limit: DEFAULT_PAGE_SIZE }));
  return Math.min(new Set((await Promise.all(lists)).flat().map(({ id }) => id)).size, DEFAULT_PAGE_SIZE) || undefined;
}

/**
 * Returns the first ready jobs that the inbox has not listed, including released jobs with a lower id than `shownJob`.
 */
export async function listUnshownJobs(
  reader: StoreReader,
  chat: Chat | undefined,
  { shownJob }: Counters,
): Promise<ReadyJob[]> {
  const [oldest, newer] = await Promise.all([
    listReadyJobs(reader, chat, DEFAULT_PAGE_SIZE),
    listReadyJobs(reader, chat, 2, shownJob?.id),
  ]);
  return [...oldest.filter(({ id, since }) => shownJob && id <= shownJob.id && since > shownJob.at), ...newer];
}

async function listGroupReadyJobs(
  reader: StoreReader,
  group: Group,
  chat: Chat,
  limit: number,
  after: number,
): Promise<ReadyJob[]> {
  const list = async (limit: number): Promise<ReadyJob[]> =>
    (await queueEntryCodec.list(reader, keys.queue(group), { after, limit }))
      .map(({ id, value }) => ({ ...value, id: Number(id), group }));
  const actorId = encodeChatKey(chat.id);
  const canClaim = ({ excludedWorkers }: ReadyJob): boolean => !excludedWorkers.includes(actorId);
  const first = await list(limit);
  return (first.length < limit || first.every(canClaim) ? first : await list(limit + MAX_SKIPPED_JOBS)).filter(
    canClaim,
  );
}

export function enqueueJob(tx: Transaction, job: RequestSummary, now: number): void {
  const entry = { since: now, excludedWorkers: getExcludedWorkers(job).map(encodeChatKey) };
  for (const group of job.groups ?? []) {
    saveQueueEntry(tx, group, job.id, entry);
    tx.publishTopic(topics.queue(group));
  }
}

export function dequeueJob(tx: Transaction, { id, groups = [] }: RequestSummary): void {
  for (const group of groups) tx.delete([...keys.queue(group), id]);
}

export function saveQueueEntry(tx: Transaction, group: Group, jobId: number, entry: QueueEntry): void {
  queueEntryCodec.set(tx, [...keys.queue(group), jobId], entry);
}

/** Returns the time at which the job entered its queues, or `undefined` if it is not queued. */
export async function getQueuedAt(reader: StoreReader, { id, groups }: RequestSummary): Promise<number | undefined> {
  return groups && (await queueEntryCodec.get(reader, [...keys.queue(groups[0]), id]))?.since;
}
