// The step in which the user hands one worker's requests to another.
import assert from "node:assert/strict";
import { handOff } from "../../../lib/mail/commands/handoff/hand_off.ts";
import { AGENT, isChatAlive, USER } from "./liveness_model.ts";
import { createRequest, isOpen, isPending } from "./request_model.ts";

export async function handOffRequests({ mailbox, model, local, reportedProblems }, { from, to }) {
  if (from === to || ![from, to].every((name) => model.members.has(name))) return;
  const isAssigned = (request, name) => isPending(request.states.get(name));
  const earlier = model.requests.findLast((it) => it.source === from && isOpen(it) && !isAssigned(it, from));
  const call = handOff(mailbox, local.human.context, { from, to, text: "text" });
  if (earlier && !isAssigned(earlier, to)) return await assert.rejects(call, { code: "claimed" });

  const { id, moved, sent } = await call;
  const movable = model.requests.filter((request) =>
    isAssigned(request, from) && request.from !== to &&
    !(from === AGENT && model.runs.get(request)?.state === "running")
  );
  assert.deepEqual(moved, movable.map(({ id }) => id), "the moved requests");
  assert.equal(sent === undefined, earlier !== undefined);
  const handoff = earlier ?? { ...createRequest(id, USER, [to], []), source: from };
  if (!earlier) model.requests.push(handoff);
  for (const request of movable) {
    request.states.delete(from);
    request.rejectedBy.delete(to);
    if (!isAssigned(request, to)) request.states.set(to, "open");
    Object.assign(request, { handoff });
    if (from === AGENT) model.runs.delete(request);
    if (!isChatAlive(model, to)) reportedProblems.delete(`${request.id} unattended`);
  }
}
