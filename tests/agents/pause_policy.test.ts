import assert from "node:assert/strict";
import { applyDefinitionDefaults } from "../../lib/agents/definitions.ts";
import { applyRunFault, findHourlyPause, shouldRequeueJob } from "../../lib/agents/pause_policy.ts";
import { PauseStore } from "../../lib/agents/pause_store.ts";
import { findRunFault } from "../../lib/agents/run_fault.ts";
import { hasFreeSlot } from "../../lib/agents/run_slots.ts";
import { createSandbox } from "../support/sandbox.ts";

const [NOW, MINUTE_MS] = [Date.UTC(2027, 0, 8), 60_000];
const createFault = (cause, fields) => ({ cause, hasProgress: false, ...fields });

/** Returns the pause in minutes after each of `count` faults, each of which occurs as the previous pause ends. */
function listPauseMinutes(fault, count) {
  let record;
  return Array.from({ length: count }, () => {
    const now = record?.until ?? NOW;
    record = applyRunFault(record, fault, now);
    assert.equal(record.since, NOW);
    return (record.until - now) / MINUTE_MS;
  });
}

Deno.test("a pause without a reset time doubles up to two hours within one episode", () => {
  assert.deepEqual(listPauseMinutes(createFault("usage_limit"), 5), [15, 30, 60, 120, 120]);
  assert.deepEqual(listPauseMinutes(createFault("authentication"), 2), [5, 10]);
  assert.deepEqual(listPauseMinutes(createFault("usage_limit", { resetsAt: NOW - 1 }), 2), [1, 2]);
});

Deno.test("a fault of unknown cause pauses an agent only on its third consecutive occurrence", () => {
  assert.deepEqual(listPauseMinutes(createFault("unknown"), 4), [0, 0, 5, 10]);
});

Deno.test("a reported reset time ends the pause, and a parallel run's fault does not extend the backoff", () => {
  const resetsAt = NOW + 300 * MINUTE_MS;
  const record = applyRunFault(undefined, createFault("rate_limit", { resetsAt }), NOW);
  assert.deepEqual([record.cause, record.until], ["usage_limit", resetsAt]);
  assert.equal(applyRunFault(record, createFault("usage_limit"), NOW + 1), record);
  assert.equal(applyRunFault(record, createFault("usage_limit", { hasProgress: true }), resetsAt).since, resetsAt);
});

Deno.test("a job is requeued a bounded number of times, and not after a crash during its work", () => {
  const countRequeues = (fault) =>
    Array.from({ length: 99 }, (_, count) => shouldRequeueJob(fault, count)).indexOf(false);
  const faults = [["usage_limit", true], ["unknown", false], ["unknown", true]];
  assert.deepEqual(faults.map(([cause, hasProgress]) => countRequeues({ cause, hasProgress })), [20, 3, 0]);
});

Deno.test("a deadline or a completed turn is no fault of the agent", () => {
  const result = { stderr: "", hasProgress: false, isCompleted: false };
  assert.equal(findRunFault(result, true), undefined);
  assert.equal(findRunFault({ ...result, isCompleted: true }, false), undefined);
  assert.equal(findRunFault(result, false).cause, "unknown");
});

Deno.test("the hourly limit exempts runs that never reached the model, and its renewals are one episode", () => {
  const createRun = (minute, fault) => ({ startedAt: NOW + minute * MINUTE_MS, fault });
  const runs = [createRun(0), createRun(1, createFault("usage_limit"))];
  assert.equal(findHourlyPause(runs, 2, NOW + 2 * MINUTE_MS), undefined);
  runs.push(createRun(5, createFault("usage_limit", { hasProgress: true })));
  const pause = { cause: "hourly_limit", since: NOW + 5 * MINUTE_MS, until: NOW + 60 * MINUTE_MS };
  assert.deepEqual(findHourlyPause(runs, 2, NOW + 6 * MINUTE_MS), pause);
  assert.equal(findHourlyPause(runs, 2, pause.until), undefined);
  assert.deepEqual(findHourlyPause([...runs, createRun(60)], 2, pause.until), {
    ...pause,
    until: NOW + 65 * MINUTE_MS,
  });
});

Deno.test("a usage limit pauses the agents of one account, and a login failure only its own agent", async () => {
  await using sandbox = createSandbox();
  const store = new PauseStore(sandbox.home, () => NOW);
  const agents = [{}, { model: "large" }, { env: { OPENAI_API_KEY: "dummy-key" } }, { client: "gemini" }].map((
    fields,
  ) =>
    applyDefinitionDefaults({ name: "helper", client: "codex", directory: "/", groups: ["work"], env: {}, ...fields })
  );
  const listCauses = () => store.listPauses({ agents, limits: { maxPerHour: 30 } }, []).map((pause) => pause?.cause);
  await store.recordFault(agents[0], createFault("usage_limit"));
  await store.recordFault(agents[3], createFault("authentication"));
  assert.deepEqual(listCauses(), ["usage_limit", "usage_limit", undefined, "authentication"]);
  for (const agent of agents) await store.recordSuccess(agent);
  assert.deepEqual(listCauses(), ["usage_limit", "usage_limit", undefined, undefined]);
  assert.equal(await store.endPauses([agents[1]]), true);
  assert.equal(store.findAccountPause(agents[0]), undefined);
});

Deno.test("a waiting run lends its slot to one run, and to no run that it does not wait for", () => {
  const limits = { maxRuns: 2, maxDepth: 2 };
  const authors = [{ id: "a", agent: "author" }, { id: "b", agent: "author" }];
  const canStart = (runs, parentId) =>
    hasFreeSlot(runs, { address: "critic", maxParallel: 9, parentId, waitingRunIds: ["a", "b"] }, limits);
  const withReview = [...authors, { id: "c", agent: "critic", parentId: "a" }];
  assert.deepEqual([undefined, "a"].map((parentId) => canStart(authors, parentId)), [false, true]);
  assert.deepEqual([undefined, "a", "b"].map((parentId) => canStart(withReview, parentId)), [false, false, true]);
  assert.equal(canStart([...withReview, { id: "d", agent: "critic", parentId: "b" }], "c"), false);
});

Deno.test("two agents at their parallel limit that ask each other do not deadlock", () => {
  const runs = [{ id: "a", agent: "left" }, { id: "b", agent: "right" }];
  const request = { address: "right", maxParallel: 1, waitingRunIds: ["a", "b"] };
  const limits = { maxRuns: 4, maxDepth: 2 };
  assert.deepEqual([undefined, "a"].map((parentId) => hasFreeSlot(runs, { ...request, parentId }, limits)), [
    false,
    true,
  ]);
});
