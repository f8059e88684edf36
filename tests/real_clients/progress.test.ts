import { runScenario } from "./scenario_runner.ts";

Deno.test("Claude Code's terminal shows a run's activity while a call waits, and its model does not get it", async () =>
  void await runScenario(["progress_line"]));

for (const client of ["claude-code", "codex", "gemini"]) {
  Deno.test(`a cancelled run of ${client} counts its tokens and logs its tool call`, async () =>
    void await runScenario(["interrupted_usage", client]));
}
