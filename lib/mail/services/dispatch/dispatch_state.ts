/** Computes whether a queued run can start, from the state of its message. The message is reread before each start. */
import type { StoreReader } from "../../../kv/types.ts";
import { JOB_WAKE_DELAY_MS } from "../../../limits.ts";
import type { QueuedRun } from "../../model/agent.ts";
import { findActivePause, getPauseEffect, type RunTrigger } from "../../model/agent_pause.ts";
import type { AgentChat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { type Envelope, isRequest, type RequestMessage } from "../../model/message.ts";
import {
  canClaimJob,
  getRequestState,
  isHeldRequest,
  isQueuedJob,
  isUnstartedAssignee,
} from "../../model/request_state.ts";
import { getQueuedRun } from "../../storage/agents.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { getQueuedAt } from "../../storage/queues.ts";
import { getRequest } from "../../storage/requests.ts";
import { hasOpenChat } from "../liveness/agent_liveness.ts";
import { assessRequest } from "../liveness/request_snapshots.ts";
import { isWaitingForHandoff } from "./handoff_runs.ts";

/**
 * `waiting` can become `ready` without a send, and `paused` does when the agent's pause ends. `dormant` applies to a
 * claimed job, which may still be requeued.
 */
export type DispatchState = "ready" | "waiting" | "paused" | "dormant" | "obsolete";

export async function getDispatchState(
  reader: StoreReader,
  mailbox: Mailbox,
  id: number,
  chat: AgentChat,
): Promise<DispatchState> {
  const [queuedRun, message] = await Promise.all([getQueuedRun(reader, id), getMessage(reader, id)]);
  if (!queuedRun?.agents.includes(chat.id) || !message) return "obsolete";
  const pause = findActivePause(chat.agent, mailbox.now());
  const isPaused =
    getPauseEffect(pause, getRunTrigger(message, queuedRun, chat.id), queuedRun.origin.depth) === "waits";
  if (!isRequest(message)) {
    const [isUnread, request] = await Promise.all([
      reader.get([...keys.unread(chat.id), id]),
      getRequest(reader, queuedRun.request),
    ]);
    const isCancelled = request && getRequestState(request) === "cancelled";
    if (!isUnread || isCancelled || hasOpenChat(mailbox, chat)) return "obsolete";
    return isPaused ? "paused" : "ready";
  }
  const isAssigned = isUnstartedAssignee(message, chat.id);
  if (!isAssigned && !canClaimJob(message, chat.id)) return "obsolete";
  if (isHeldRequest(message) || await isWaitingForHandoff(reader, message, chat.id)) return "waiting";
  if (!isAssigned && !isQueuedJob(message)) return "dormant";
  if (hasOpenChat(mailbox, chat)) return "waiting";
  if (isPaused) return "paused";
  return !isAssigned && await isReservedForChats(reader, mailbox, message) ? "waiting" : "ready";
}

export function getRunTrigger(message: Envelope, { request }: QueuedRun, agentId: ChatId): RunTrigger {
  if (isRequest(message)) return isUnstartedAssignee(message, agentId) ? "direct" : "job";
  return request === undefined ? "direct" : "follow_up";
}

/**
 * Whether `job` is reserved for its groups' running chats, which require no process start. The reservation lasts
 * `JOB_WAKE_DELAY_MS.next` from the time that `job` was queued.
 */
async function isReservedForChats(reader: StoreReader, mailbox: Mailbox, job: RequestMessage): Promise<boolean> {
  if (Math.abs(mailbox.now() - (await getQueuedAt(reader, job) ?? 0)) >= JOB_WAKE_DELAY_MS.next) return false;
  const { snapshot: { members = [] } } = await assessRequest(reader, mailbox, job);
  return members.some(({ state }) => state === "running");
}
