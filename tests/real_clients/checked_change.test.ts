import { runScenario } from "./scenario_runner.ts";

const CLIENTS = ["claude-code", "codex", "gemini", "opencode"];

for (const [index, author] of CLIENTS.entries()) {
  const reviewer = CLIENTS[(index + 1) % CLIENTS.length];
  Deno.test(`a change by ${author} is applied once it passes a sandboxed check and ${reviewer} approves it`, async () =>
    void await runScenario(["checked_change", author, reviewer]));
}
