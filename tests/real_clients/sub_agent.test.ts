import { runScenario } from "./scenario_runner.ts";

Deno.test("a sub-agent of Claude Code never acts as its parent, and neither has to name its chat", async () => {
  await runScenario(["sub_agent"]);
});
