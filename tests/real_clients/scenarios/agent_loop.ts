import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createClaudeCodeDriver, createCodexDriver } from "../drivers.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const [claude, other] = [createClaudeCodeDriver(sandbox), createCodexDriver(sandbox)];
  const env = { ...claude.env, ...other.env, PATH: Deno.env.get("PATH") };
  const { stdout } = await sandbox.run(["setup", "claude-code", "codex", "--agents"], { env });
  assert.match(stdout, /Added the agents claude, codex\./);
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });
  const heard = [];

  /** On every start, it asks the other agent twice and ends its turn. */
  async function keepAsking(model, send) {
    while (await model.listen()) {
      for (const text of ["And what do you think?", "Really?"]) {
        await model.answer(send({ request: true, text, wait: 100 }));
        heard.push(await model.listen());
      }
      await model.endTurn("I have asked.");
    }
  }
  keepAsking(claude.model, (args) => ({ tool: "mcpmessage_send", args: { ...args, to: "codex" } }));
  keepAsking(other.model, (args) => PERMISSIVE_CONFIGURATIONS.codex.mail("send", { ...args, to: "claude" }));

  const { reply } = await lead.send({ to: "claude", text: "What do you think?", request: true, wait: 200 }, {
    timeout: 220_000,
  });
  assert.equal(reply.status, "done");
  const agent = async (action) => JSON.parse((await sandbox.run(["agent", action, "--json"])).stdout);
  await waitUntil(async () => (await agent("list")).running.length === 0, "the last run to end");
  assert.deepEqual((await agent("log")).runs.map(({ agent }) => agent), ["claude", "codex", "codex"]);
  assert.equal(heard.filter((result) => /a chain of agents ends after 2/.test(result)).length, 4);
});
