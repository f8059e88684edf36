/** Converts a chat's status to an event of the request state machine, and applies the event. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import type { AddressResolver } from "../../model/address_resolver.ts";
import { isAgent } from "../../model/chat.ts";
import { isGroupMember } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import type { RequestMessage } from "../../model/message.ts";
import { getClaimer, type RequestState } from "../../model/request_state.ts";
import type { RequestEvent } from "../../model/request_transitions.ts";
import { isUserId } from "../../model/users.ts";
import { deleteRun, listRuns } from "../../storage/agents.ts";
import { discardPendingChanges } from "../../storage/changes.ts";
import { getChat } from "../../storage/chats.ts";
import { updateCounters } from "../../storage/counters.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { applyRequestEvent } from "../../storage/requests.ts";
import { listGroupMembers } from "../identity/groups.ts";
import { isRunLive } from "../liveness/agent_liveness.ts";

export interface Actor {
  readonly id: ChatId;
  readonly formatter: AddressResolver;
  /** Set if the mailbox applies the status on the chat's behalf. */
  readonly isSystem?: boolean;
  /** Set for the mailbox's owner at a terminal or the dashboard. */
  readonly isInteractiveOwner?: boolean;
  /** Set if the status results from the user stopping the agent's run. */
  readonly isStoppedByUser?: boolean;
}

/**
 * Applies `status` to `current`, and returns the updated request. The status is attributed to the last stored message,
 * if any.
 */
export async function applyStatus(
  tx: Transaction,
  mailbox: Mailbox,
  current: RequestMessage,
  actor: Actor,
  status: RequestState,
): Promise<RequestMessage> {
  const event = await buildStatusEvent(tx, mailbox, current, actor, status);
  const { request, effects } = await applyRequestEvent(tx, current, event, mailbox.now());
  if (!actor.isSystem && current.to.includes(actor.id)) await deleteStoppedRuns(tx, mailbox, current.id, actor.id);
  if (status === "cancelled" || status === "open") {
    await discardPendingChanges(tx, current.thread, ({ answers }) => answers === current.id);
  }
  const newAssignees = effects.flatMap((it) => it.type === "pending_changed" && it.isPending ? [it.chatId] : []);
  await Promise.all(newAssignees.map((id) => updateCounters(tx, id, (counters) => counters.lastOfferedId = tx.lastId)));
  for (const chatId of [request.from, ...newAssignees]) tx.publishTopic(topics.chat(chatId));
  return request;
}

/**
 * Deletes the ended or killed runs of agent `chatId` for `requestId`, because a chat that sets a status under the
 * agent's name replaces them as the worker.
 */
async function deleteStoppedRuns(tx: Transaction, mailbox: Mailbox, requestId: number, chatId: ChatId): Promise<void> {
  if (!isAgent(await getChat(tx, chatId))) return;
  for (const run of await listRuns(tx)) {
    const isForRequest = run.agent === chatId && run.request === requestId;
    if (isForRequest && !await isRunLive(tx, mailbox, run)) deleteRun(tx, run.id);
  }
}

async function buildStatusEvent(
  reader: StoreReader,
  mailbox: Mailbox,
  request: RequestMessage,
  { id: actor, formatter, isSystem, isInteractiveOwner, isStoppedByUser }: Actor,
  status: RequestState,
): Promise<RequestEvent> {
  if (status === "cancelled") return { type: "cancel", actor, isInteractiveOwner };
  if (status === "open") {
    return { type: "reopen", actor, isInteractiveOwner, forgottenChats: await listForgottenChats(reader, request.to) };
  }
  const claimer = getClaimer(request);
  const [chat, members, claimerAddress] = await Promise.all([
    request.to.includes(actor) ? undefined : getChat(reader, actor),
    status === "rejected" ? listGroupMembers(reader, mailbox, request.groups) : [],
    claimer && claimer !== actor ? formatter.formatAddress(claimer) : undefined,
  ]);
  return {
    type: "report",
    actor,
    status,
    isGroupMember: isGroupMember(chat, request),
    groupMembers: members.map(({ id }) => id),
    claimerAddress,
    isWithdrawal: isSystem,
    isStoppedByUser,
  };
}

async function listForgottenChats(reader: StoreReader, chatIds: readonly ChatId[]): Promise<ChatId[]> {
  const chats = await Promise.all(chatIds.map((id) => isUserId(id) ? { id } : getChat(reader, id)));
  return chatIds.filter((id, index) => chats[index]?.id !== id);
}
