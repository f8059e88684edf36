/** The long poll of an agent supervisor: the queued runs that can start, and the active runs that have to stop. */
import type { StoreEntry, StoreReader } from "../../../kv/types.ts";
import { PAUSE_RECHECK_INTERVAL_MS } from "../../../limits.ts";
import type { DispatchContext, QueuedRun, Run } from "../../model/agent.ts";
import { findActivePause, type RunTrigger } from "../../model/agent_pause.ts";
import type { Call } from "../../model/call_context.ts";
import { type AgentChat, isAgent } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { getDispatchState, getRunTrigger } from "../../services/dispatch/dispatch_state.ts";
import { findHandoff } from "../../services/dispatch/handoff_runs.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { longPoll } from "../../services/long_poll.ts";
import {
  deleteQueuedRun,
  getQueueVersion,
  listAgents,
  listQueuedRuns,
  listRuns,
  queuedRunCodec,
} from "../../storage/agents.ts";
import { getChat } from "../../storage/chats.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { isRunWithdrawn, sweepRuns } from "./end_run.ts";

/** Exceeds the number of runs that a supervisor can start at once. Bounds the cost of scanning a long queue. */
const MAX_READY_PER_AGENT = 50;
/** The poll interval while a run is waiting, because no topic is published when a local chat's process dies. */
const POLL_INTERVAL_MS = 3_000;

export interface ReadyRun extends DispatchContext {
  readonly message: number;
  readonly agent: ChatId;
  /** The thread whose conversation the run continues. */
  readonly thread: number;
  /** The start time of `thread`, which distinguishes it from a thread with that id in another mailbox. */
  readonly threadAt: number;
  readonly trigger: RunTrigger;
  /** The id of the active run that waits for this one. */
  readonly parentId?: string;
}

export interface SupervisorWork {
  readonly ready: readonly ReadyRun[];
  /** The supervisor's runs that have to end, by id. */
  readonly stopping: Readonly<Record<string, "cancelled" | "stopped">>;
  /** Whether a queued run may become ready without another send. */
  readonly later: boolean;
  /** The earliest end of a pause that a queued run waits for. */
  readonly pausedUntil?: number;
  /** The agents to pass to `reportPause`. */
  readonly unreportedPauses: readonly ChatId[];
  /** The supervisor's runs that wait for a queued run, by id. */
  readonly waitingRunIds: readonly string[];
  /** The argument for `deregisterSupervisor`. */
  readonly queueVersion: number;
}

interface WorkScan {
  readonly work: SupervisorWork;
  readonly obsolete: readonly { readonly id: number; readonly agentId: ChatId }[];
  readonly topics: readonly string[];
}

/** Returns the supervisor's work once its JSON differs from `previousJson`, or after `seconds`. */
export function awaitSupervisorWork(
  mailbox: Mailbox,
  { context, signal }: Call,
  previousJson?: string,
  seconds?: number,
): Promise<SupervisorWork> {
  return longPoll(mailbox, seconds, signal, async () => {
    await sweepRuns(mailbox);
    const { work, obsolete, topics } = await readAsCaller(
      mailbox,
      context,
      (reader) => scanWork(reader, mailbox, context.session.id),
      false,
    );
    await Promise.all(obsolete.map(({ id, agentId }) => deleteIfObsolete(mailbox, id, agentId)));
    if (JSON.stringify(work) !== previousJson) return { value: work };
    const pauseDelayMs = work.pausedUntil && Math.min(work.pausedUntil - mailbox.now(), PAUSE_RECHECK_INTERVAL_MS);
    return { value: work, topics, retryAfterMs: work.later ? POLL_INTERVAL_MS : pauseDelayMs };
  }, { background: true });
}

/** Deletes ended runs and obsolete queued runs, which a running supervisor normally deletes. */
export async function sweepAgents(mailbox: Mailbox): Promise<void> {
  await sweepRuns(mailbox);
  for await (const page of queuedRunCodec.iteratePages(mailbox.store, keys.queuedRuns)) {
    await Promise.all(
      page.flatMap(({ id, value }) => value.agents.map((agentId) => deleteIfObsolete(mailbox, Number(id), agentId))),
    );
  }
}

function deleteIfObsolete(mailbox: Mailbox, id: number, agentId: ChatId): Promise<void> {
  return mailbox.store.transact(async (tx) => {
    const chat = await getChat(tx, agentId);
    if (!isAgent(chat) || await getDispatchState(tx, mailbox, id, chat) === "obsolete") {
      await deleteQueuedRun(tx, id, agentId);
    }
  });
}

