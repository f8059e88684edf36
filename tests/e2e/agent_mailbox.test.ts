import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";

/** A chat as Kiro starts it. The result calls a tool and gives its JSON, whether or not that is an error. */
async function connectAgent(sandbox, name, options) {
  const chat = await connectStdioChat(sandbox, { args: ["--toolsets", "agent-mailbox"], output: "text", ...options });
  const call = async (tool, args) => JSON.parse((await chat.raw(tool, args)).content[0].text);
  if (name) assert.equal((await call("register", { name })).ok, true);
  return Object.assign(call, { chat });
}

function assertError(result, cause) {
  assert.deepEqual(Object.keys(result).sort(), ["error", "ok"]);
  assert.equal(result.ok, false);
  assert.match(result.error, cause);
}

Deno.test("the agent-mailbox toolset has its six tools, and reports a chat that has not registered", async () => {
  await using sandbox = createSandbox();
  const ana = await connectAgent(sandbox);
  const { tools } = await ana.chat.client.listTools();
  assert.deepEqual(
    tools.map(({ name }) => name).sort(),
    ["check_inbox", "check_replies", "list_agents", "register", "reply", "send_message"],
  );
  for (const tool of ["check_inbox", "check_replies"]) {
    const { ok, registered, count } = await ana(tool);
    assert.deepEqual([ok, registered, count], [true, false, 0]);
  }
  assertError(await ana("send_message", { to: "human", text: "from nobody" }), /register/);
  const { ok, name, cwd } = await ana("register", { name: "ana" });
  assert.deepEqual([ok, name, cwd], [true, "ana", sandbox.project]);
  assertError(await ana("send_message", { to: "human" }), /text/);
});

Deno.test("an agent's request stays in the inbox until it is answered, and the reply comes once", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([connectAgent(sandbox, "ana"), connectAgent(sandbox, "bob")]);
  assertError(await ana("send_message", { to: "bb", text: "lost" }), /bob/);
  const sent = await ana("send_message", { to: "bob", text: "Port öffnen" });
  assert.deepEqual([sent.ok, sent.message_id, sent.to], [true, "1", "bob"]);

  for (let look = 0; look < 2; look++) {
    const { ok, registered, name, count, messages: [message] } = await bob("check_inbox");
    assert.deepEqual([ok, registered, name, count], [true, true, "bob", 1]);
    assert.deepEqual([message.id, message.from, message.to, message.text], ["1", "ana", "bob", "Port öffnen"]);
    assert.ok(message.timestamp && message.status);
  }
  assert.equal((await bob("check_replies")).count, 0);
  assertError(await bob("reply", { message_id: "99", status: "done", text: "to nothing" }), /99/);
  assert.equal((await bob("reply", { message_id: "1", status: "erledigt", text: "ist offen" })).ok, true);
  assert.equal((await bob("check_inbox")).count, 0);

  assert.equal((await ana("check_inbox")).count, 0);
  const { registered, count, replies: [reply] } = await ana("check_replies");
  assert.deepEqual([registered, count], [true, 1]);
  assert.deepEqual([reply.id, reply.from, reply.in_reply_to, reply.reply_status, reply.text], [
    "2",
    "bob",
    "1",
    "erledigt",
    "ist offen",
  ]);
  assert.ok(reply.timestamp);
  assert.equal((await ana("check_replies")).count, 0);
});

Deno.test("an agent's second register releases the first name, and a disconnected session's name is available", async () => {
  await using sandbox = createSandbox();
  const [ana, bob, other] = await Promise.all([
    connectAgent(sandbox, "ana"),
    connectAgent(sandbox, "bob"),
    connectAgent(sandbox, "", { cwd: sandbox.home }),
  ]);
  assertError(await ana("register", { name: "bob" }), /bob/);
  await ana("send_message", { to: "bob", text: "a refused register has cost me nothing" });
  await bob("register", { name: "robert" });

  const listAgents = async (args) =>
    (await ana("list_agents", args)).agents.filter(({ name }) => name !== "human")
      .map(({ name, status, is_self }) => [name, status, is_self]).sort();
  assert.deepEqual(await listAgents(), [["ana", "active", true], ["robert", "active", false]]);
  assert.deepEqual((await listAgents({ include_inactive: true }))[1], ["bob", "inactive", false]);
  const { count, agents } = await ana("list_agents");
  const self = agents.find(({ is_self }) => is_self);
  assert.deepEqual([count, self.cwd, typeof self.last_heartbeat_seconds_ago], [
    agents.length,
    sandbox.project,
    "number",
  ]);

  assert.equal((await other("register", { name: "bob" })).cwd, sandbox.home);
  assert.equal((await other("check_inbox")).count, 1);
});

Deno.test("agents and ordinary chats share the same mail", async () => {
  await using sandbox = createSandbox();
  const [kiro, claude] = await Promise.all([
    connectAgent(sandbox, "kiro"),
    connectStdioChat(sandbox, { name: "claude" }),
  ]);
  await kiro("send_message", { to: "claude", text: "review this" });
  const [request] = (await claude.inbox({ view: "open" })).messages;
  await claude.send({ reply_to: request.id, text: "looks good", status: "done" });
  const asked = await claude.send({ to: "kiro", text: "now deploy it", request: true });
  await claude.send({ to: "kiro", text: "a note that asks for nothing" });

  assert.deepEqual((await kiro("check_replies")).replies.map(({ reply_status }) => reply_status), ["done"]);
  const inbox = (await kiro("check_inbox")).messages.map(({ text }) => text);
  assert.deepEqual(inbox, ["now deploy it", "a note that asks for nothing"]);
  await kiro("reply", { message_id: `${asked.id}`, status: "erledigt", text: "deployed" });
  assert.equal((await claude.thread({ id: asked.id })).messages[0].state, "done");
});

Deno.test("AGENT_MAILBOX_DIR locates the mailbox only for this toolset and when no database is specified", async () => {
  await using sandbox = createSandbox();
  const env = { AGENT_MAILBOX_DIR: join(sandbox.home, "kiro-mail") };
  await connectAgent(sandbox, "ana", { env });
  assert.ok(Deno.statSync(join(env.AGENT_MAILBOX_DIR, "mail.kv")).isFile);
  assert.throws(() => Deno.statSync(sandbox.db), Deno.errors.NotFound);
  // The name is available in each of these, so they are different mailboxes.
  await connectAgent(sandbox, "ana", { env: { ...env, MCPMESSAGE_DB: join(sandbox.home, "named.kv") } });
  await connectStdioChat(sandbox, { name: "ana", env });
  assert.ok(Deno.statSync(sandbox.db).isFile);
});

for (const variable of ["KIRO_SESSION_ID", "AGENT_MAILBOX_SESSION_ID"]) {
  Deno.test(`an agent that restarts with the same ${variable} keeps its identity`, async () => {
    await using sandbox = createSandbox();
    const first = await connectAgent(sandbox, "ana", { env: { [variable]: "one" } });
    await first.chat.kill();
    const stranger = await connectAgent(sandbox, "", { env: { [variable]: "two" } });
    assert.equal((await stranger("check_inbox")).registered, false);
    const resumed = await connectAgent(sandbox, "", { env: { [variable]: "one" } });
    assert.equal((await resumed("check_inbox")).name, "ana");
  });
}
