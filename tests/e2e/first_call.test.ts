import assert from "node:assert/strict";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createRange, getMessageTexts, testEachTransport } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

testEachTransport("a chat's first calls give it one name, which a registration replaces", async (mail) => {
  const [peer, chat] = await Promise.all([mail.chat("peer"), mail.chat(undefined, { clientName: "claude-code" })]);
  const [sent, inbox] = await Promise.all([chat.send({ to: "peer", text: "Help?", request: true }), chat.inbox()]);
  assert.match(sent.chat, /^claude-(project|chat)$/);
  assert.deepEqual([inbox.chat, (sent.named ?? inbox.named).name], [sent.chat, sent.chat]);
  assert.equal((await chat.register({ name: "api" })).replaced, sent.chat);
  assert.deepEqual((await peer.send({ reply_to: sent.id, text: "Here.", status: "done" })).to, ["api"]);
  assert.deepEqual(getMessageTexts(await chat.inbox({ for: [sent.id] })), ["Here."]);
});

Deno.test("a token's chats get names in its namespace, and a keyed retry in a new session keeps its name", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const { token } = JSON.parse((await sandbox.run(["token", "create", "ana", "--json"])).stdout);
  const options = { token, clientName: "codex-mcp-client" };
  const draft = { to: "human", text: "Hello.", key: "greeting" };
  const first = await (await connectHttpChat(sandbox, server, options)).send(draft);
  assert.deepEqual(first.named, { name: "ana.codex-chat", shared: true });
  const retried = await (await connectHttpChat(sandbox, server, options)).send(draft);
  assert.partialDeepStrictEqual(retried, { id: first.id, chat: "ana.codex-chat", repeated: true });

  const remote = await connectRemoteChat(sandbox, server, options);
  assert.match((await assertErrorCode(remote.inbox({ chat: "api" }), "not_holder")).message, /such as "ana\.2"/);
  assert.equal((await remote.inbox()).chat, "ana.codex-project");
});

Deno.test("a first send that fails still reports the name, and the next step", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { clientName: "cursor-vscode" });
  const { message } = await assertErrorCode(chat.send({ to: "codex", text: "Review this." }), "unknown_chat");
  assert.match(message, /^Your name is now cursor-project\. Pass chat "cursor-project".*\n.*agent add codex/);
});

Deno.test("the tool list fits 1,300 tokens, and the query syntax comes only with an outline", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "api", output: "text", args: ["--max-wait", "1800"] });
  const toolList = JSON.stringify((await chat.client.listTools()).tools);
  assert.ok(countTokens(toolList) + countTokens(chat.client.getInstructions()) <= 1300);
  await chat.send({ to: "api", data: { rows: [1] } });
  assert.doesNotMatch(toolList + await chat.inbox(), /groupBy/);
  await chat.send({ to: "api", data: { rows: createRange(3000).map((amount) => ({ amount })) } });
  assert.match(await chat.inbox(), /outline[^]*groupBy/);
});

Deno.test("a replaced automatic name still forwards mail after an export and an import", async () => {
  await using sandbox = createSandbox();
  await using restored = createSandbox();
  const chat = await connectStdioChat(sandbox);
  const { chat: formerName } = await chat.send({ to: "human", text: "Hello." });
  await chat.register({ name: "api" });
  const file = `${restored.root}/mail.jsonl`;
  Deno.writeTextFileSync(file, (await sandbox.run(["export"])).stdout);
  assert.equal((await restored.run(["import", file])).code, 0);
  const peer = await connectStdioChat(restored, { name: "peer" });
  assert.deepEqual((await peer.send({ to: formerName, text: "Hello." })).to, ["api"]);
});
