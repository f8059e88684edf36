/** The dispatch step of a send: stores a queued run in the message's commit, for the agent's supervisor to start. */
import type { Transaction } from "../../../kv/types.ts";
import { omitIfEmpty } from "../../../util/arrays.ts";
import { findRestrictedRun } from "../../model/access.ts";
import type { AddressResolver } from "../../model/address_resolver.ts";
import type { DispatchContext, QueuedRun, RunOrigin } from "../../model/agent.ts";
import { findActivePause, formatPause } from "../../model/agent_pause.ts";
import {
  createAgentDeniedError,
  createAgentPausedError,
  getDenialReason,
  getJobDenialReason,
  getRunOrigin,
  isBlockedBySender,
} from "../../model/agent_policy.ts";
import type { CallContext } from "../../model/call_context.ts";
import { type AgentChat, isAgent } from "../../model/chat.ts";
import { isGroupAgent } from "../../model/groups.ts";
import { type Envelope, isRequest, type RequestMessage } from "../../model/message.ts";
import {
  getUnmetDependencies,
  hasQueue,
  isHeldRequest,
  isOpenRequest,
  type RequestState,
} from "../../model/request_state.ts";
import { getQueuedRun, listAgents, saveQueuedRun, signalSupervisor } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { hasOpenChat } from "../liveness/agent_liveness.ts";
import type { Recipient } from "../routing/recipients.ts";
import { formatAvailableAgents } from "./available_agents.ts";
import { getRunTrigger } from "./dispatch_state.ts";
import { findBlockedDependency } from "./edit_conflicts.ts";
import { findStartDelayReason } from "./start_delay.ts";

const DEADLOCK_REASON = "only one run edits a directory at a time, and yours would still be active. " +
  "Do the work yourself, or send it without wait, so that it starts when your run has ended";

/** The result of dispatching a message to one agent. */
export interface DispatchOutcome {
  readonly name: string;
  readonly fate: "starts" | "waits" | "not_started";
  readonly reason?: string;
}

export interface DispatchInput {
  readonly message: Envelope;
  readonly recipients: readonly Recipient[];
  /** For each recipient: whether the message is urgent. */
  readonly urgent: readonly boolean[];
  /** The request that the message replies to, with `status` applied. */
  readonly answered?: RequestMessage;
  readonly status?: RequestState;
  /** Whether the sender waits for a reply. */
  readonly awaited?: boolean;
  /** The origin of the queued run. Default: the caller's. */
  readonly origin?: RunOrigin;
}

export interface DispatchResult {
  readonly outcomes?: DispatchOutcome[];
  /** Whether a queued run was added or changed, so that a supervisor must re-evaluate its queue. */
  readonly needsSupervisor: boolean;
}

/** Returns the `origin`, which restricts the runs that the caller's messages start, and those runs' `workspace`. */
export async function createDispatchContext(
  context: CallContext,
  formatter: AddressResolver,
): Promise<DispatchContext> {
  const { workspace: { cwd, repository }, session: { hasProcessLock: isLocal } } = context;
  const project = await formatter.getViewerProject();
  return {
    origin: getRunOrigin(context),
    workspace: { cwd, fingerprint: repository?.fingerprints[0], isLocal, project },
  };
}

