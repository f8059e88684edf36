/** Read and write authorization for an agent's run. Pure: the caller loads the records. */
import type { AgentPolicy } from "./agent.ts";
import { getDenialReason } from "./agent_policy.ts";
import type { RunIdentity } from "./call_context.ts";
import type { ChatId } from "./ids.ts";
import type { Envelope } from "./message.ts";
import { isCompletionReply } from "./message_kinds.ts";
import { HUMAN } from "./users.ts";

/** The inputs from which a run's permissions are derived. */
export interface RunAccess {
  readonly run: RunIdentity;
  /** The senders and recipients of the messages in the run's thread. */
  readonly participants: ReadonlySet<ChatId>;
  /** The requests in `needs` of the requests that the agent received in the run's thread. */
  readonly dependencies: readonly Envelope[];
}

export interface Addressee {
  readonly id: ChatId;
  /** Set for an agent, unless an open chat holds the agent's name and would receive the message. */
  readonly agent?: AgentPolicy;
}

/**
 * Whether `message` is in the thread of `run`, or in a thread whose `threadRoot` was sent by a run of the same
 * conversation.
 */
export function isInOwnThread(run: RunIdentity, message: Envelope, threadRoot: Envelope | undefined): boolean {
  return message.thread === run.thread || (threadRoot?.from === run.agent && threadRoot.askedFor === run.thread);
}

/**
 * Whether the run may read `message`. In a dependency's thread, it may read only the request, its completion replies
 * and replies to its requester.
 */
export function canRunRead(
  { run, dependencies }: RunAccess,
  message: Envelope,
  threadRoot: Envelope | undefined,
): boolean {
  return isInOwnThread(run, message, threadRoot) ||
    dependencies.some(({ id, from }) =>
      message.id === id || (message.answers === id && (isCompletionReply(message) || message.to.includes(from)))
    );
}

export function canRunAddressChat({ run, participants }: RunAccess, { id, agent }: Addressee): boolean {
  return id === HUMAN || participants.has(id) || (agent !== undefined && !getDenialReason(agent, run.origin));
}
