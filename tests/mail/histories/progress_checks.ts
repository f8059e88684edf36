// Checks that no open request is left without a live worker, a ready run or a report to its requester.
import assert from "node:assert/strict";
import { readInbox } from "../../../lib/mail/commands/inbox/read_inbox.ts";
import { AGENT, canAgentStart, isChatAlive, listCandidates, listProblems } from "./liveness_model.ts";
import { isQueued } from "./request_model.ts";
import { createCall } from "./simulation.ts";

/** The time for which a job is left to running chats before the agent takes it. */
const AGENT_DELAY_MS = 60_000;

const listProblemKeys = (model, request) => listProblems(model, request).map((problem) => `${request.id} ${problem}`);

/** A problem that has ended has to be reported again if it recurs. */
export function forgetResolvedProblems(simulation) {
  const { model, reportedProblems } = simulation;
  const current = new Set(model.requests.flatMap((request) => listProblemKeys(model, request)));
  // One report covers a killed run until its request is taken over or reopened.
  for (const [{ id }, { state }] of model.runs) if (state === "killed") current.add(`${id} stalled ${AGENT}`);
  simulation.reportedProblems = reportedProblems.intersection(current);
}

/** Empties the inbox of `name`, and checks that each problem has been reported. `delivered` has been read already. */
export async function checkProblemsReported({ mailbox, model, contexts, reportedProblems }, name, delivered) {
  const messages = [...delivered];
  for (let count = -1; count < messages.length;) {
    count = messages.length;
    messages.push(...(await readInbox(mailbox, createCall(contexts.get(name)), {})).messages);
  }
  // An answer that a chat has read under the agent's name starts no run.
  if (name === AGENT) model.queuedAnswers.clear();
  for (const { status, from, reply_to, text } of messages) {
    if (status === "stalled") reportedProblems.add(`${reply_to} stalled ${from}`);
    else for (const [, id] of text.matchAll(/#(\d+)/g)) reportedProblems.add(`${id} ${status}`);
  }
  const problems = model.requests.filter(({ from }) => from === name).flatMap((it) => listProblemKeys(model, it));
  const unreported = problems.filter((problem) => !reportedProblems.has(problem));
  assert.ok(unreported.length === 0, `${name} has not been told of: ${unreported}`);
}

/** Checks that exactly those requests are ready runs that the agent may take. */
export async function checkReadyRuns(simulation) {
  const { model, supervisor, changedAt } = simulation;
  if (!supervisor) return;
  const readyIds = (await simulation.pollSupervisorWork()).ready.map(({ message }) => message);
  for (const request of model.requests) {
    const canStart = canAgentStart(model, request);
    const mayBeReserved = isQueued(request) && model.clock.ms - changedAt < AGENT_DELAY_MS &&
      listCandidates(model, request).some((name) => isChatAlive(model, name));
    if (canStart && mayBeReserved) continue;
    assert.equal(readyIds.includes(request.id), canStart, `#${request.id} is ${canStart ? "not " : ""}a ready run`);
  }
}
