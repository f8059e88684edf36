import assert from "node:assert/strict";
import { setImmediate as settle } from "node:timers/promises";
import { IN_FLIGHT_LIMITS, MAX_DATA_BYTES, MAX_REQUEST_BYTES } from "../../../lib/limits.ts";
import { MemoryLimiter } from "../../../lib/mail/storage/memory_limiter.ts";
import { waitUntil } from "../../support/timeouts.ts";

/** Starts memory acquisitions for a token. `admitted` lists the leases in order of admission. */
function createObservedLimiter() {
  const [limiter, admitted] = [new MemoryLimiter(), []];
  function ask(token, bytes, signal) {
    const lease = limiter.createLease({ kind: "token", name: token, hash: token });
    return lease.acquireBytes(bytes, signal).then(() => admitted.push({ token, bytes, lease }));
  }
  async function finish(index) {
    admitted[index].lease.resize(0);
    await settle();
  }
  return { ask, finish, admitted, tokens: () => admitted.map(({ token }) => token).join("") };
}

Deno.test("a token's large calls are serialized, smallest first, and block no other token", async () => {
  const { ask, finish, admitted, tokens } = createObservedLimiter();
  await ask("a", MAX_REQUEST_BYTES);
  for (const bytes of [MAX_DATA_BYTES, IN_FLIGHT_LIMITS.tokenBytes]) ask("a", bytes);
  await ask("a", IN_FLIGHT_LIMITS.smallBytes);
  await ask("b", MAX_REQUEST_BYTES);
  assert.equal(tokens(), "aab");
  for (const index of [0, 2, 3]) await finish(index);
  assert.deepEqual(admitted.slice(3).map(({ bytes }) => bytes), [IN_FLIGHT_LIMITS.tokenBytes, MAX_DATA_BYTES]);
});

Deno.test("a full memory limiter serves tokens round-robin, regardless of the bytes requested", async () => {
  const { ask, finish, tokens } = createObservedLimiter();
  for (const token of "aaabbbc") ask(token, MAX_REQUEST_BYTES);
  await settle();
  assert.equal(tokens(), "ab");
  for (let index = 0; index < 7; index++) await finish(index);
  assert.equal(tokens(), "ababcab");
});

Deno.test("a token's concurrent store calls are limited without blocking other tokens", async () => {
  const [limiter, gate, started] = [new MemoryLimiter(), Promise.withResolvers(), []];
  const runLimited = (token) =>
    limiter.limitConcurrency({ kind: "token", name: token, hash: token }, () => (started.push(token), gate.promise));
  const turns = [..."a".repeat(IN_FLIGHT_LIMITS.tokenTransactions + 1), "b"].map(runLimited);
  await waitUntil(() => started.includes("b"), "the other token's turn");
  assert.equal(started.length, IN_FLIGHT_LIMITS.tokenTransactions + 1);
  gate.resolve();
  await Promise.all(turns);
  assert.equal(started.at(-1), "a");
});

Deno.test("a call over the queue limit is rejected immediately, and a cancelled call frees its slot", async () => {
  const { ask, finish, tokens } = createObservedLimiter();
  await ask("a", MAX_DATA_BYTES);
  const control = new AbortController();
  const waiting = ask("a", IN_FLIGHT_LIMITS.waitingBytes, control.signal);
  await assert.rejects(ask("a", MAX_DATA_BYTES), { code: "overloaded" });
  control.abort();
  await assert.rejects(waiting, { code: "cancelled" });
  ask("a", MAX_DATA_BYTES);
  await finish(0);
  assert.equal(tokens(), "aa");
});
