// The protocol's own test suite. Its other server scenarios need features that mcpmessage does not offer, or tools,
// resources and prompts with names that only the suite's sample server has.
import assert from "node:assert/strict";
import { startServer } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import { installNpmProgram, runCheckedProgram } from "./programs.ts";

const SUITE = "npm:@modelcontextprotocol/conformance@0.1.16";
const SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "resources-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

for (const scenario of SCENARIOS) {
  Deno.test(`the conformance scenario ${scenario} passes`, async () => {
    await using sandbox = createSandbox();
    // The suite cannot send a token.
    const { url } = await startServer(sandbox, { token: null, args: ["--allow-insecure"] });
    const command = [
      ...await installNpmProgram(SUITE, sandbox.project),
      "server",
      "--url",
      `${url}/mcp`,
      "--scenario",
      scenario,
    ];
    const options = { cwd: sandbox.project, clearEnv: true, env: sandbox.env };
    assert.match(await runCheckedProgram(command, options), /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  });
}
