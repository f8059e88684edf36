/** Queues runs for the open requests that predate an agent's registration, as after `agent add` or an import. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { DispatchContext } from "../../model/agent.ts";
import {
  getDenialReason,
  getJobDenialReason,
  isSameDispatchPolicy,
  NO_DISPATCH_ORIGIN,
} from "../../model/agent_policy.ts";
import { type AgentChat, isAgent } from "../../model/chat.ts";
import { isGroupAgent } from "../../model/groups.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { RequestMessage } from "../../model/message.ts";
import { canClaimJob, getWorkers, isUnstartedAssignee, type RequestSummary } from "../../model/request_state.ts";
import { HUMAN } from "../../model/users.ts";
import { getQueuedRun, saveQueuedRun, signalSupervisor } from "../../storage/agents.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest, listOpenRequests } from "../../storage/requests.ts";
import { findReservingToken } from "../../storage/tokens.ts";

/** A no-op unless the agent's policy changed since the last complete pass. An interrupted pass is repeated. */
export async function reconcileQueuedRuns(mailbox: Mailbox, agentId: ChatId): Promise<void> {
  const { store } = mailbox;
  const chat = await store.read((reader) => getChat(reader, agentId));
  if (!isAgent(chat) || chat.agent.isReconciled) return;
  for (let after = 0; after < Infinity;) {
    const page = await store.read((reader) => listOpenRequests(reader, { after, limit: MAX_PAGE_SIZE }));
    const ids = page.filter((request) => isCandidateAgent(chat, request)).map(({ id }) => id);
    await Promise.all(ids.map((id) => store.transact((tx) => enqueueMissingRun(tx, agentId, id))));
    after = page.at(MAX_PAGE_SIZE - 1)?.id ?? Infinity;
  }
  await store.transact(async (tx) => {
    const current = await getChat(tx, agentId);
    if (isAgent(current) && isSameDispatchPolicy(current.agent, chat.agent)) {
      saveChat(tx, { ...current, agent: { ...current.agent, isReconciled: true } });
    }
  });
}

function isCandidateAgent(chat: AgentChat, request: RequestSummary): boolean {
  if (request.from === chat.id || getWorkers(request).includes(chat.id)) return false;
  return isUnstartedAssignee(request, chat.id) || (isGroupAgent(chat, request) && canClaimJob(request, chat.id));
}

/** Queues a run of `agentId` for the open request, unless the agent has one or may not take the request. */
export async function enqueueMissingRun(tx: Transaction, agentId: ChatId, requestId: number): Promise<void> {
  const [chat, request, queuedRun] = await Promise.all([
    getChat(tx, agentId),
    getRequest(tx, requestId),
    getQueuedRun(tx, requestId),
  ]);
  if (!isAgent(chat) || !request || !isCandidateAgent(chat, request) || queuedRun?.agents.includes(agentId)) return;
  const dispatch = await getRequestDispatchContext(tx, request);
  const denial = isUnstartedAssignee(request, agentId)
    ? getDenialReason(chat.agent, dispatch.origin)
    : getJobDenialReason(chat.agent, request, dispatch);
  if (denial) return;
  saveQueuedRun(tx, requestId, { thread: request.thread, ...dispatch, agents: [...queuedRun?.agents ?? [], agentId] });
  signalSupervisor(tx, chat);
}

/** Returns the dispatch context of the next run for `request`. */
export async function getRequestDispatchContext(
  reader: StoreReader,
  request: RequestMessage,
): Promise<DispatchContext> {
  return await getQueuedRun(reader, request.id) ?? request.dispatch ?? await inferDispatchContext(reader, request);
}

/**
 * Infers the dispatch context of a request stored before format 3, which has none. Only the user and a valid token have
 * a known origin. Any other requester may have been a run or a revoked token, so its request starts no run until it is
 * reopened.
 */
async function inferDispatchContext(reader: StoreReader, { from }: RequestMessage): Promise<DispatchContext> {
  const [requester, token] = await Promise.all([getChat(reader, from), findReservingToken(reader, getChatName(from))]);
  const origin = token || from === HUMAN ? { depth: 0, token: token?.name } : NO_DISPATCH_ORIGIN;
  return { origin, workspace: { project: requester?.project } };
}
