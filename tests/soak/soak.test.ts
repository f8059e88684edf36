import assert from "node:assert/strict";
import { createHistory } from "./history.ts";
import { assertNoFileLeak } from "./resources.ts";
import { runSoakTest } from "./soak.ts";

// Memory is left to the long run: in a short one the heap is still growing to its working size.
Deno.test("a short soak loses, duplicates and reorders nothing, and leaks no files", async () => {
  const { acknowledged, stored, files, rotations, repeatedSignIns, trends } = await runSoakTest({
    messages: 2_000,
    seed: 7,
  });
  assert.ok(acknowledged >= 2_000 && stored >= acknowledged && files > 0);
  assert.ok(
    rotations > 0 && repeatedSignIns > 0,
    "the OAuth chat rotated its tokens, and recovered from a lost rotation",
  );
  for (const [name, trend] of trends) assertNoFileLeak(name, trend);
});

Deno.test("a short soak on a hosted database with injected faults loses, duplicates and reorders nothing", async () => {
  const { acknowledged, stored } = await runSoakTest({ messages: 100, seed: 7, hosted: true });
  assert.ok(acknowledged >= 100 && stored >= acknowledged);
});

Deno.test("the soak's check detects mail that is lost, duplicated, reordered or stored after a reported failure", () => {
  const acknowledged = (id) => ({ result: { id } });

  function check(outcomes, stored, read = stored.map(([id]) => id)) {
    const history = createHistory();
    for (const [label, outcome] of Object.entries(outcomes)) {
      history.sent("ana", { to: ["bob"], text: `${label}|` }, outcome);
    }
    history.read("bob", { messages: read.map((id) => ({ id })) });
    return history.check(new Map([["bob", stored.map(([id, label]) => ({ id, from: "ana", text: `${label}|` }))]]));
  }

  const both = { a: acknowledged(1), b: acknowledged(2) };
  const inOrder = [[1, "a"], [2, "b"]];
  assert.equal(check(both, inOrder), 2);
  assert.throws(() => check(both, [[1, "a"]]), /lost/);
  assert.throws(() => check(both, [...inOrder, [3, "b"]]), /twice/);
  assert.throws(() => check({ a: acknowledged(2), b: acknowledged(1) }, [[1, "b"], [2, "a"]]), /out of order/);
  assert.throws(() => check({ ...both, b: { error: new Error("Nothing was stored.") } }, inOrder), /not stored/);
  assert.throws(() => check(both, inOrder, [1, 1, 2]), /twice/);
  assert.throws(() => check(both, inOrder, [2]), /missed/);
  assert.throws(() => check(both, inOrder, [2, 1]), /missed/);
});
