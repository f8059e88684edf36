/**
 * Registers agents in the mailbox. Each agent is a chat that stores a copy of its policy and the id of the supervisor
 * that starts its runs. The command and directory of a run are known only on the supervisor's machine.
 */
import type { Transaction } from "../../../kv/types.ts";
import { MAX_AGENTS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import type { Repository } from "../../../util/git_repository.ts";
import type { AgentPolicy } from "../../model/agent.ts";
import type { AgentPause, PauseEpisode } from "../../model/agent_pause.ts";
import { isSameDispatchPolicy } from "../../model/agent_policy.ts";
import type { CallContext } from "../../model/call_context.ts";
import { formatFullAddress } from "../../model/chat.ts";
import { parseGroups } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import { reconcileQueuedRuns } from "../../services/dispatch/reconcile_runs.ts";
import { createChat } from "../../services/identity/create_chat.ts";
import { reactivateMemberships } from "../../services/identity/groups.ts";
import { requireNameAllowed } from "../../services/identity/name_availability.ts";
import { createSessionRef, updateSession } from "../../services/identity/sessions.ts";
import { hasOpenChat, hasSupervisor } from "../../services/liveness/agent_liveness.ts";
import { getQueueVersion, listAgents } from "../../storage/agents.ts";
import { findChat } from "../../storage/chat_names.ts";
import { saveChat } from "../../storage/chats.ts";
import { setGroups } from "../../storage/groups.ts";
import { keys, topics } from "../../storage/keys.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";
import { ensureProject, getCallerProject, getProject } from "../../storage/projects.ts";
import { rejectQueuedRuns } from "./reject_queued_runs.ts";
import { REMOVED_BY_USER_TEXT } from "./stop_agents.ts";

export interface AgentDeclaration extends AgentPolicy {
  readonly name: string;
  /** The agent's project, given by name or by `repository`. With neither, the agent has no project. */
  readonly project?: string;
  readonly repository?: Repository;
  readonly pause?: AgentPause;
}

export interface RegisterAgentsInput {
  readonly agents: readonly AgentDeclaration[];
  /** The path of the definitions file. Set if senders should start the supervisor themselves. */
  readonly source?: string;
  /** Whether the caller becomes the supervisor of the agents that have none. */
  readonly hosts?: boolean;
}

export interface RegisteredAgent {
  readonly id: ChatId;
  readonly address: string;
  /** Whether the caller is the agent's supervisor. */
  readonly hosted: boolean;
}

/**
 * Replaces the agents of this source or supervisor, fails the removed agents' queued runs, and queues earlier requests
 * for the registered agents.
 */
export async function registerAgents(
  mailbox: Mailbox,
  context: CallContext,
  input: RegisterAgentsInput,
): Promise<RegisteredAgent[]> {
  const { registered, removed } = await replaceAgents(mailbox, context, input);
  for (const agent of removed) await rejectQueuedRuns(mailbox, { agent, status: "failed", text: REMOVED_BY_USER_TEXT });
  for (const { id } of registered) await reconcileQueuedRuns(mailbox, id);
  return registered;
}

/** Returns the registered agents in the order of `agents`, and the ids of the removed ones. */
function replaceAgents(
  mailbox: Mailbox,
  context: CallContext,
  { agents, source, hosts }: RegisterAgentsInput,
): Promise<{ registered: RegisteredAgent[]; removed: ChatId[] }> {
  return mailbox.store.transact(async (tx) => {
    const [previousAgents] = await Promise.all([listAgents(tx), requireReady(tx)]);
    const registered: RegisteredAgent[] = [];
    for (const declaration of agents) {
      registered.push(await registerAgent(tx, mailbox, context, declaration, { source, hosts }));
    }
    const removed = previousAgents.filter(({ id: agentId, agent }) =>
      !registered.some(({ id }) => id === agentId) &&
      (source ? agent.source === source : agent.supervisorId === context.session.id)
    );
    for (const chat of removed) {
      if (!hasOpenChat(mailbox, chat)) setGroups(tx, chat, []);
      saveChat(tx, { ...chat, agent: undefined });
    }
    const retainedIds = previousAgents.filter((chat) => !removed.includes(chat)).map(({ id }) => id);
    const ids = [...new Set([...retainedIds, ...registered.map(({ id }) => id)])];
    if (ids.length > MAX_AGENTS) {
      throw new AppError(
        "too_large",
        `A mailbox has at most ${MAX_AGENTS} agents; this would make ${ids.length}. Remove one first.`,
      );
    }
    tx.set(keys.agents, ids);
    tx.publishTopic(topics.agents);
    const supervised = registered.filter(({ hosted: supervised }) => supervised).map(({ id }) => id);
    if (supervised.length > 0) {
      const { aliveAt } = createSessionRef(mailbox, context);
      await updateSession(tx, mailbox, context, (session) => Object.assign(session, { agents: supervised, aliveAt }));
    }
    return { registered, removed: removed.map(({ id }) => id) };
  });
}

async function registerAgent(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  { name, project: requestedProject, repository, ...policy }: AgentDeclaration,
  { source, hosts }: Omit<RegisterAgentsInput, "agents">,
): Promise<RegisteredAgent> {
  await requireNameAllowed(tx, context, name);
  const fullName = { name, project: await getCallerProject(tx, { project: requestedProject, repository }) };
  // `repository` was recorded when the agent was added, so it must not update a project that has fingerprints.
  const initialRepository = fullName.project && (await getProject(tx, fullName.project))?.fingerprints.length
    ? undefined
    : repository;
  if (fullName.project) await ensureProject(tx, fullName.project, initialRepository);
  const chat = await findChat(tx, fullName) ?? await createChat(tx, { repository: initialRepository }, fullName);
  const hasLiveSupervisor = chat.agent !== undefined && await hasSupervisor(tx, mailbox, chat.agent);
  const supervisorId = hasLiveSupervisor ? chat.agent?.supervisorId : hosts ? context.session.id : undefined;
  const supervised = supervisorId === context.session.id;
  // An agent supervised by another machine keeps that machine's policy.
  if (supervised || !hasLiveSupervisor || chat.agent?.source === source && source !== undefined) {
    const isReconciled = chat.agent?.isReconciled && isSameDispatchPolicy(chat.agent, policy);
    const { queueVersion, pause: previousPause, pauseEpisode: previousEpisode } = chat.agent ?? {};
    const pauseEpisode = getPauseEpisode(policy.pause, previousEpisode, mailbox.now());
    chat.agent = { ...policy, source, supervisorId, queueVersion, isReconciled, pauseEpisode };
    // The requesters that depend on this agent re-evaluate the health of their requests.
    if (policy.pause?.until !== previousPause?.until) tx.publishTopic(topics.chat(chat.id));
    if (!hasOpenChat(mailbox, chat)) setGroups(tx, chat, parseGroups(policy.groups));
    saveChat(tx, chat);
    await reactivateMemberships(tx, mailbox, chat);
  }
  return { id: chat.id, address: formatFullAddress(chat), hosted: supervised };
}

function getPauseEpisode(
  pause: AgentPause | undefined,
  previous: PauseEpisode | undefined,
  now: number,
): PauseEpisode | undefined {
  return !pause || pause.since === previous?.since ? previous : { since: pause.since, registeredAt: now };
}

/**
 * Removes the caller as supervisor unless its queue version differs from `expectedVersion`. Returns whether it was
 * removed.
 */
export function deregisterSupervisor(
  { store }: Mailbox,
  { session }: CallContext,
  expectedVersion: number,
): Promise<boolean> {
  return store.transact(async (tx) => {
    const supervised = (await listAgents(tx)).filter(({ agent }) => agent.supervisorId === session.id);
    if (getQueueVersion(supervised) !== expectedVersion) return false;
    for (const chat of supervised) {
      saveChat(tx, { ...chat, agent: { ...chat.agent, supervisorId: undefined, queueVersion: undefined } });
    }
    return true;
  });
}
