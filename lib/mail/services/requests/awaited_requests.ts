/** Wakes a chat that awaits several requests once, instead of once per reply. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import type { AwaitedRequests } from "../../model/counters.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Envelope, RequestMessage } from "../../model/message.ts";
import { isClosingStatus, isQueuedJob, type RequestState } from "../../model/request_state.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { assessRequest } from "../liveness/request_snapshots.ts";
import { postSystemMessage } from "./system_messages.ts";

export async function hasOpenAwaitedRequest(
  reader: StoreReader,
  requester: ChatId,
  awaited: AwaitedRequests,
): Promise<boolean> {
  if ("before" in awaited) {
    const { before, except = [] } = awaited;
    const oldest = await reader.list(keys.awaited(requester), { before, limit: except.length + 1 });
    return oldest.some(({ id }) => !except.includes(Number(id)));
  }
  const { ids } = awaited;
  if (ids.length === 0) return false;
  const range = { after: Math.min(...ids) - 1, before: Math.max(...ids) + 1 };
  const [first] = await reader.list(keys.awaited(requester), { ...range, limit: 1 });
  if (!first || ids.includes(Number(first.id))) return first !== undefined;
  return (await Promise.all(ids.map((id) => reader.get([...keys.awaited(requester), id])))).some((entry) =>
    entry !== undefined
  );
}

/**
 * Whether the requester's wake for a reply is deferred because other awaited requests are still open. Call this after
 * `status` has been applied to `request`.
 */
export async function shouldDeferWake(
  tx: Transaction,
  mailbox: Mailbox,
  request: RequestMessage,
  status: RequestState | undefined,
): Promise<boolean> {
  const { id, from: requester } = request;
  const { awaitedRequests } = await getCounters(tx, requester);
  if (
    !awaitedRequests || !("ids" in awaitedRequests ? awaitedRequests.ids.includes(id) : id < awaitedRequests.before)
  ) return false;
  const isRequeued = status === "rejected" && isQueuedJob(request) &&
    !(await assessRequest(tx, mailbox, request)).health.startProblem;
  if ((status === "done" || isRequeued) && await hasOpenAwaitedRequest(tx, requester, awaitedRequests)) return true;
  await updateCounters(tx, requester, (counters) => delete counters.awaitedRequests);
  return false;
}

/**
 * Notifies the requester of a closing reply that was sent to other chats. Omits the text, which was not addressed to
 * the requester.
 */
export async function reportClosingReply(
  tx: Transaction,
  mailbox: Mailbox,
  request: RequestMessage,
  { id, from, to }: Envelope,
  status: RequestState | undefined,
): Promise<void> {
  if (!status || !isClosingStatus(status) || [from, ...to].includes(request.from)) return;
  const text = `This chat has said ${status} to #${request.id} in #${id}, which it sent to others.`;
  await postSystemMessage(tx, mailbox, request, {
    from,
    status,
    text,
    urgent: !await shouldDeferWake(tx, mailbox, request, status),
  });
}
