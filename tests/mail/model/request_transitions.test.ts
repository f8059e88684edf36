import assert from "node:assert/strict";
import { join } from "node:path";
import {
  createRequestRecord,
  getPendingAssignees,
  getRequestState,
  isQueuedJob,
} from "../../../lib/mail/model/request_state.ts";
import { transitionRequest, TRANSITIONS } from "../../../lib/mail/model/request_transitions.ts";
import { PROJECT_ROOT } from "../../support/sandbox.ts";

const createRequest = (to, { isJob = false, dependencies = [] } = {}) => ({
  id: 9,
  from: "lead",
  to,
  groups: isJob ? [{ name: "workers" }] : undefined,
  request: createRequestRecord(to.length, isJob, dependencies),
});
const createReport = (actor, status, fields) => ({ type: "report", actor, status, isGroupMember: true, ...fields });
const applyEvents = (request, ...events) =>
  events.reduce((current, event) => transitionRequest(current, event).request, request);
const CANCEL = { type: "cancel", actor: "lead" };
const REOPEN = { type: "reopen", actor: "lead", forgottenChats: [] };
const HELD = { dependencies: [{ id: 1, state: "open" }, { id: 2, state: "working" }, { id: 3, state: "done" }] };

Deno.test("a named assignee reports any status while pending, and none after closing", () => {
  const statuses = ["working", "needs_input", "done", "failed", "rejected"];
  for (const first of statuses) {
    const request = applyEvents(createRequest(["ana"]), createReport("ana", first));
    assert.equal(getRequestState(request), first);
    for (const second of statuses) {
      const report = () => getRequestState(applyEvents(request, createReport("ana", second)));
      if (["working", "needs_input"].includes(first)) assert.equal(report(), second);
      else assert.throws(report, { code: "request_closed" });
    }
  }
});

Deno.test("a transition does not modify its input", () => {
  const job = createRequest([], { isJob: true });
  const copy = structuredClone(job);
  applyEvents(job, createReport("ana", "working"), CANCEL, REOPEN);
  assert.deepEqual(job, copy);
});

Deno.test("only the requester cancels or reopens", () => {
  for (const event of [CANCEL, REOPEN]) {
    assert.throws(() => applyEvents(createRequest(["ana"]), { ...event, actor: "ana" }), { code: "bad_status" });
  }
});

Deno.test("an answer resumes only the addressed assignees that need input", () => {
  const asking = applyEvents(
    createRequest(["ana", "bob", "cy"]),
    createReport("ana", "needs_input"),
    createReport("bob", "needs_input"),
  );
  const { request } = applyEvents(asking, { type: "answer", assignees: ["ana", "cy"] });
  assert.deepEqual(request.states, ["working", "needs_input", "open"]);
});

Deno.test("reopening skips the assignees that are done, unless all are", () => {
  const half = applyEvents(createRequest(["ana", "bob"]), createReport("ana", "done"));
  assert.deepEqual(getPendingAssignees(applyEvents(half, createReport("bob", "failed"), REOPEN)), ["bob"]);
  assert.deepEqual(getPendingAssignees(applyEvents(half, createReport("bob", "done"), REOPEN)), ["ana", "bob"]);
});

Deno.test("a claim dequeues the job and excludes a second worker", () => {
  const { request, effects } = transitionRequest(createRequest([], { isJob: true }), createReport("ana", "working"));
  assert.deepEqual(effects, [
    { type: "pending_changed", chatId: "ana", isPending: true },
    { type: "workers_changed", workers: ["ana"] },
    { type: "queue_changed", isQueued: false },
    { type: "claim_changed", chatId: "ana", isActive: true },
    { type: "joined", chatId: "ana" },
    { type: "job_answered", chatId: "ana" },
  ]);
  assert.throws(() => applyEvents(request, createReport("bob", "working")), { code: "claimed" });
});

Deno.test("a rejected job returns to its queue until every member has rejected it", () => {
  const reject = (actor) => createReport(actor, "rejected", { groupMembers: ["ana", "bob"] });
  const returned = applyEvents(createRequest([], { isJob: true }), createReport("ana", "working"), reject("ana"));
  assert.ok(isQueuedJob(returned));
  assert.equal(getRequestState(applyEvents(returned, reject("bob"))), "rejected");
  assert.deepEqual(getPendingAssignees(applyEvents(returned, createReport("ana", "working"))), ["ana"]);
});

Deno.test("a held request is delivered when its last dependency is done", () => {
  const waiting = applyEvents(createRequest(["ana"], HELD), { type: "dependency_done", dependencyId: 1 });
  assert.deepEqual(getPendingAssignees(waiting), []);
  assert.deepEqual(transitionRequest(waiting, { type: "dependency_done", dependencyId: 2 }).effects, [
    { type: "pending_changed", chatId: "ana", isPending: true },
    { type: "released", chatId: "ana" },
  ]);
});

Deno.test("a held request accepts a withdrawal, and no other report", () => {
  const held = createRequest(["ana"], HELD);
  for (const event of [createReport("ana", "failed"), createReport("ana", "done", { isWithdrawal: true })]) {
    assert.throws(() => applyEvents(held, event), { code: "held" });
  }
  assert.equal(getRequestState(applyEvents(held, createReport("ana", "failed", { isWithdrawal: true }))), "failed");
});

Deno.test("the table in docs/teams.md equals the transition table", () => {
  const section = Deno.readTextFileSync(join(PROJECT_ROOT, "docs/teams.md")).split("## States")[1].split("\n## ")[0];
  const parseCell = (cell) => [...cell.matchAll(/`(\w+)`/g)].map(([, word]) => word);
  const documented = section.split("\n").filter((line) => line.startsWith("| `")).flatMap((line) => {
    const [triggers, , states, targets] = line.split("|").slice(1, 5).map(parseCell);
    return states.flatMap((state) => triggers.map((trigger) => `${state} ${trigger} ${targets[0] ?? trigger}`));
  });
  const actual = Object.entries(TRANSITIONS).flatMap(([state, row]) =>
    Object.entries(row).map(([trigger, target]) => `${state} ${trigger} ${target}`)
  );
  assert.deepEqual(documented.sort(), actual.sort());
});
