import { runScenario } from "./scenario_runner.ts";

for (const id of ["claude-code", "codex", "gemini", "copilot"]) {
  Deno.test(`${id} is blocked once at another chat's file, warned of a worktree, and never blocked by a broken hook`, async () => {
    await runScenario(["edits", id]);
  });
}
