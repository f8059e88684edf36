/** The single definition of the liveness of a chat, a script or an agent's run, relative to one request. */
import { INACTIVITY_TIMEOUT_MS } from "../../limits.ts";
import type { Run } from "./agent.ts";
import { type AgentPause, findActivePause } from "./agent_pause.ts";
import type { Chat } from "./chat.ts";
import type { ApiError } from "./chat_activity.ts";
import type { ChatId } from "./ids.ts";
import type { SessionRef } from "./session.ts";
import { isUserId } from "./users.ts";

export interface Liveness {
  readonly chatId: ChatId;
  /** The kind is `agent` if the agent has no run for the request yet. */
  readonly kind: "user" | "chat" | "script" | "agent" | "run";
  /** `on_demand`: an agent that starts automatically, because a run is queued or its question is unanswered. */
  readonly state: "running" | "on_demand" | "stopped";
  /**
   * The timestamp of the worker's last call, or of the start of its run or its pause. A new value identifies a new
   * period of activity.
   */
  readonly lastActiveAt: number;
  readonly runId?: string;
  /** The active pause of an agent that has a queued run. */
  readonly pause?: AgentPause;
  /** Set for a remote process whose reconnection grace period has expired. */
  readonly isDisconnected?: boolean;
  /** Set for a chat that is `stopped` although its session is alive, because this error ended its last turn. */
  readonly apiError?: ApiError;
}

/** The records and probe results from which liveness is computed. */
export interface LivenessFacts {
  readonly now: number;
  readonly chats: ReadonlyMap<ChatId, Chat>;
  readonly runs: readonly Run[];
  /** The supervisor sessions, keyed by session id. */
  readonly supervisors: ReadonlyMap<string | undefined, SessionRef | undefined>;
  /** The agents that have a queued run, by request id. */
  readonly queuedAgents: ReadonlyMap<number, readonly ChatId[]>;
  isSessionAlive(session: SessionRef | undefined): boolean;
}

export function getWorkerLiveness(facts: LivenessFacts, requestId: number, chatId: ChatId): Liveness {
  if (isUserId(chatId)) return { chatId, kind: "user", state: "running", lastActiveAt: 0 };
  const chat = facts.chats.get(chatId);
  if (!chat) return { chatId, kind: "chat", state: "stopped", lastActiveAt: 0 };
  const { agent, session, calledAt: lastActiveAt, lastSessionWasCli } = chat;
  const hasLiveSession = facts.isSessionAlive(session);
  const isStartable = agent !== undefined && !(hasLiveSession && !session?.isCommand) &&
    (agent.source !== undefined || facts.isSessionAlive(facts.supervisors.get(agent.supervisorId)));
  const isQueued = facts.queuedAgents.get(requestId)?.includes(chatId) ?? false;

  // A removed agent can still have a run that is terminating.
  const run = agent || !hasLiveSession ? findRunLiveness(facts, requestId, chatId) : undefined;
  if (run && (run.state === "running" || (run.state === "stopped" ? !isQueued : isStartable))) return run;
  if (isStartable && isQueued) {
    const pause = findActivePause(agent, facts.now);
    const pausedAt = pause && agent.pauseEpisode?.registeredAt;
    return { chatId, kind: "agent", state: "on_demand", lastActiveAt: pausedAt ?? lastActiveAt, ...pause && { pause } };
  }
  const kind = lastSessionWasCli ? "script" : "chat";
  const apiError = hasLiveSession ? chat.activity?.error : undefined;
  if (apiError) return { chatId, kind, state: "stopped", lastActiveAt, apiError };
  // A script has no process between commands, so it is `running` for `INACTIVITY_TIMEOUT_MS` after `lastActiveAt`.
  const isRunning = hasLiveSession || (kind === "script" && facts.now - lastActiveAt < INACTIVITY_TIMEOUT_MS);
  return {
    chatId,
    kind,
    state: isRunning ? "running" : "stopped",
    lastActiveAt,
    isDisconnected: session?.isDisconnected,
  };
}

function findRunLiveness(facts: LivenessFacts, requestId: number, chatId: ChatId): Liveness | undefined {
  const run = facts.runs.find(({ agent, request }) => agent === chatId && request === requestId);
  if (!run) return undefined;
  const supervisor = facts.supervisors.get(run.supervisorId);
  const state = run.ended ? "on_demand" : facts.isSessionAlive(supervisor) ? "running" : "stopped";
  const { id: runId, since: lastActiveAt } = run;
  return { chatId, kind: "run", state, lastActiveAt, runId, isDisconnected: supervisor?.isDisconnected };
}

export function isStopped({ state }: Liveness): boolean {
  return state === "stopped";
}