/** Queues a run for each agent that `input.message` triggers. Throws if a directly addressed agent may not start. */
export async function enqueueRuns(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  formatter: AddressResolver,
  input: DispatchInput,
): Promise<DispatchResult> {
  const { message, recipients, answered, status, awaited } = input;
  const origin = input.origin ?? getRunOrigin(context);
  const blockedAgent = awaited && isRequest(message) &&
    await findBlockedDependency(tx, origin, getUnmetDependencies(message));
  if (blockedAgent) throw createAgentDeniedError(await formatter.formatAddress(blockedAgent.id), DEADLOCK_REASON);

  const subject = status === "open" && answered ? answered : message;
  const named = recipients.map(({ chat }) => chat).filter(isAgent);
  const members = hasQueue(subject) ? (await listAgents(tx)).filter((chat) => isGroupAgent(chat, subject)) : [];
  const agents = [...new Map([...members, ...named].map((chat) => [chat.id, chat])).values()].filter(({ id }) =>
    id !== message.from
  );
  // Requeuing or closing a job changes the dispatch state of the job's queued run.
  const isJobChanged = Boolean(
    status && status !== "working" && answered?.groups && await signalQueuedRun(tx, answered.id),
  );
  if (agents.length === 0) return { needsSupervisor: isJobChanged };

  // A reopened request keeps the workspace that it was sent from.
  const earlier = subject === message ? undefined : await getQueuedRun(tx, subject.id);
  const { workspace } = earlier ?? subject.dispatch ?? await createDispatchContext(context, formatter);
  const senderRun = findRestrictedRun(context);
  const queuedRun: QueuedRun = {
    agents: [],
    thread: subject.thread,
    origin,
    workspace,
    sender: senderRun && { agent: senderRun.agent, thread: senderRun.thread, isWaiting: awaited },
    ...subject === message
      ? { request: answered && isOpenRequest(answered) ? answered.id : undefined }
      : { note: message.id },
  };
  const outcomes: DispatchOutcome[] = [];
  for (const chat of agents) {
    const isMember = members.some(({ id }) => id === chat.id);
    const isNamed = named.includes(chat);
    const denial = isNamed ? getDenialReason(chat.agent, origin) : getJobDenialReason(chat.agent, subject, queuedRun);
    if (!isMember && hasOpenChat(mailbox, chat)) {
      // The open chat receives the message. A request is also queued, so that the agent starts if that chat exits
      // first.
      if (subject.request && !denial) queuedRun.agents.push(chat.id);
      continue;
    }
    const name = await formatter.formatAddress(chat.id);
    if (!isMember && !isAskedToRun(input, chat)) {
      outcomes.push({ name, fate: "not_started", reason: status ? undefined : "only a request or a wait starts it" });
    } else if (denial && isNamed && (message.request || message.replyTo === undefined)) {
      throw createAgentDeniedError(name, denial);
    } else if (denial) outcomes.push({ name, fate: "not_started", reason: denial });
    else if (awaited && isBlockedBySender(chat.agent, origin)) throw createAgentDeniedError(name, DEADLOCK_REASON);
    else {
      if (subject === message) await assertNoUsageLimit(tx, mailbox, input, chat, name, queuedRun);
      const reason = await findStartDelayReason(tx, mailbox, chat, subject, queuedRun);
      outcomes.push({ name, fate: reason ? "waits" : "starts", reason });
      queuedRun.agents.push(chat.id);
    }
  }
  if (queuedRun.agents.length > 0) saveQueuedRun(tx, subject.id, queuedRun);
  for (const chat of agents) if (queuedRun.agents.includes(chat.id)) signalSupervisor(tx, chat);
  return { outcomes: omitIfEmpty(outcomes), needsSupervisor: isJobChanged || queuedRun.agents.length > 0 };
}

/**
 * Throws if the message asks the agent by name while its account is at a usage limit. A held request may outlast the
 * limit, and a reply that nobody waits for must not be lost, so the supervisor decides on those.
 */
async function assertNoUsageLimit(
  tx: Transaction,
  mailbox: Mailbox,
  { message, awaited }: DispatchInput,
  chat: AgentChat,
  name: string,
  queuedRun: QueuedRun,
): Promise<void> {
  const pause = findActivePause(chat.agent, mailbox.now());
  if (pause?.cause !== "usage_limit" || getRunTrigger(message, queuedRun, chat.id) !== "direct") return;
  if (isHeldRequest(message) || !(message.request || message.replyTo === undefined || awaited)) return;
  const availableAgents = await formatAvailableAgents(tx, mailbox, message.from, queuedRun);
  throw createAgentPausedError(name, formatPause(pause, mailbox.now()), availableAgents);
}

/**
 * Whether the message triggers a run of agent `id`. A request must be urgent. Any other message must address the agent
 * directly and be urgent or `awaited`. A cancellation triggers no run, and a follow-up to a held request is deferred
 * with that request.
 */
function isAskedToRun(
  { message, recipients, urgent, answered, status, awaited }: DispatchInput,
  { id }: AgentChat,
): boolean {
  const index = recipients.findIndex((recipient) => recipient.id === id);
  if (message.request) return urgent[index];
  const isHeldAddition = answered && getUnmetDependencies(answered).length > 0 && answered.to.includes(id);
  if (status === "cancelled" || isHeldAddition) return false;
  return recipients[index].by === "chat" && (urgent[index] || awaited === true);
}

/** Signals the supervisors of the queued run for `jobId`, and returns whether that queued run exists. */
async function signalQueuedRun(tx: Transaction, jobId: number): Promise<boolean> {
  const queuedRun = await getQueuedRun(tx, jobId);
  if (!queuedRun) return false;
  for (const chat of await listAgents(tx)) if (queuedRun.agents.includes(chat.id)) signalSupervisor(tx, chat);
  return true;
}
