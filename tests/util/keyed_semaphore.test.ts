import assert from "node:assert/strict";
import { KeyedSemaphore } from "../../lib/util/keyed_semaphore.ts";

const QUEUE_OPTIONS = { maxWeight: 5, timeoutMs: 60_000, createError: () => new Error("overloaded") };

/** Returns a permit that holds `weight` under `key`. */
async function acquirePermit(semaphore, key, weight, signal) {
  const permit = semaphore.createPermit(key);
  await permit.acquire(weight, signal);
  return permit;
}

/** Queues each `[key, weight]` behind a permit that fills the semaphore, and returns them in admission order. */
async function getAdmissionOrder(acquisitions) {
  const [semaphore, order] = [new KeyedSemaphore({ totalLimit: 1 }), []];
  const blocker = await acquirePermit(semaphore, "blocker", 1);
  const completions = acquisitions.map(async (acquisition) => {
    using _permit = await acquirePermit(semaphore, acquisition[0], acquisition[1]);
    order.push(acquisition.join(""));
  });
  blocker.resize(0);
  await Promise.all(completions);
  return order;
}

Deno.test("a key at its limit waits without blocking other keys", async () => {
  const semaphore = new KeyedSemaphore({ getKeyLimit: () => 2 });
  const first = await acquirePermit(semaphore, "a", 2);
  const second = acquirePermit(semaphore, "a", 1);
  await acquirePermit(semaphore, "b", 1);
  assert.equal(semaphore.getHeldWeight("a"), 2);
  first.resize(0);
  await second;
  assert.equal(semaphore.getHeldWeight("a"), 1);
});

Deno.test("a weight above both limits is admitted while the held weight is under them", async () => {
  const semaphore = new KeyedSemaphore({ getKeyLimit: () => 2, totalLimit: 3 });
  await acquirePermit(semaphore, "a", 1);
  await acquirePermit(semaphore, "a", 10);
  assert.equal(semaphore.getHeldWeight("a"), 11);
});

Deno.test("waiting keys are admitted round-robin", async () => {
  assert.equal((await getAdmissionOrder([..."aaabbc"].map((key) => [key, 1]))).join(" "), "a1 b1 c1 a1 b1 a1");
});

Deno.test("waiters of one key are admitted by ascending weight, then in arrival order", async () => {
  assert.deepEqual(await getAdmissionOrder([["a", 3], ["a", 1, "x"], ["a", 1, "y"]]), ["a1x", "a1y", "a3"]);
});

Deno.test("a full queue rejects acquisitions of its own key only", async () => {
  const semaphore = new KeyedSemaphore({ totalLimit: 1, queue: QUEUE_OPTIONS });
  const blocker = await acquirePermit(semaphore, "a", 1);
  const queued = acquirePermit(semaphore, "a", 5);
  await assert.rejects(acquirePermit(semaphore, "a", 1), /overloaded/);
  const otherKey = semaphore.runWithPermit("b", () => "result");
  blocker.resize(0);
  (await queued).resize(0);
  assert.equal(await otherKey, "result");
});

Deno.test("a waiter that times out is rejected and never admitted", async () => {
  const semaphore = new KeyedSemaphore({ totalLimit: 1, queue: { ...QUEUE_OPTIONS, timeoutMs: 1 } });
  const blocker = await acquirePermit(semaphore, "a", 1);
  await assert.rejects(acquirePermit(semaphore, "a", 1), /overloaded/);
  blocker.resize(0);
  assert.equal(semaphore.getHeldWeight("a"), 0);
});

Deno.test("an aborted acquisition is rejected and never admitted", async () => {
  const [semaphore, controller] = [new KeyedSemaphore({ totalLimit: 1 }), new AbortController()];
  const blocker = await acquirePermit(semaphore, "a", 1);
  const queued = acquirePermit(semaphore, "a", 1, controller.signal);
  controller.abort();
  blocker.resize(0);
  await assert.rejects(queued, { code: "cancelled" });
  await assert.rejects(acquirePermit(semaphore, "a", 1, controller.signal), { code: "cancelled" });
  assert.equal(semaphore.getHeldWeight("a"), 0);
});

Deno.test("runWithPermit releases its permit when the work throws", async () => {
  const semaphore = new KeyedSemaphore({ totalLimit: 1 });
  await assert.rejects(semaphore.runWithPermit("a", () => Promise.reject(new Error("failed"))), /failed/);
  assert.equal(semaphore.getHeldWeight("a"), 0);
});

Deno.test("findExceededLimit returns the limit that an additional weight would exceed", () => {
  const semaphore = new KeyedSemaphore({ getKeyLimit: () => 3, totalLimit: 4 });
  semaphore.createPermit("a").resize(2);
  const limits = [["a", 1], ["a", 2], ["b", 3]].map(([key, weight]) => semaphore.findExceededLimit(key, weight));
  assert.deepEqual(limits, [undefined, "key", "total"]);
});
