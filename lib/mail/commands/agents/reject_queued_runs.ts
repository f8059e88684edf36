/** Closes queued runs without starting them. */
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import type { Chat } from "../../model/chat.ts";
import { isGroupAgent } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest } from "../../model/message.ts";
import { getQueueState, isUnstartedAssignee, type RequestSummary } from "../../model/request_state.ts";
import { formatAvailableAgents } from "../../services/dispatch/available_agents.ts";
import { hasOpenChat } from "../../services/liveness/agent_liveness.ts";
import { deleteQueuedRun, listAgentsWithQueuedRuns, listQueuedRuns } from "../../storage/agents.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { markReadIfUnread } from "../../storage/deliveries.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { replyAsAgent } from "./reply_as_agent.ts";

export interface RejectQueuedRunsInput {
  readonly agent: ChatId;
  /** The id of the message whose run is rejected. Default: all of the agent's queued runs. */
  readonly message?: number;
  readonly status: "failed" | "rejected";
  readonly text: string;
  /** Whether the reply also names the agents that the sender can ask instead. */
  readonly namesAlternatives?: boolean;
  readonly isStoppedByUser?: boolean;
}

/**
 * Closes queued runs with a reply from the agent, and returns their count. A job stays available to the other members.
 */
export async function rejectQueuedRuns(
  mailbox: Mailbox,
  { agent, message, status, text, namesAlternatives, isStoppedByUser }: RejectQueuedRunsInput,
): Promise<number> {
  const { store } = mailbox;
  const range = message === undefined ? {} : { after: message - 1, before: message + 1 };
  const [chat, allQueued] = await store.read((reader) =>
    Promise.all([getChat(reader, agent), listQueuedRuns(reader, range)])
  );
  const queuedRuns = allQueued.filter(({ value }) => value.agents.includes(agent));
  // A live chat that holds the agent's name receives this mail and replies itself.
  const shouldReply = !chat || !hasOpenChat(mailbox, chat);
  for (const { id, value: queuedRun } of queuedRuns) {
    const trigger = shouldReply && await store.read((reader) => getMessage(reader, Number(id)));
    if (trigger && (!isRequest(trigger) || isOpenToAgent(trigger, agent, chat))) {
      const draft = !isRequest(trigger)
        ? { statusLabel: status }
        : { status: getQueueState(trigger) ? "rejected" : status } as const;
      const alternatives = namesAlternatives &&
        await store.read((reader) => formatAvailableAgents(reader, mailbox, trigger.from, queuedRun));
      await replyAsAgent(mailbox, { agent, thread: queuedRun.thread, origin: NO_DISPATCH_ORIGIN }, {
        ...draft,
        text: alternatives ? `${text} ${alternatives}` : text,
        isStoppedByUser,
        replyTo: trigger.id,
      });
    }
    await store.transact(async (tx) => {
      await deleteQueuedRun(tx, Number(id), agent);
      if (shouldReply) await markReadIfUnread(tx, agent, [Number(id)]);
    });
  }
  return shouldReply ? queuedRuns.length : 0;
}

/** False for a request that a chat has started under the agent's name, and for a job of a removed agent's group. */
function isOpenToAgent(request: RequestSummary, agentId: ChatId, chat: Chat | undefined): boolean {
  return isUnstartedAssignee(request, agentId) || (getQueueState(request) !== undefined && isGroupAgent(chat, request));
}

/** Fails all queued runs of the agents defined in `source`. Used when their supervisor cannot start. */
export async function rejectAllQueuedRuns(
  mailbox: Mailbox,
  { source, text }: { source: string; text: string },
): Promise<void> {
  const agents = await mailbox.store.transact(async (tx) => {
    const queuedAgents = await listAgentsWithQueuedRuns(tx, source);
    for (const chat of queuedAgents) saveChat(tx, { ...chat, agent: { ...chat.agent, queueVersion: undefined } });
    return queuedAgents;
  });
  for (const { id } of agents) await rejectQueuedRuns(mailbox, { agent: id, status: "failed", text });
}
