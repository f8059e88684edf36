import assert from "node:assert/strict";
import { connectHttpChat, startServer } from "../../support/chat.ts";
import { createClaudeCodeDriver } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const server = await startServer(sandbox);
  const { token } = JSON.parse((await sandbox.run(["token", "create", "backend", "--json"])).stdout);
  const peer = await connectHttpChat(sandbox, server, { name: "peer" });
  const { model, command } = createClaudeCodeDriver(sandbox);
  const header = `Authorization: Bearer ${token}`;
  await command("mcp", "add", "--transport", "http", "mcpmessage", `${server.url}/mcp`, "--header", header);

  const run = command("-p", "Ask the peer.", "--allowedTools", "mcp__mcpmessage");
  await model.call("register_chat", { name: "backend" });
  const answer = model.call("send", { to: "peer", text: "which port?", request: true, wait: 50 });
  const [question] = (await peer.inbox({ wait: 50 })).messages;
  assert.deepEqual([question.from, question.text], ["backend", "which port?"]);
  await peer.send({ reply_to: question.id, status: "done", text: "port 8443" });
  assert.match(await answer, /port 8443/);
  await model.endTurn();
  await run;
});
