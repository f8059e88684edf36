import { runScenario } from "./scenario_runner.ts";

Deno.test("after Claude Code hits a 429, one handoff gets Codex its last prompt, diff and open request", async () => {
  await runScenario(["handoff"]);
});
