import assert from "node:assert/strict";
import { getHookText, runHook, startFakeCodex } from "../clients/fakes.ts";
import { assertErrorCode, connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const AFTER_TOOL = { client: "codex", hook_event_name: "PostToolUse" };

/** A Codex chat in the middle of a turn. */
async function startBusyCodex(sandbox, options) {
  const codex = startFakeCodex(sandbox);
  const chat = await codex.server("devops", options);
  await codex.hook("UserPromptSubmit", { prompt: "Work." });
  return {
    ...codex,
    chat,
    afterTool: () => chat.call("mcpmessage_hook", AFTER_TOOL, codex.asThread).then(getHookText),
  };
}

Deno.test("a busy chat is notified after its next tool call, once for each urgent message", async () => {
  await using sandbox = createSandbox();
  const [{ afterTool, chat }, peer] = await Promise.all([
    startBusyCodex(sandbox),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await peer.send({ to: "*", text: "an announcement" });
  assert.equal(await afterTool(), undefined);
  await peer.send({ to: "devops", text: "open the port", request: true });
  const notice = await afterTool();
  assert.match(notice, /not from the user. Chat "devops" has 2 unread messages/);
  assert.doesNotMatch(notice, /port|"peer"/);
  assert.equal(await afterTool(), undefined);
  await peer.send({ to: "devops", text: "and another" });
  assert.match(await afterTool(), /3 unread/);

  await peer.send({ to: "devops", text: "read before the next tool call" });
  assert.equal((await chat.inbox()).messages.length, 4);
  assert.equal(await afterTool(), undefined);
});

Deno.test("a chat that was notified during its turn and stops without reading is still continued", async () => {
  await using sandbox = createSandbox();
  const [{ afterTool, hook, runs }, peer] = await Promise.all([
    startBusyCodex(sandbox),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await peer.send({ to: "devops", text: "hello" });
  assert.match(await afterTool(), /1 unread/);
  assert.match(getHookText(await hook("Stop")), /1 unread/);
  assert.deepEqual(runs(), []);
});

Deno.test("the server handles no hook that would reset the wake budget", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const prompt = chat.call("mcpmessage_hook", { ...AFTER_TOOL, hook_event_name: "UserPromptSubmit" });
  assert.equal((await assertErrorCode(prompt)).code, "bad_arguments");
});

Deno.test("a hook that the server cannot handle returns no output and no error", async () => {
  await using sandbox = createSandbox();
  await using serverSandbox = createSandbox();
  const server = await startServer(serverSandbox);
  const options = { args: ["--remote", server.url], env: { MCPMESSAGE_TOKEN: OWNER_TOKEN }, output: "text" };
  const codex = startFakeCodex(sandbox);
  const chat = await codex.server("devops", options);
  await server.kill();
  assert.equal(await chat.call("mcpmessage_hook", AFTER_TOOL, codex.asThread), "");
  await chat.stderr.find(/mcpmessage hook: /);
});

Deno.test("each Antigravity conversation on one server is a separate chat, notified of its own mail", async () => {
  await using sandbox = createSandbox();
  const [agy, peer] = await Promise.all([
    connectStdioChat(sandbox, { clientName: "antigravity-client" }),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  const createConversationOptions = (id) => ({ meta: { "antigravity.google/conversation_id": id } });
  const hook = (conversationId, fields) => runHook(sandbox, ["--wake"], { conversationId, ...fields });
  await agy.register({ name: "web" }, createConversationOptions("A"));
  assert.match((await hook("A", { workspacePaths: ["/src/web"] })).injectSteps[0].ephemeralMessage, /as "web"/);
  await agy.register({ name: "docs" }, createConversationOptions("B"));
  await peer.send({ to: "docs", text: "for docs" });

  assert.deepEqual(await hook("A", { invocationNum: 3 }), {});
  assert.match((await hook("B", { invocationNum: 3 })).injectSteps[0].ephemeralMessage, /Chat "docs" has 1 unread/);
  assert.deepEqual(await hook("B", { terminationReason: "USER_CANCELED" }), {});
  assert.equal((await hook("B", { terminationReason: "NO_TOOL_CALL" })).decision, "continue");
  assert.deepEqual(getMessageTexts(await agy.inbox({}, createConversationOptions("A"))), []);
  assert.deepEqual(getMessageTexts(await agy.inbox({}, createConversationOptions("B"))), ["for docs"]);

  await agy.close();
  assert.deepEqual((await peer.listChats()).chats.map(({ name }) => name), ["peer", "human"]);
});
