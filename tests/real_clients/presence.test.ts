import assert from "node:assert/strict";
import { runScenario } from "./scenario_runner.ts";

Deno.test("Claude Code is reported as blocked after a 429, and its work as stalled", async () => {
  await runScenario(["usage_limit"]);
});

Deno.test("Copilot CLI is reported as blocked after a 429", async () => {
  await runScenario(["copilot_usage_limit"]);
});

Deno.test("Codex is reported as idle after an interrupted turn", async () => {
  await runScenario(["interrupt"]);
});

Deno.test("a fresh Claude Code chat gets a review with one call and at most 700 tokens", async () => {
  const { tokens } = JSON.parse((await runScenario(["first_review"])).trimEnd().split("\n").at(-1));
  assert.ok(tokens <= 700, `${tokens} tokens`);
});
