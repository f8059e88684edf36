import { runScenario } from "./scenario_runner.ts";

for (const client of ["claude-code", "codex"]) {
  for (const deployment of ["tls_proxy", "two_instances"]) {
    Deno.test(`${client} signs in with mcp login, and two of its chats send and refresh (${deployment})`, async () => {
      await runScenario(["oauth", client, deployment]);
    });
  }
}
