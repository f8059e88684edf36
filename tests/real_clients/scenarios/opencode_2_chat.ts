// opencode 2 without the plugin, on its background service. Its model calls MCP tools from a script.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createOpencodeDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, once } = createOpencodeDriver(sandbox);
  await runSetup(sandbox, "opencode");
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  async function callTool(name, args = {}) {
    const code = `return await tools.mcpmessage.mcpmessage_${name}(${JSON.stringify(args)})`;
    await model.answer({ tool: "execute", args: { code } });
    return await model.hear();
  }

  const run = once("Say hello to the peer.");
  // opencode 2 sends its first model request without waiting for MCP servers.
  await waitUntil(
    async () => /You are web/.test(await callTool("register_chat", { name: "web" })),
    "the mail tools",
    120_000,
  );
  await callTool("send", { to: "peer", text: "hello" });
  assert.deepEqual((await peer.inbox()).messages.map(({ from, text }) => [from, text]), [["web", "hello"]]);
  await peer.send({ reply_to: 1, text: "hello yourself" });
  assert.match(await callTool("inbox"), /hello yourself/);
  await model.endTurn();
  await run;
});
