import { runScenario } from "./scenario_runner.ts";

for (const client of ["claude-code", "codex", "copilot", "gemini"]) {
  Deno.test(`${client} runs no hook with the setting that doctor names`, async () => {
    await runScenario(["switched_off", client]);
  });
}

Deno.test("Codex runs the installed hooks from config.toml beside the user's, and doctor reports them trusted", async () => {
  await runScenario(["toml_hooks"]);
});
