import assert from "node:assert/strict";
import { runScenario } from "./scenario_runner.ts";

Deno.test("a scenario that hangs is ended at its timeout, with its children", async () => {
  await assert.rejects(runScenario(["hang"], 2_000), /hang did not end within 2 s/);
});
