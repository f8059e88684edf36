import type { AgentPause, PauseEpisode } from "./agent_pause.ts";
import type { ChatId } from "./ids.ts";

/** The fields of an agent's definition that determine when a run may start. */
export interface AgentPolicy {
  readonly edits: boolean;
  /** Whether the agent serves every project, and claims jobs from the `groups` of each project. */
  readonly everywhere?: boolean;
  readonly groups: readonly string[];
  /** The names of the chat tokens that may start the agent. */
  readonly tokens: readonly string[];
  /** The maximum number of concurrent runs of this agent. `maxRuns` is the limit for its machine. */
  readonly maxParallel: number;
  readonly maxRuns: number;
  readonly maxDepth: number;
}

export interface AgentRegistration extends AgentPolicy {
  /** The path of the definitions file. Set if senders start the supervisor themselves. */
  readonly source?: string;
  /** The session id of the supervisor that starts the agent's runs. */
  readonly supervisorId?: string;
  /** Incremented on each change to the agent's queued runs. Absent after a supervisor has found the queue empty. */
  readonly queueVersion?: number;
  /** Whether runs have been queued for the open requests that are older than this policy. */
  readonly isReconciled?: boolean;
  /** A copy of the pause that the agent's machine last reported. It may have ended: see `findActivePause`. */
  readonly pause?: AgentPause;
  readonly pauseEpisode?: PauseEpisode;
}

/** The provenance of a message, which restricts the run that the message starts. */
export interface RunOrigin {
  /** The number of runs in the chain that led to the message. */
  readonly depth: number;
  /** The name of the chat token that started the chain. */
  readonly token?: string;
  /** Whether the last run in the chain was read-only. */
  readonly readOnly?: boolean;
  readonly workingDirectory?: string;
  /** Whether the last run in the chain edits in a worktree of its own. */
  readonly isIsolated?: boolean;
}

/** The workspace that a sender reports. */
export interface SenderWorkspace {
  readonly cwd?: string;
  /** The first fingerprint of the sender's repository. */
  readonly fingerprint?: string;
  /** Whether the sender runs on the mailbox's own machine. */
  readonly isLocal?: boolean;
  readonly project?: string;
}

/** The sender attributes that determine whether a message may start an agent, and the run's working directory. */
export interface DispatchContext {
  readonly origin: RunOrigin;
  readonly workspace: SenderWorkspace;
}

/** A queue entry for a message whose runs have not started. */
export interface QueuedRun extends DispatchContext {
  readonly agents: ChatId[];
  readonly thread: number;
  /** The open request that the message belongs to. */
  readonly request?: number;
  /** The reply that reopened this request. */
  readonly note?: number;
  /** Set if a run sent the message: that run's conversation, and whether the run waits for the reply. */
  readonly sender?: Pick<Run, "agent" | "thread"> & { readonly isWaiting?: boolean };
}

/** One execution of an agent's client, for one message. */
export interface Run {
  readonly id: string;
  readonly agent: ChatId;
  readonly supervisorId: string;
  readonly message: number;
  /** The ids of later messages that are included in the run's prompt. */
  readonly notes?: readonly number[];
  /** The id of the request that the run works on. */
  readonly request?: number;
  /** The id of the thread whose conversation the run continues. */
  readonly thread: number;
  /** The name of the chat token that started the run. */
  readonly token?: string;
  /** The workspace of the sender of `message`. */
  readonly workspace?: QueuedRun["workspace"];
  readonly since: number;
  /** The last message id when the run started. */
  readonly after: number;
  /** What the run is doing, as its supervisor last reported. */
  readonly activity?: string;
  /** Set if the user has requested that the run stop. */
  readonly stop?: true;
  /** Set if the run ended with a question and left its request open. */
  readonly ended?: true;
}

/** The duration, token count and cost of a run, each if the client reports it. */
export interface RunUsage {
  readonly ms: number;
  readonly tokens?: number;
  readonly cost_usd?: number;
}
