import type { StoreReader } from "../../../kv/types.ts";
import type { AgentRegistration, Run } from "../../model/agent.ts";
import { type AgentChat, type Chat, isAgent } from "../../model/chat.ts";
import { listAgents, listRuns } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSessionRef } from "../../storage/sessions.ts";
import { isSessionAlive } from "./session_liveness.ts";

/** Whether a live non-CLI session holds the chat's name. Such a session receives the mail in place of the agent. */
export function hasOpenChat(mailbox: Mailbox, { session }: Chat): boolean {
  return isSessionAlive(mailbox, session) && !session.isCommand;
}

export async function hasSupervisor(
  reader: StoreReader,
  mailbox: Mailbox,
  { supervisorId }: AgentRegistration,
): Promise<boolean> {
  return isSessionAlive(mailbox, await getSessionRef(reader, supervisorId));
}

/** Whether mail can start `chat` as an agent: its supervisor is running, or senders can start the supervisor. */
export async function isOnDemand(reader: StoreReader, mailbox: Mailbox, chat: Chat | undefined): Promise<boolean> {
  if (!isAgent(chat) || hasOpenChat(mailbox, chat)) return false;
  return chat.agent.source !== undefined || await hasSupervisor(reader, mailbox, chat.agent);
}

export async function listOnDemandAgents(reader: StoreReader, mailbox: Mailbox): Promise<AgentChat[]> {
  const agents = await listAgents(reader);
  const available = await Promise.all(agents.map((chat) => isOnDemand(reader, mailbox, chat)));
  return agents.filter((_, i) => available[i]);
}

export async function isRunLive(
  reader: StoreReader,
  mailbox: Mailbox,
  { ended, supervisorId }: Run,
): Promise<boolean> {
  return !ended && isSessionAlive(mailbox, await getSessionRef(reader, supervisorId));
}

/** Returns the runs that have not ended and whose supervisor is alive. */
export async function listLiveRuns(reader: StoreReader, mailbox: Mailbox): Promise<Run[]> {
  const runs = await listRuns(reader);
  const live = await Promise.all(runs.map((run) => isRunLive(reader, mailbox, run)));
  return runs.filter((_, i) => live[i]);
}
