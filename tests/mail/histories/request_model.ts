// The expected states of requests, after docs/teams.md. The model imports none of the product's rules.

const PENDING_STATES = ["needs_input", "working", "open"];
const STATE_PRECEDENCE = [...PENDING_STATES, "cancelled", "failed", "done", "rejected"];

export const isPending = (state) => PENDING_STATES.includes(state);
export const isStarted = (state) => state === "working" || state === "needs_input";

/** `states` has a state for each named recipient, or for a job's claimer. `queueState` is set only for a job. */
export function createRequest(id, from, recipients, dependencies) {
  return {
    id,
    from,
    states: new Map(recipients.map((name) => [name, "open"])),
    queueState: recipients.length === 0 ? "open" : undefined,
    rejectedBy: new Set(),
    heldBy: dependencies.filter((dependency) => !hasSucceeded(dependency)),
  };
}

export function getState({ states, queueState }) {
  return STATE_PRECEDENCE.find((state) => [...states.values()].includes(state)) ?? queueState;
}

export const isOpen = (request) => isPending(getState(request));
export const isHeld = (request) => isOpen(request) && request.heldBy.length > 0;
export const getClaimer = ({ states, queueState }) => queueState && [...states.keys()][0];
export const isQueued = (request) => request.queueState === "open" && !getClaimer(request) && !isHeld(request);
export const isExcluded = (job, name) => job.from === name || job.rejectedBy.has(name);
export const hasFailed = (request) => !isOpen(request) && !hasSucceeded(request);

function hasSucceeded({ states }) {
  return states.size > 0 && states.values().every((state) => state === "done");
}

/** Returns the names whose state satisfies `predicate`. A held request has no assignees yet. */
export function listAssignees(request, predicate) {
  return isHeld(request) ? [] : [...request.states].filter(([, state]) => predicate(state)).map(([name]) => name);
}

/** Applies `status` from `name`, and returns false if the product has to refuse it. `members` is the job's group. */
export function reportStatus(request, name, status, members) {
  const { states, queueState, rejectedBy } = request;
  if (request.from === name || isHeld(request) || getState(request) === "cancelled") return false;
  if (states.has(name) ? !isPending(states.get(name)) : !queueState || !members.has(name)) return false;
  if (queueState && status === "rejected") {
    states.delete(name);
    rejectedBy.add(name);
    request.queueState = members.values().every((member) => isExcluded(request, member)) ? "rejected" : "open";
    return true;
  }
  if (getClaimer(request) && !states.has(name)) return false;
  rejectedBy.delete(name);
  states.set(name, status);
  return true;
}

/** Returns false if `request` is already closed. */
export function cancelRequest(request) {
  if (!isOpen(request)) return false;
  for (const [name, state] of request.states) if (isPending(state)) request.states.set(name, "cancelled");
  request.queueState &&= "cancelled";
  return true;
}

/** Skips the recipients that answered `done`, unless all did. */
export function reopenRequest(request) {
  const skipsDone = !hasSucceeded(request);
  for (const [name, state] of request.states) if (state !== "done" || !skipsDone) request.states.set(name, "open");
  if (request.queueState) request.states.clear();
  request.queueState &&= "open";
  request.rejectedBy.clear();
  request.heldBy = [];
}

export function releaseDependents(requests) {
  for (const request of requests) request.heldBy = request.heldBy.filter((dependency) => !hasSucceeded(dependency));
}
