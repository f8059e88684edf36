// The steps in which a chat or the script acts on a request. Each updates the model and checks the call's result.
import assert from "node:assert/strict";
import { claimJob } from "../../../lib/mail/commands/inbox/claim_job.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import { AGENT, getExpectedProgress, GROUP, isChatAlive } from "./liveness_model.ts";
import {
  cancelRequest,
  createRequest,
  getState,
  isExcluded,
  isQueued,
  listAssignees,
  reopenRequest,
  reportStatus,
} from "./request_model.ts";
import { createCall } from "./simulation.ts";
import { assertProgress } from "./view_checks.ts";

const REFUSAL_CODES = ["bad_status", "claimed", "request_closed", "held"];
const OFFER_FIELDS = ["queued", "held_by", "blocked_by"];

/** Returns the request that `offset` selects, counting from the newest. */
const selectRequest = ({ requests }, offset) => requests.at(-1 - offset % requests.length);

/** `to` lists the named recipients. With none, the request is a job. */
export async function sendRequest(simulation, { from, to, needs }) {
  const { mailbox, model } = simulation;
  const recipients = to.filter((name) => name !== from);
  const dependencies = [...new Set(needs.flatMap((offset) => selectRequest(model, offset) ?? []))];
  const draft = {
    to: recipients.length > 0 ? recipients : [`#${GROUP}`],
    text: "text",
    request: true,
    needs: dependencies.map(({ id }) => id),
  };
  const result = await simulation.actAs(from, (context) => sendMessage(mailbox, context, draft));
  const request = createRequest(result.id, from, recipients, dependencies);
  model.requests.push(request);
  checkOffer(simulation, request, result, result.inactive);
}

export async function claimNextJob(simulation, { name }) {
  const { mailbox, model } = simulation;
  const { messages } = await simulation.actAs(name, (context) => claimJob(mailbox, createCall(context), {}));
  const job = model.requests.find((request) => isQueued(request) && !isExcluded(request, name));
  assert.deepEqual(messages.map(({ id }) => id), job ? [job.id] : [], `the job that ${name} claims`);
  if (job) reportStatus(job, name, "working", model.members);
}

/** Without `name`, the reporter is the request's first assignee. */
export async function sendStatus(simulation, { offset, name, status }) {
  const { model } = simulation;
  const request = selectRequest(model, offset);
  name ??= request?.states.keys().next().value;
  if (!request || !name || (name === AGENT && model.runs.get(request)?.state === "running")) return;
  await simulation.actAs(name, async (context) => {
    const isAllowed = reportStatus(request, name, status, model.members);
    if (isAllowed && name === AGENT) model.runs.delete(request);
    await sendReply(simulation, context, request, status, isAllowed);
  });
}

export async function sendCancellation(simulation, { offset }) {
  const request = selectRequest(simulation.model, offset);
  if (!request) return;
  await simulation.actAs(
    request.from,
    (context) => sendReply(simulation, context, request, "cancelled", cancelRequest(request)),
  );
}

export async function sendReopening(simulation, { offset }) {
  const { model } = simulation;
  const request = selectRequest(model, offset);
  if (!request) return;
  reopenRequest(request);
  if (model.runs.get(request)?.state !== "running") model.runs.delete(request);
  const result = await simulation.actAs(request.from, (context) => sendReply(simulation, context, request, "open"));
  for (const problem of simulation.reportedProblems) {
    if (problem.startsWith(`${request.id} `)) simulation.reportedProblems.delete(problem);
  }
  checkOffer(simulation, request, result.answers, result.inactive);
}

/** Answers the oldest request that needs input. */
export async function answerQuestion(simulation) {
  const { model } = simulation;
  const request = model.requests.find((request) => getState(request) === "needs_input");
  if (!request) return;
  const askers = listAssignees(request, (state) => state === "needs_input");
  for (const name of askers) request.states.set(name, "working");
  const draft = { replyTo: request.id, to: askers, text: "answer" };
  const { id } = await simulation.actAs(request.from, (context) => sendMessage(simulation.mailbox, context, draft));
  if (askers.includes(AGENT) && model.hasAgent && !isChatAlive(model, AGENT)) model.queuedAnswers.set(request, id);
}

async function sendReply({ mailbox }, context, request, status, isAllowed = true) {
  const reply = sendMessage(mailbox, context, { replyTo: request.id, status, text: "text" });
  if (!isAllowed) return await assert.rejects(reply, ({ code }) => REFUSAL_CODES.includes(code));
  const result = await reply;
  assert.equal(result.answers.state, getState(request), `the state of #${request.id} in the result of ${status}`);
  return result;
}

/** Checks the result of sending or reopening `request`, and records the problems that the result reports. */
function checkOffer({ model, reportedProblems }, request, progress, inactive) {
  const expected = getExpectedProgress(model, request);
  assertProgress("the result of the send", progress, expected, OFFER_FIELDS);
  const areAllInactive = expected.owed_by.length > 0 && expected.owed_by.every((name) => inactive.includes(name));
  if (progress.queued?.running === 0 || areAllInactive) reportedProblems.add(`${request.id} unattended`);
  if (progress.blocked_by) reportedProblems.add(`${request.id} held`);
}
