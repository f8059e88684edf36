/** Predicts, for a send result, why a queued run will not start immediately. The supervisor makes the decision. */
import type { StoreReader } from "../../../kv/types.ts";
import type { QueuedRun } from "../../model/agent.ts";
import { findActivePause, formatPause, getPauseEffect } from "../../model/agent_pause.ts";
import type { AgentChat } from "../../model/chat.ts";
import type { Envelope } from "../../model/message.ts";
import { listQueuedRuns } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { isOnDemand, listLiveRuns } from "../liveness/agent_liveness.ts";
import { getRunTrigger } from "./dispatch_state.ts";
import { hasEditConflict } from "./edit_conflicts.ts";

const EDIT_CONFLICT_REASON = "it starts when no other run edits its directory";

/** `queuedRun.agents` are the agents that the same message has already queued. */
export async function findStartDelayReason(
  reader: StoreReader,
  mailbox: Mailbox,
  chat: AgentChat,
  message: Envelope,
  queuedRun: QueuedRun,
): Promise<string | undefined> {
  const { agents, workspace, origin, sender } = queuedRun;
  if (!await isOnDemand(reader, mailbox, chat)) return 'its machine is not running "mcpmessage agent serve"';
  const pause = findActivePause(chat.agent, mailbox.now());
  if (pause && getPauseEffect(pause, getRunTrigger(message, queuedRun, chat.id), origin.depth)) {
    return `it is ${formatPause(pause, mailbox.now())}`;
  }
  const limitReason = await findConcurrencyLimitReason(reader, mailbox, chat, message, sender?.isWaiting);
  if (limitReason) return limitReason;
  // Only one agent can claim a job.
  const isConflicting = await hasEditConflict(
    reader,
    mailbox,
    { chat, workspace },
    message.id,
    message.groups ? [] : agents,
  );
  return isConflicting ? EDIT_CONFLICT_REASON : undefined;
}

async function findConcurrencyLimitReason(
  reader: StoreReader,
  mailbox: Mailbox,
  { id: agentId, agent: { maxParallel, maxRuns, supervisorId } }: AgentChat,
  { id, thread }: Envelope,
  borrowsSlot: boolean | undefined,
): Promise<string | undefined> {
  const [runs, earlier] = await Promise.all([
    listLiveRuns(reader, mailbox),
    listQueuedRuns(reader, { before: id, reverse: true, limit: maxRuns }),
  ]);
  if (runs.some((run) => run.agent === agentId && run.thread === thread)) return "it is still at work in this thread";
  const isDirect = await Promise.all(earlier.map(async ({ id }) => !(await getMessage(reader, Number(id)))?.groups));
  const agentsAhead = [
    ...runs.filter((run) => run.supervisorId === supervisorId).map(({ agent }) => agent),
    ...earlier.filter((_, index) => isDirect[index]).flatMap(({ value }) => value.agents),
  ];
  if (agentsAhead.filter((agent) => agent === agentId).length >= maxParallel) {
    return `concurrency limit (${maxParallel}) reached`;
  }
  if (agentsAhead.length >= maxRuns && !borrowsSlot) return `machine concurrency limit (${maxRuns}) reached`;
}
