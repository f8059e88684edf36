/** Moves one request to the recipient of a handoff. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { getDenialReason, isBlockedBySender } from "../../model/agent_policy.ts";
import { type Chat, isAgent } from "../../model/chat.ts";
import { findReassignmentDenialReason, type ReassignEvent } from "../../model/handoff.ts";
import type { ChatId } from "../../model/ids.ts";
import type { RequestMessage } from "../../model/message.ts";
import { isHeldRequest } from "../../model/request_state.ts";
import { HUMAN, isUserId } from "../../model/users.ts";
import { rewindNotifiedId } from "../../model/wake_policy.ts";
import { enqueueMissingRun, getRequestDispatchContext } from "../../services/dispatch/reconcile_runs.ts";
import { hasOpenChat, listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import { getQueuedRun, saveQueuedRun, signalSupervisor } from "../../storage/agents.ts";
import { getChat } from "../../storage/chats.ts";
import { updateCounters } from "../../storage/counters.ts";
import { deliverMessage, markReadIfUnread } from "../../storage/deliveries.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { applyRequestEvent, getRequest } from "../../storage/requests.ts";

/** Returns why `request` must stay with `source`, as a clause that follows "because". */
export async function findMoveDenialReason(
  reader: StoreReader,
  mailbox: Mailbox,
  request: RequestMessage,
  source: ChatId,
  target: Chat,
): Promise<string | undefined> {
  const denialReason = findReassignmentDenialReason(request, source, target.id);
  if (denialReason) return denialReason;
  if ((await listLiveRuns(reader, mailbox)).some((run) => run.agent === source && run.request === request.id)) {
    return "an agent's run is working on it";
  }
  if (!isAgent(target) || hasOpenChat(mailbox, target)) return undefined;
  // The run has the requester's origin, so a handoff gives no requester an agent that it could not start itself.
  const { origin } = await getRequestDispatchContext(reader, request);
  const denial = getDenialReason(target.agent, origin) ??
    (isBlockedBySender(target.agent, origin) ? "its sender is a run that edits that directory" : undefined);
  return denial && `its sender cannot start the agent: ${denial}`;
}

/**
 * Applies `event` to request `id`, and stores a reply with `noteText` that reports the move. Returns the reason for
 * a denial instead, and stores nothing, if there is one.
 */
export async function moveRequest(
  tx: Transaction,
  mailbox: Mailbox,
  id: number,
  event: ReassignEvent,
  noteText: string,
): Promise<string | undefined> {
  const [current, target] = await Promise.all([getRequest(tx, id), getChat(tx, event.target)]);
  if (!current || !target) return "the request or its new assignee has been deleted";
  const denialReason = await findMoveDenialReason(tx, mailbox, current, event.source, target);
  if (denialReason) return denialReason;
  const { request } = await applyRequestEvent(tx, current, event, mailbox.now());
  await moveDelivery(tx, request, event, mailbox.now());
  const noteId = await postMoveNote(tx, current, event, noteText, mailbox.now());
  if (!isAgent(target)) return undefined;
  await enqueueMissingRun(tx, target.id, id);
  const queuedRun = await getQueuedRun(tx, id);
  if (queuedRun) saveQueuedRun(tx, id, { ...queuedRun, note: queuedRun.note ?? noteId });
  signalSupervisor(tx, target);
}

/** Makes `request` unread for `target` only. A held request is delivered when it is released. */
async function moveDelivery(
  tx: Transaction,
  request: RequestMessage,
  { source, target }: ReassignEvent,
  now: number,
): Promise<void> {
  const { id } = request;
  for (const chatId of [source, target]) await markReadIfUnread(tx, chatId, [id]);
  tx.delete([...keys.read(target), id]);
  tx.publishTopic(topics.chat(request.from));
  if (isHeldRequest(request)) return;
  await deliverMessage(tx, target, id, { urgent: true, releasedAt: now });
  await updateCounters(tx, target, (counters) => rewindNotifiedId(counters, id));
}

/** Returns the note's id. Its status `working` marks a progress update, which does not end the requester's wait. */
async function postMoveNote(
  tx: Transaction,
  { id: requestId, from: requester, thread, request: supersedes }: RequestMessage,
  { source, target }: ReassignEvent,
  text: string,
  now: number,
): Promise<number> {
  const isRequesterKnown = requester !== HUMAN && (isUserId(requester) || await getChat(tx, requester) !== undefined);
  const to = [...new Set([...isRequesterKnown ? [requester] : [], source, target])];
  const id = tx.allocateId();
  const reply = { thread, replyTo: requestId, answers: requestId, status: "working", supersedes };
  await insertMessage(tx, { id, from: HUMAN, to, at: now, ...reply }, { text });
  for (const chatId of to) await deliverMessage(tx, chatId, id, {});
  return id;
}
