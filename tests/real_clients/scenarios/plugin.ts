import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createOpencodeDriver, runSetup } from "../drivers.ts";
import { startOpencode2Server, startOpencodeServer, stubPluginPackage } from "../opencode_server.ts";
import { executeScenario } from "../scenario.ts";

const startServer = Deno.args[0] === "2" ? startOpencode2Server : startOpencodeServer;

await executeScenario(async (sandbox) => {
  const { model } = createOpencodeDriver(sandbox);
  stubPluginPackage(sandbox);
  await runSetup(sandbox, "opencode", "--opencode-plugin");
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  /** opencode 2 calls the model before its MCP servers have started, and rejects a call to one of their tools. */
  const callWhenAvailable = (tool, args) =>
    waitUntil(async () => {
      const result = await model.call(tool, args);
      return !result.includes("No tool named") && result;
    }, `opencode to load the tool ${tool}`);

  const first = await startServer(sandbox, model);
  const [web, docs] = [await first.session(), await first.session()];
  for (const [session, name, agent] of [[web, "web", "build"], [docs, "docs", "plan"]]) {
    await first.type(session, "Please register", agent);
    assert.doesNotMatch(await model.hear(), /\[mcpmessage\]/);
    assert.doesNotMatch(await callWhenAvailable("register_chat", { name }), /Pass chat|Ignored/);
    await first.endTurn();
  }

  await peer.send({ to: "docs", text: "fix the manual", request: true });
  assert.match(await model.hear(), /Automatic notice.*Chat "docs" has 1 unread message/);
  assert.match(await model.call("inbox"), /fix the manual/);
  await model.call("send", { reply_to: 1, status: "done", text: "fixed", context: 5 });
  await first.endTurn();
  const { messages } = await peer.inbox();
  assert.deepEqual(messages.map(({ from, text }) => [from, text]), [["docs", "fixed"]]);
  assert.match(
    messages[0].data,
    /## User\n\n```\nPlease register\n```\n\n## Assistant\n\n```\nFinished\.\n```\n$/,
  );
  assert.deepEqual([await first.listTurnAgents(web), await first.listTurnAgents(docs)], [["build"], ["plan", "plan"]]);
  await first.quit();

  const second = await startServer(sandbox, model);
  await second.type(web, "Carry on", "build");
  assert.match(await model.hear(), /already registered for mail as "web"/);
  await peer.send({ to: "web", text: "mail during the turn" });
  await model.endTurn();
  assert.match(await model.hear(), /Automatic notice.*Chat "web" has 1 unread message/);
  assert.match(await callWhenAvailable("inbox"), /mail during the turn/);

  const waitForActivity = (expected) =>
    waitUntil(
      async () => (await peer.listChats()).chats.find(({ name }) => name === "web").activity === expected,
      `the chat to be ${expected}`,
    );
  await waitForActivity("busy");
  await second.endTurn();
  await waitForActivity("idle");
  model.failWith({ code: 429, headers: { "retry-after": "7200" }, message: "Rate limit reached" });
  await second.type(web, "Carry on", "build");
  await waitForActivity("blocked");
});
