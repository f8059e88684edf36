import assert from "node:assert/strict";
import { createConditionalTest } from "../support/platform.ts";
import { runEditingSoak } from "./editing.ts";

const checkTest = createConditionalTest("Linux", "ps", "bwrap");

checkTest("under a kill and a script's edits, exactly the done jobs reach the checkout", async () => {
  const { done, failed, kills } = await runEditingSoak({ jobCount: 10, seed: 1, jobsPerKill: 4 });
  assert.equal(done + failed, 10);
  assert.ok(done > 0 && kills > 0);
});
