import type { ChatId } from "./ids.ts";

/** The copy of a session's fields that is stored in each chat that the session holds. */
export interface SessionRef {
  readonly id: string;
  /** Whether liveness can be probed through a lock file. If false, only `aliveAt` determines liveness. */
  readonly hasProcessLock: boolean;
  readonly aliveAt: number;
  /** Set if the session is a disconnected `--remote` process. */
  readonly isDisconnected?: true;
  readonly clientProcess?: string;
  /** Whether the session uses HTTP. */
  readonly isHttp?: boolean;
  /** The root directory of the session's worktree. */
  readonly root?: string;
  /** Whether the session lasts for one CLI command. */
  readonly isCommand?: boolean;
  /** Set if waking is enabled. */
  readonly wakeBudget?: number;
  /** Whether the session's client can be woken when idle. */
  readonly wakes?: boolean;
}

/** A connection: a stdio process, an HTTP session or a command. */
export interface Session {
  /**
   * The session's chat ids. An id remains after a takeover, so that the session's next call can report the takeover.
   */
  names: ChatId[];
  /** The names that sub-agents registered, each with its sub-agent's id. */
  subAgents?: [name: ChatId, subagentId: string][];
  /** The entries of `subAgents` that were released because their sub-agent stopped, oldest first. */
  stoppedSubagents?: [name: ChatId, subagentId: string][];
  hasProcessLock: boolean;
  aliveAt: number;
  calledAt: number;
  /**
   * A unique id that is set when the keep-alive request of a `--remote` process ends, and cleared when the process
   * reconnects.
   */
  disconnectTimerId?: string;
  /** Set if the process did not reconnect within the grace period. Any call clears it. */
  isDisconnected?: true;
  /** The agents that this session supervises. */
  agents?: ChatId[];
  /** The newest message id when the session subscribed to its inbox. Absent without a subscription. */
  subscribedAt?: number;
  /** The client of an HTTP session, stored so that any server instance can serve the session. */
  client?: string;
  /** Calls that were cancelled through another instance. */
  cancelled?: { readonly call: string; readonly at: number }[];
}

/** One running client, and the conversation that its hooks last reported. */
export interface ClientProcess {
  readonly conversation: string;
  readonly at: number;
}
