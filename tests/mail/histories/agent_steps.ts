// The steps of the agent and its supervisor.
import assert from "node:assert/strict";
import { endRun } from "../../../lib/mail/commands/agents/end_run.ts";
import { startRun } from "../../../lib/mail/commands/agents/start_run.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import { createCallContext } from "../../../lib/mail/model/call_context.ts";
import { AGENT, isChatAlive } from "./liveness_model.ts";
import { isStarted, reportStatus } from "./request_model.ts";

const listActiveRuns = ({ runs }) => [...runs].filter(([, { state }]) => state === "running");

export async function addAgent(simulation) {
  simulation.model.hasAgent = true;
  simulation.model.members.add(AGENT);
  await simulation.startSupervisor();
}

/** The agent's unstarted assignments fail, unless an open chat has its name. */
export async function removeAgent(simulation) {
  const { model } = simulation;
  if (!model.hasAgent) return;
  model.hasAgent = false;
  model.queuedAnswers.clear();
  if (!isChatAlive(model, AGENT)) {
    model.members.delete(AGENT);
    for (const { states } of model.requests) if (states.get(AGENT) === "open") states.set(AGENT, "failed");
  }
  await simulation.registerAgents();
}

export function killSupervisor(simulation) {
  simulation.processIds.delete(simulation.supervisor?.session.id);
  simulation.supervisor = undefined;
  for (const [, run] of listActiveRuns(simulation.model)) run.state = "killed";
}

/** Starts the first ready run that belongs to a request. */
export async function startReadyRun(simulation) {
  const { mailbox, model } = simulation;
  await simulation.startSupervisor();
  const { ready } = await simulation.pollSupervisorWork();
  const findRequest = ({ message }) =>
    model.requests.find((request) => request.id === message || model.queuedAnswers.get(request) === message);
  const readyRun = ready.find(findRequest);
  if (!readyRun) return;
  const [request, id, { message, thread }] = [findRequest(readyRun), crypto.randomUUID(), readyRun];
  assert.ok(await startRun(mailbox, simulation.supervisor, { id, agent: AGENT, message, thread }));
  assert.ok(reportStatus(request, AGENT, "working", model.members), `the agent may not start #${request.id}`);
  model.queuedAnswers.delete(request);
  model.runs.set(request, { id, state: "running" });
}

/** Ends the oldest run. With `needs_input`, the run sends a question first. */
export async function finishRun({ mailbox, model }, { status }) {
  const [[request, run] = []] = listActiveRuns(model);
  if (!run) return;
  if (status === "needs_input") {
    const principal = { kind: "agent_run", agent: AGENT, thread: request.id, origin: { depth: 1 } };
    await sendMessage(mailbox, createCallContext(principal), { replyTo: request.id, status, text: "question" });
  }
  await endRun(mailbox, { id: run.id, status: status === "failed" ? "failed" : "done", text: "result" });
  reportStatus(request, AGENT, status, model.members);
  run.state = "ended";
}

/** Checks that the supervisor is told to stop exactly the runs of cancelled and reopened requests, and ends those. */
export async function stopWithdrawnRuns(simulation) {
  const { mailbox, model } = simulation;
  for (const request of model.queuedAnswers.keys()) {
    if (!isStarted(request.states.get(AGENT))) model.queuedAnswers.delete(request);
  }
  if (!simulation.supervisor) return;
  // The supervisor leaves an answer to a chat that has the agent's name.
  if (isChatAlive(model, AGENT)) model.queuedAnswers.clear();
  const { stopping } = await simulation.pollSupervisorWork();
  const withdrawn = listActiveRuns(model).filter(([request]) => !isStarted(request.states.get(AGENT)));
  assert.deepEqual(Object.keys(stopping).sort(), withdrawn.map(([, { id }]) => id).sort(), "the runs to stop");
  for (const [request, { id }] of withdrawn) {
    await endRun(mailbox, { id, status: "failed", text: "stopped" });
    model.runs.delete(request);
  }
}
