import { runScenario } from "./scenario_runner.ts";

for (const client of ["claude-code", "codex", "gemini", "opencode"]) {
  Deno.test(`an attached image reaches the model of ${client}`, async () => void await runScenario(["image", client]));
}

Deno.test("Copilot CLI, which drops an image for a custom provider, gets the path of the saved file", async () => {
  await runScenario(["image", "copilot"]);
});
