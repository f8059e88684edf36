import assert from "node:assert/strict";
import { INACTIVITY_TIMEOUT_MS, START_TIMEOUT_MS } from "../../../lib/limits.ts";
import { evaluateRequestHealth } from "../../../lib/mail/model/request_health.ts";
import { getWorkerLiveness } from "../../../lib/mail/model/worker_liveness.ts";

const NOW = 10 * INACTIVITY_TIMEOUT_MS;
const createRequest = (request, to = ["ana"]) => ({ id: 9, from: "lead", to, request });
const createLiveness = (state, fields) => ({ chatId: "ana", kind: "chat", state, lastActiveAt: NOW, ...fields });
const [RUNNING, STOPPED] = [createLiveness("running"), createLiveness("stopped")];
const SILENT = createLiveness("running", { lastActiveAt: 0 });
const OVERDUE = NOW - START_TIMEOUT_MS;
const [JOB, HELD] = [createRequest({ states: [], job: "open" }, []), createRequest({ states: ["open"], heldBy: [1] })];
const inState = (state) => createRequest({ states: [state] });

const HEALTH_CASES = [
  ["a done request", inState("done"), {}, "closed"],
  ["a running worker", inState("working"), { assignees: [RUNNING] }, "ok"],
  ["a stopped worker", inState("working"), { assignees: [STOPPED] }, "worker_stopped"],
  [
    "a question to a stopped requester",
    inState("needs_input"),
    { assignees: [RUNNING], requester: STOPPED },
    "requester_stopped",
  ],
  ["an assignee that stopped before starting", inState("open"), { assignees: [STOPPED] }, "no_live_worker"],
  ["a job without members", JOB, { members: [] }, "no_live_worker"],
  ["a job with an agent on demand", JOB, { members: [STOPPED, createLiveness("on_demand", { kind: "agent" })] }, "ok"],
  ["an overdue job with a silent member", JOB, { members: [SILENT], offeredAt: OVERDUE }, "start_timeout"],
  ["a newer job with a silent member", JOB, { members: [SILENT], offeredAt: OVERDUE + 1 }, "ok"],
  ["an overdue job with an active member", JOB, { members: [SILENT, RUNNING], offeredAt: OVERDUE }, "ok"],
  ["a pending dependency", HELD, { dependencies: [{ id: 1, state: "working" }] }, "held"],
  ["a failed dependency", HELD, { dependencies: [{ id: 1, state: "failed" }] }, "dependency_failed"],
  ["a pruned dependency", HELD, { dependencies: [{ id: 1 }] }, "dependency_failed"],
  [
    "an abandoned dependency",
    HELD,
    { dependencies: [{ id: 1, state: "open", responsibleChats: [STOPPED] }] },
    "no_live_worker",
  ],
];

for (const [description, request, snapshot, expected] of HEALTH_CASES) {
  Deno.test(`the health for ${description} is ${expected}`, () => {
    assert.equal(
      evaluateRequestHealth(request, { assignees: [], dependencies: [], ...snapshot }, NOW).status,
      expected,
    );
  });
}

const AGENT = { agent: { source: "agents.json" } };
const createRun = (supervisorId, fields) => ({
  id: "run",
  agent: "ana",
  request: 9,
  supervisorId,
  since: NOW,
  ...fields,
});

const LIVENESS_CASES = [
  ["a chat with a live session", { session: { id: "live" } }, {}, "chat running"],
  ["a chat with a dead session", { session: { id: "dead" } }, {}, "chat stopped"],
  ["a script between two commands", { lastSessionWasCli: true }, {}, "script running"],
  [
    "a script after the silence limit",
    { lastSessionWasCli: true, calledAt: NOW - INACTIVITY_TIMEOUT_MS },
    {},
    "script stopped",
  ],
  ["an agent with a queued run", AGENT, { isQueued: true }, "agent on_demand"],
  ["a remote agent without its supervisor", { agent: { supervisorId: "dead" } }, { isQueued: true }, "chat stopped"],
  ["a run with a live supervisor", AGENT, { runs: [createRun("live")] }, "run running"],
  ["a run with a dead supervisor", AGENT, { runs: [createRun("dead")] }, "run stopped"],
  ["a killed run that is queued again", AGENT, { runs: [createRun("dead")], isQueued: true }, "agent on_demand"],
  ["a run that ended with a question", AGENT, { runs: [createRun("dead", { ended: true })] }, "run on_demand"],
];

for (const [description, chat, { runs = [], isQueued }, expected] of LIVENESS_CASES) {
  Deno.test(`the liveness of ${description} is ${expected}`, () => {
    const facts = {
      now: NOW,
      chats: new Map([["ana", { id: "ana", calledAt: NOW, ...chat }]]),
      runs,
      supervisors: new Map(["live", "dead"].map((id) => [id, { id }])),
      queuedAgents: new Map(isQueued ? [[9, ["ana"]]] : []),
      isSessionAlive: (session) => session?.id === "live",
    };
    const { kind, state } = getWorkerLiveness(facts, 9, "ana");
    assert.equal(`${kind} ${state}`, expected);
  });
}