async function scanWork(reader: StoreReader, mailbox: Mailbox, supervisorId: string): Promise<WorkScan> {
  // The agents are read first, so that every queued run that their `queueVersion` covers is in the list.
  const agents = (await listAgents(reader)).filter(({ agent }) => agent.supervisorId === supervisorId);
  const [queuedRuns, runs] = await Promise.all([listQueuedRuns(reader), listRuns(reader)]);
  const activeRuns = runs.filter((run) => run.supervisorId === supervisorId && !run.ended);
  const agentIds = [...agents.map(({ id }) => id), ...activeRuns.map(({ agent }) => agent)];
  const watchedTopics = new Set([topics.agents, ...agentIds.map(topics.chat)]);
  const ready: ReadyRun[] = [];
  const obsolete: { id: number; agentId: ChatId }[] = [];
  const waitingRuns = listWaitingRuns(activeRuns, queuedRuns);
  const pausedAgents = new Set<AgentChat>();
  let hasWaitingRuns = false;
  for (const { id: key, value: queuedRun } of queuedRuns) {
    const { agents: queuedAgents, origin, workspace } = queuedRun;
    const [id, parentId] = [Number(key), waitingRuns.find((run) => isSentByRun(queuedRun, run))?.id];
    const rank = getStartRank({ parentId, origin });
    for (const chat of agents.filter(({ id }) => queuedAgents.includes(id))) {
      const peers = ready.filter((run) => run.agent === chat.id && getStartRank(run) === rank);
      if (peers.length >= MAX_READY_PER_AGENT) continue;
      const [state, message] = await Promise.all([getDispatchState(reader, mailbox, id, chat), getMessage(reader, id)]);
      if (state === "obsolete") obsolete.push({ id, agentId: chat.id });
      if (state === "ready") {
        ready.push({
          message: id,
          agent: chat.id,
          origin,
          workspace: (await findHandoff(reader, message!, chat.id))?.dispatch?.workspace ?? workspace,
          trigger: getRunTrigger(message!, queuedRun, chat.id),
          parentId,
          ...await getConversationThread(reader, message!, chat.id),
        });
      }
      if (state === "paused") pausedAgents.add(chat);
      else if (state === "waiting") hasWaitingRuns = true;
      else continue;
      for (const group of message?.groups ?? []) watchedTopics.add(topics.queue(group));
    }
  }
  const reasons = await Promise.all(activeRuns.map((run) => getStopReason(reader, run)));
  const stopping = Object.fromEntries(
    activeRuns.flatMap(({ id }, index) => reasons[index] ? [[id, reasons[index]]] : []),
  );
  return {
    work: {
      ready: ready.sort((a, b) => getStartRank(a) - getStartRank(b)),
      stopping,
      later: hasWaitingRuns,
      pausedUntil: pausedAgents.size > 0
        ? Math.min(...pausedAgents.values().map(({ agent }) => agent.pause!.until))
        : undefined,
      unreportedPauses: listUnreportedPauses(agents, pausedAgents, mailbox.now()),
      waitingRunIds: waitingRuns.map(({ id }) => id),
      queueVersion: getQueueVersion(agents),
    },
    obsolete,
    topics: [...watchedTopics],
  };
}

/**
 * A run that another one waits for starts first. A chat token's runs start last, so that its backlog cannot take every
 * slot that the hourly limit frees.
 */
function getStartRank({ parentId, origin }: Pick<ReadyRun, "parentId" | "origin">): number {
  return parentId ? 0 : origin.token === undefined ? 1 : 2;
}

/**
 * Returns the `runs` that wait for a queued run. Such a run may wait for everything that it has sent, because the
 * awaited request can depend on the others.
 */
function listWaitingRuns(runs: readonly Run[], queuedRuns: readonly StoreEntry<QueuedRun>[]): Run[] {
  return runs.filter((run) => queuedRuns.some(({ value }) => value.sender?.isWaiting && isSentByRun(value, run)));
}

function isSentByRun({ sender }: QueuedRun, { agent, thread }: Run): boolean {
  return sender?.agent === agent && sender.thread === thread;
}

/** A usage limit has always stopped a run. Any other pause matters only if its agent is in `agentsWithPausedRuns`. */
function listUnreportedPauses(
  agents: readonly AgentChat[],
  agentsWithPausedRuns: ReadonlySet<AgentChat>,
  now: number,
): ChatId[] {
  return agents.filter((chat) =>
    !chat.agent.pauseEpisode?.isReported &&
    (agentsWithPausedRuns.has(chat) || findActivePause(chat.agent, now)?.cause === "usage_limit")
  ).map(({ id }) => id);
}

/** Returns the thread whose conversation `message` continues. A thread opened by a run maps to that run's thread. */
async function getConversationThread(
  reader: StoreReader,
  message: Message,
  agentId: ChatId,
): Promise<Pick<ReadyRun, "thread" | "threadAt">> {
  const root = await getMessage(reader, message.thread);
  const thread = root?.from === agentId && root.askedFor || message.thread;
  return { thread, threadAt: (await getMessage(reader, thread))?.at ?? 0 };
}

async function getStopReason(reader: StoreReader, run: Run): Promise<"cancelled" | "stopped" | undefined> {
  return await isRunWithdrawn(reader, run) ? "cancelled" : run.stop && "stopped";
}
