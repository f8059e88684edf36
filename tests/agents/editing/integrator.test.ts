import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Integrator } from "../../../lib/agents/editing/integrator.ts";
import { testCheckout, writeFiles } from "../worktree/fixture.ts";

/** Integrates a change that adds new.txt. */
async function integrate({ open, options: { env, stateDirectory } }, { reviewer, ...overrides }) {
  await using worktree = await open();
  writeFiles(worktree.root, { "new.txt": "new\n" });
  const options = {
    id: "1",
    definition: { env, applies: true, reviewer },
    worktree,
    stateDirectory,
    activity: { setPhase() {} },
    signal: new AbortController().signal,
    readMergeConditions: () => Promise.resolve({}),
    beforeApply() {},
    ...overrides,
  };
  return await new Integrator(options, await worktree.captureChange()).integrate();
}

testCheckout("a change is taken out again if its request is cancelled during the write", async (fixture) => {
  const isWritten = () => existsSync(join(fixture.root, "new.txt"));
  const readMergeConditions = () => Promise.resolve(isWritten() ? { interruption: "withdrawn" } : {});
  assert.deepEqual([await integrate(fixture, { readMergeConditions }), isWritten()], [{ kind: "interrupted" }, false]);
});

testCheckout("a change is pending if its review throws", async (fixture) => {
  const review = () => Promise.reject(new Error("agents.json is not valid"));
  assert.equal((await integrate(fixture, { reviewer: "critic", review })).kind, "pending");
});
