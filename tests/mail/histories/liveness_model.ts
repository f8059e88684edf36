// Who is expected to be alive, and what follows from that for a request, after docs/teams.md and docs/agents.md.
import {
  getClaimer,
  getState,
  hasFailed,
  isExcluded,
  isHeld,
  isOpen,
  isPending,
  isQueued,
  isStarted,
  listAssignees,
} from "./request_model.ts";

export const [LEAD, SCRIPT, AGENT, GROUP] = ["lead", "script", "agent", "team"];
export const USER = "human";
export const WORKERS = ["ana", "bob", SCRIPT, AGENT];
const SCRIPT_TIMEOUT_MS = 30 * 60_000;

export function createModel(clock) {
  return {
    clock,
    requests: [],
    members: new Set(),
    openChats: new Set(),
    scriptCalledAt: -Infinity,
    hasAgent: false,
    /** The agent's latest run by request: `{id, state}`, with the state `running`, `ended` or `killed`. */
    runs: new Map(),
    /** By request: the id of an answer to the agent's question that no run has received yet. */
    queuedAnswers: new Map(),
  };
}

export function isChatAlive({ clock, openChats, scriptCalledAt }, name) {
  return name === SCRIPT ? clock.ms - scriptCalledAt < SCRIPT_TIMEOUT_MS : openChats.has(name);
}

/** Whether `name` works on `request`, or can start on it without the user. */
function isAlive(model, request, name) {
  if (name !== AGENT) return isChatAlive(model, name);
  const [runState, state] = [model.runs.get(request)?.state, request.states.get(AGENT)];
  if (runState === "running") return true;
  if (!model.hasAgent) return isChatAlive(model, AGENT);
  if (runState === "killed") return false;
  return isChatAlive(model, AGENT) || !isStarted(state) || model.queuedAnswers.has(request) ||
    (runState === "ended" && state === "needs_input");
}

/** Returns the pending assignees, or the members that may claim a queued job. */
export function listCandidates(model, request) {
  if (!isQueued(request)) return listAssignees(request, isPending);
  return [...model.members].filter((name) => !isExcluded(request, name));
}

/** Returns the line of `request` in a result's `requests`, without `failed_by`. */
export function getExpectedProgress(model, request) {
  const candidates = listCandidates(model, request);
  const alive = candidates.filter((name) => isAlive(model, request, name));
  const owedBy = listAssignees(request, isPending);
  const heldBy = isHeld(request) ? request.heldBy : [];
  return {
    id: request.id,
    state: getState(request),
    claimed_by: getClaimer(request),
    owed_by: owedBy,
    inactive: owedBy.filter((name) => !alive.includes(name)),
    stalled: listAssignees(request, isStarted).some((name) => !alive.includes(name)) || undefined,
    held_by: heldBy.map(({ id }) => id),
    blocked_by: heldBy.filter(hasFailed).map(({ id }) => id),
    queued: isQueued(request) ? { members: candidates.length, running: alive.length } : undefined,
  };
}

/** Returns what the requester has to have been told about `request`. */
export function listProblems(model, request) {
  const isUnattended = (subject) => !listCandidates(model, subject).some((name) => isAlive(model, subject, name));
  const isAbandoned = (dependency) =>
    !isHeld(dependency) && dependency.from !== USER && !isChatAlive(model, dependency.from) && isUnattended(dependency);
  if (!isOpen(request)) return [];
  if (isHeld(request)) {
    return request.heldBy.some(hasFailed) ? ["held"] : request.heldBy.some(isAbandoned) ? ["unattended"] : [];
  }
  const workers = listAssignees(request, isStarted);
  if (workers.length === 0) return isUnattended(request) ? ["unattended"] : [];
  return workers.filter((name) => !isAlive(model, request, name)).map((name) => `stalled ${name}`);
}

/** Whether the agent is defined, no chat has its name, and `request` is unheld and open to the agent. */
export function canAgentStart(model, request) {
  if (!model.hasAgent || isChatAlive(model, AGENT)) return false;
  if (request.handoff && listAssignees(request.handoff, isPending).includes(AGENT)) return false;
  return listCandidates(model, request).includes(AGENT) && !isStarted(request.states.get(AGENT));
}
