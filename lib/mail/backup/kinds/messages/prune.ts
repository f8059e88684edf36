import { discardBlob, listUnreferencedBlobs, releaseBlob } from "../../../../kv/blob.ts";
import { scanPages } from "../../../../kv/pagination.ts";
import type { Store, StoreReader, Transaction } from "../../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE, ORPHAN_BLOB_AGE_MS } from "../../../../limits.ts";
import { isRequest, type Message } from "../../../model/message.ts";
import { isCompletionReply } from "../../../model/message_kinds.ts";
import { hasQueue } from "../../../model/request_state.ts";
import { creditMessage } from "../../../services/tokens/quotas.ts";
import { invalidateIndexers } from "../../../storage/bulk_indexes.ts";
import { getCompletionIndex } from "../../../storage/completions.ts";
import { listBlobs } from "../../../storage/content.ts";
import { getDeliveries } from "../../../storage/deliveries.ts";
import { keys } from "../../../storage/keys.ts";
import { type Mailbox, requireReady } from "../../../storage/mailbox.ts";
import { getMessage, getMessages } from "../../../storage/messages.ts";
import { listRequestReplies } from "../../../storage/request_replies.ts";
import { unindexRequest } from "../../../storage/requests.ts";
import { pruneIndex } from "../../../storage/search_index.ts";
import type { PruneOptions } from "../../kind.ts";

export interface MailPruneResult {
  readonly messages: number;
  /**
   * The number of old messages kept because they are unread. `kept_open` counts those of requests that are open,
   * depended on or recently closed.
   */
  readonly kept_unread: number;
  readonly kept_open: number;
  readonly orphaned_payloads: number;
}

type PruneDecision = "messages" | "kept_unread" | "kept_open";

interface RetentionPolicy {
  readonly before: number;
  /** The ids of the threads that have an open request. */
  readonly threads: ReadonlySet<number>;
}

/** Deletes read messages older than `before` that belong to no open request, and blobs orphaned by a crash. */
export async function pruneMessages(
  mailbox: Mailbox,
  { before, confirmed, onProgress }: PruneOptions,
): Promise<MailPruneResult> {
  const { store, now } = mailbox;
  const orphanedBefore = Math.max(before, now() - ORPHAN_BLOB_AGE_MS);
  const orphaned_payloads = (await listUnreferencedBlobs(store, orphanedBefore)).length;
  const counts = { messages: 0, kept_unread: 0, kept_open: 0 };
  const lastId = await store.getLastId();
  const retention = { before, threads: await listOpenThreads(store) };

  // The clock is not monotonic, so a message with a higher id may have an earlier timestamp.
  for await (const page of scanPages<Message>(store, keys.messages, { before: lastId + 1 })) {
    const old = page.map(({ value }) => value).filter(({ at }) => at < before);
    const decisions = confirmed
      ? await Promise.all(old.map((message) => removeIfPrunable(mailbox, message, retention)))
      : await store.read((reader) => Promise.all(old.map((message) => getPruneDecision(reader, message, retention))));
    for (const decision of decisions) counts[decision]++;
    onProgress?.(Number(page[page.length - 1].id), lastId);
  }
  if (confirmed) {
    await removeUnreferencedBlobs(store, orphanedBefore);
    await pruneIndex(mailbox);
  }
  return { ...counts, orphaned_payloads };
}

async function listOpenThreads(store: Store): Promise<Set<number>> {
  const threads = new Set<number>();
  for await (const page of scanPages(store, keys.openRequests)) {
    const requests = await store.read((reader) => getMessages(reader, page.map(({ id }) => id)));
    for (const { thread } of requests) threads.add(thread);
  }
  return threads;
}

/**
 * Evaluates `retention` inside the transaction, because a request can be reopened, a job claimed or a read rolled back
 * concurrently.
 */
function removeIfPrunable({ store }: Mailbox, scanned: Message, retention: RetentionPolicy): Promise<PruneDecision> {
  return store.transact(async (tx) => {
    const message = hasQueue(scanned) && await getMessage(tx, scanned.id) || scanned;
    const [decision] = await Promise.all([getPruneDecision(tx, message, retention), requireReady(tx)]);
    if (decision !== "messages") return decision;
    await creditMessage(tx, message);
    await removeMessage(tx, message);
    await invalidateIndexers(tx, message.id);
    return decision;
  });
}

async function getPruneDecision(
  reader: StoreReader,
  message: Message,
  { before, threads }: RetentionPolicy,
): Promise<PruneDecision> {
  const { id, to, thread, request, answers } = message;
  if (threads.has(thread)) return "kept_open";
  const requests = [...request ? [id] : [], ...answers === undefined ? [] : [answers]];
  const [open, dependents, unread] = await Promise.all([
    Promise.all(requests.map((id) => reader.get([...keys.openRequests, id]))),
    Promise.all(requests.map((id) => reader.list(keys.dependents(id), { limit: 1 }))),
    Promise.all(to.map((name) => reader.get([...keys.unread(name), id]))),
  ]);
  if (open.some((entry) => entry !== undefined) || dependents.flat().length > 0) return "kept_open";
  if (unread.some((entry) => entry !== undefined)) return "kept_unread";
  return request && await hasRecentCompletion(reader, message, before) ? "kept_open" : "messages";
}

/**
 * Whether `request` has an unread or recent completion reply. The requester needs the request record to act on a
 * failure.
 */
async function hasRecentCompletion(reader: StoreReader, request: Message, before: number): Promise<boolean> {
  const completions = (await listRequestReplies(reader, request, DEFAULT_PAGE_SIZE)).filter(isCompletionReply);
  const unread = await getDeliveries(reader, keys.unread(request.from), completions.map(({ id }) => id));
  return unread.length > 0 || completions.some(({ at }) => at >= before);
}

/** Deletes `message` and its index entries, and releases its blobs. Does not update chat counters. */
export async function removeMessage(tx: Transaction, message: Message): Promise<void> {
  if (isRequest(message)) await unindexRequest(tx, message);
  const { id, from, to, thread } = message;
  const indexes = [
    keys.messages,
    keys.sent(from),
    keys.thread(thread),
    ...to.flatMap((name) => [keys.read(name), keys.unread(name)]),
  ];
  for (const index of [...indexes, getCompletionIndex(message)]) if (index) tx.delete([...index, id]);
  for (const blob of listBlobs(message)) releaseBlob(tx, blob, -1);
}

/**
 * Deletes the blobs of removed messages, and the blobs that have been unreferenced since before the timestamp `before`.
 */
export async function removeUnreferencedBlobs(store: Store, before: number): Promise<void> {
  for (const blob of await listUnreferencedBlobs(store, Math.max(0, before))) await discardBlob(store, blob);
}
