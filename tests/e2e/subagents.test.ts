import assert from "node:assert/strict";
import { getHookText, startFakeClaude } from "../clients/fakes.ts";
import { assertErrorCode, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { getMessageTexts, testEachTransport, testWithMailbox } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

/** The chat's tools as Claude Code calls them for a sub-agent, or with "" for itself: each after its hook. */
function createSubagentTools(chat, agent) {
  const wrapWithHook = (tool) => async (args) => {
    const call = `toolu_${crypto.randomUUID()}`;
    await chat.call("mcpmessage_attach", { call, agent });
    return await chat[tool](args, { meta: { "claudecode/toolUseId": call } });
  };
  return { register: wrapWithHook("register"), send: wrapWithHook("send"), inbox: wrapWithHook("inbox") };
}

testWithMailbox("a session with several names must specify the acting chat", async (mail) => {
  const [ana, lead] = await mail.chats("ana", "lead");
  await ana.send({ to: "lead", text: "for the lead" });
  assert.equal((await lead.register({ name: "helper" })).shared, true);
  await assertErrorCode(lead.inbox(), "chat_required");
  await assertErrorCode(lead.inbox({ search: "lead" }), "chat_required");
  await assertErrorCode(lead.send({ to: "ana", text: "from whom?" }), "chat_required");
  assert.deepEqual((await lead.listChats()).held, ["lead", "helper"]);
  assert.deepEqual(getMessageTexts(await lead.inbox({ chat: "helper" })), []);

  assert.equal((await lead.register({ name: "helper", leave: true })).default, "lead");
  assert.deepEqual(getMessageTexts(await lead.inbox()), ["for the lead"]);
});

testEachTransport(
  "when a hook identifies the sub-agent, a chat and its sub-agents each act under their own name",
  async (mail) => {
    const [ana, connection] = await Promise.all([mail.chat("ana"), mail.chat()]);
    const [parent, helper, stranger] = ["", "a1", "a2"].map((agent) => createSubagentTools(connection, agent));
    await helper.register({ name: "helper" });
    assert.notEqual((await parent.inbox()).chat, "helper");
    await parent.register({ name: "lead" });
    await ana.send({ to: "lead", text: "for the lead" });

    assert.partialDeepStrictEqual(await stranger.inbox(), { messages: [], named: { shared: true } });
    assert.deepEqual(getMessageTexts(await helper.inbox()), []);
    await helper.send({ to: "ana", text: "from the sub-agent" });
    await parent.send({ to: "ana", text: "from the parent" });
    assert.deepEqual((await ana.inbox()).messages.map(({ from }) => from), ["helper", "lead"]);
    assert.deepEqual(getMessageTexts(await parent.inbox()), ["for the lead"]);
  },
);

Deno.test("a resumed conversation gets its own name back, not that of a sub-agent that registered first", async () => {
  await using sandbox = createSandbox();
  const options = { clientName: "claude-code", env: { CLAUDE_CODE_SESSION_ID: "one" } };
  const first = await connectStdioChat(sandbox, options);
  await createSubagentTools(first, "a1").register({ name: "helper" });
  await createSubagentTools(first, "").register({ name: "lead" });
  await first.close();
  assert.equal((await createSubagentTools(await connectStdioChat(sandbox, options), "").inbox()).chat, "lead");
});

Deno.test("a sub-agent's name is released when its parent's conversation ends, and the parent regains its own on resume", async () => {
  await using sandbox = createSandbox();
  const client = startFakeClaude(sandbox, "one");
  await client.hook("SessionStart");
  const [connection, ana] = await Promise.all([client.server(), connectStdioChat(sandbox, { name: "ana" })]);
  await createSubagentTools(connection, "").register({ name: "lead" });
  await createSubagentTools(connection, "a1").register({ name: "helper" });
  await client.hook("SessionStart", { source: "resume", session_id: "two" });
  assert.deepEqual((await ana.send({ to: ["lead", "helper"], text: "away" })).inactive, ["lead", "helper"]);
  await client.hook("SessionStart", { source: "resume" });
  assert.deepEqual(getMessageTexts(await createSubagentTools(connection, "").inbox()), ["away"]);
});

Deno.test("a renamed chat keeps its hooks and is not blocked by its other name's declared edits", async () => {
  await using sandbox = createSandbox();
  const client = startFakeClaude(sandbox);
  await client.hook("SessionStart");
  const chat = await client.server({ name: "old" });
  await chat.register({ name: "new", editing: ["a.ts"] });
  const edit = { tool_name: "Edit", tool_input: { file_path: `${sandbox.project}/a.ts` } };
  assert.equal(await client.hook("PreToolUse", edit), undefined);
  await chat.register({ name: "old", leave: true });
  assert.match(getHookText(await client.hook("SessionStart", { source: "compact" })), /as "new"/);
});

Deno.test("over --remote, a second terminal on the same conversation does not take a running chat's name", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const options = { clientName: "claude-code", env: { CLAUDE_CODE_SESSION_ID: "one" } };
  const first = await connectRemoteChat(sandbox, server, { ...options, name: "bob" });
  const second = await connectRemoteChat(sandbox, server, options);
  assert.equal((await second.inbox()).named.name, "claude-project");
  assert.equal((await first.inbox()).chat, "bob");
  await first.kill();
  assert.equal((await (await connectRemoteChat(sandbox, server, options)).inbox()).chat, "bob");
});

for (const clientName of ["cursor-vscode", "opencode"]) {
  Deno.test(`${clientName} is not reported as unregistered after it has registered`, async () => {
    await using sandbox = createSandbox();
    const chat = await connectStdioChat(sandbox, { name: "web", clientName, output: "text" });
    assert.match(await chat.listChats(), /^Registered on this connection: web\./);
    assert.match(await chat.listChats({ chat: "web" }), /^You are web\./);
  });

  Deno.test(`the agent-mailbox toolset works on ${clientName}, and names no other toolset's tools`, async () => {
    await using sandbox = createSandbox();
    const chat = await connectStdioChat(sandbox, { clientName, args: ["--toolsets", "agent-mailbox"] });
    const early = await chat.raw("send_message", { to: "human", text: "too early" });
    assert.match(early.content[0].text, /register first/);
    assert.doesNotMatch(early.content[0].text, /mcpmessage_/);
    await chat.call("register", { name: "web" });
    await chat.call("send_message", { to: "web", text: "a note" });
    assert.deepEqual(getMessageTexts(await chat.call("check_inbox")), ["a note"]);
    assert.equal((await chat.call("list_agents")).agents[0].is_self, true);
  });
}
