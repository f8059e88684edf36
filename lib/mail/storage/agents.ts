import type { KeyRange, StoreEntry, StoreReader, Transaction } from "../../kv/types.ts";
import { createFieldMapper } from "../../util/field_mapper.ts";
import type { QueuedRun, Run, RunOrigin, SenderWorkspace } from "../model/agent.ts";
import { type AgentChat, isAgent } from "../model/chat.ts";
import type { ChatId } from "../model/ids.ts";
import { getChats, saveChat } from "./chats.ts";
import { keys, topics } from "./keys.ts";
import { createRecordCodec, type RecordCodec } from "./record_codec.ts";

const workspaceMapper = createFieldMapper<SenderWorkspace>({ fingerprint: "mark" });
const runCodec = createRecordCodec<Run>({ supervisorId: "host" });
export const queuedRunCodec: RecordCodec<QueuedRun> = createRecordCodec<QueuedRun>({
  origin: ["origin", createFieldMapper<RunOrigin>({ workingDirectory: "folder" })],
  workspace: ["place", workspaceMapper],
});

export async function listAgents(reader: StoreReader): Promise<AgentChat[]> {
  return (await getChats(reader, await reader.get<ChatId[]>(keys.agents) ?? [])).filter(isAgent);
}

/** Returns a number that changes whenever `signalSupervisor` is called for one of `agents`. */
export function getQueueVersion(agents: readonly AgentChat[]): number {
  return agents.reduce((sum, { agent }) => sum + (agent.queueVersion ?? 0), 0);
}

/** Returns the agents defined in `source` whose queue has changed since a supervisor last found it empty. */
export async function listAgentsWithQueuedRuns(reader: StoreReader, source: string): Promise<AgentChat[]> {
  return (await listAgents(reader)).filter(({ agent }) => agent.source === source && agent.queueVersion);
}

export async function listRuns(reader: StoreReader): Promise<Run[]> {
  return (await runCodec.list(reader, keys.runs)).map(({ value }) => value);
}

export function getRun(reader: StoreReader, id: string): Promise<Run | undefined> {
  return runCodec.get(reader, [...keys.runs, id]);
}

export function saveRun(tx: Transaction, run: Run): void {
  runCodec.set(tx, [...keys.runs, run.id], run);
}

export function deleteRun(tx: Transaction, id: string): void {
  tx.delete([...keys.runs, id]);
}

export function getQueuedRun(reader: StoreReader, messageId: number): Promise<QueuedRun | undefined> {
  return queuedRunCodec.get(reader, [...keys.queuedRuns, messageId]);
}

/** Each entry's `id` is a message id. */
export function listQueuedRuns(reader: StoreReader, range?: KeyRange): Promise<StoreEntry<QueuedRun>[]> {
  return queuedRunCodec.list(reader, keys.queuedRuns, range);
}

export function saveQueuedRun(tx: Transaction, messageId: number, queuedRun: QueuedRun): void {
  queuedRunCodec.set(tx, [...keys.queuedRuns, messageId], queuedRun);
}

/** Removes `agentId` from the queued run of `messageId`. */
export async function deleteQueuedRun(tx: Transaction, messageId: number, agentId: ChatId): Promise<void> {
  const queuedRun = await getQueuedRun(tx, messageId);
  const agents = queuedRun?.agents.filter((other) => other !== agentId) ?? [];
  if (queuedRun && agents.length > 0) saveQueuedRun(tx, messageId, { ...queuedRun, agents });
  else tx.delete([...keys.queuedRuns, messageId]);
  tx.publishTopic(topics.agents);
}

/** Wakes the agent's supervisor, and prevents it from deregistering before it has rechecked the queued runs. */
export function signalSupervisor(tx: Transaction, chat: AgentChat): void {
  const queueVersion = (chat.agent.queueVersion ?? 0) + 1;
  saveChat(tx, { ...chat, agent: { ...chat.agent, queueVersion } });
  tx.publishTopic(topics.agents);
}
