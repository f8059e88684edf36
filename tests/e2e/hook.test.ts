import assert from "node:assert/strict";
import { getHookText, runHook, startFakeClaude, startFakeCodex } from "../clients/fakes.ts";
import { connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

/** A Claude Code chat that cannot be woken through its socket, so that only its hooks notify it. */
async function connectChatWithHooks(sandbox, name, session, hookArgs = ["--wake"]) {
  const client = startFakeClaude(sandbox, session, hookArgs);
  const start = await client.hook("SessionStart", { source: "startup" });
  return { ...client, start, chat: await client.server({ name, args: [] }) };
}

const prompt = { prompt: "Carry on." };

Deno.test("hooks print nothing for a conversation without a name or without mail", async () => {
  await using sandbox = createSandbox();
  const client = startFakeClaude(sandbox);
  assert.equal(await client.hook("SessionStart"), undefined);
  const rest = () => Promise.all(["UserPromptSubmit", "Stop", "PreCompact"].map((event) => client.hook(event, prompt)));
  assert.deepEqual(await rest(), [undefined, undefined, undefined]);
  await client.server({ name: "backend" });
  assert.deepEqual(await rest(), [undefined, undefined, undefined]);
});

Deno.test("the prompt hook reports unread mail and pending requests without marking anything read", async () => {
  await using sandbox = createSandbox();
  const [{ chat, hook }, peer] = await Promise.all([
    connectChatWithHooks(sandbox, "backend"),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await peer.send({ to: "backend", text: "one" });
  await peer.send({ to: "backend", text: "two", request: true });
  assert.match(
    getHookText(await hook("UserPromptSubmit", prompt)),
    /2 unread messages \(newest: #2\).*answer to 1 request /,
  );
  assert.deepEqual(getMessageTexts(await chat.inbox()), ["one", "two"]);
  assert.match(
    getHookText(await hook("UserPromptSubmit", prompt)),
    /^\[mcpmessage\] Chat "backend" owes an answer to 1/,
  );
});

Deno.test("a stop is continued once for new mail and once for an unanswered request", async () => {
  await using sandbox = createSandbox();
  const [{ chat, hook }, peer] = await Promise.all([
    connectChatWithHooks(sandbox, "backend"),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await peer.send({ to: "backend", text: "news" });
  const { decision, reason } = await hook("Stop");
  assert.equal(decision, "block");
  assert.match(reason, /1 unread message/);
  assert.equal(await hook("Stop"), undefined);

  await peer.send({ to: "backend", text: "work", request: true });
  await chat.inbox();
  assert.match(getHookText(await hook("Stop")), /owes an answer to 1 request/);
  assert.equal(await hook("Stop"), undefined);
});

Deno.test("without --wake a turn is never continued", async () => {
  await using sandbox = createSandbox();
  const client = await connectChatWithHooks(sandbox, "backend", undefined, []);
  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "backend", text: "work", request: true });
  assert.equal(await client.hook("Stop"), undefined);
  assert.match(getHookText(await client.hook("UserPromptSubmit", prompt)), /1 unread/);
});

Deno.test("continued turns stop at the budget, which a user's prompt resets and a wake prompt does not", async () => {
  await using sandbox = createSandbox();
  const { hook } = await connectChatWithHooks(sandbox, "backend", undefined, ["--wake", "--wake-budget", "2"]);
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  const stopAfterMail = () => peer.send({ to: "backend", text: "more" }).then(() => hook("Stop"));
  assert.ok(await stopAfterMail());
  const { reason } = await stopAfterMail();
  assert.equal(await hook("UserPromptSubmit", { prompt: `Another session says:\n${reason}` }), undefined);
  assert.equal(await stopAfterMail(), undefined);
  await hook("UserPromptSubmit", prompt);
  assert.ok(await stopAfterMail());
});

Deno.test("two chats in one directory are each notified only of their own mail", async () => {
  await using sandbox = createSandbox();
  const [one, two] = await Promise.all([connectChatWithHooks(sandbox, "one"), connectChatWithHooks(sandbox, "two")]);
  await one.chat.send({ to: "two", text: "for two" });
  assert.equal(await one.hook("UserPromptSubmit", prompt), undefined);
  assert.match(getHookText(await two.hook("UserPromptSubmit", prompt)), /Chat "two" has 1 unread/);
  assert.equal((await connectChatWithHooks(sandbox)).start, undefined);
});

Deno.test("a resumed conversation regains its name without a call, even if its server has a wrong id", async () => {
  await using sandbox = createSandbox();
  const [first, peer] = await Promise.all([
    connectChatWithHooks(sandbox, "backend", "A"),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await first.hook("SessionEnd", { reason: "other" });
  await first.chat.close();
  await peer.send({ to: "backend", text: "while away" });

  const resumed = startFakeClaude(sandbox, "A");
  const chat = await resumed.server({ env: { ...resumed.env, CLAUDE_CODE_SESSION_ID: "unrelated" } });
  assert.match(getHookText(await resumed.hook("SessionStart", { source: "resume" })), /as "backend".*1 unread/);
  assert.deepEqual(getMessageTexts(await chat.inbox()), ["while away"]);
});

Deno.test("a cleared or compacted conversation keeps its name and is reminded of its pending requests", async () => {
  await using sandbox = createSandbox();
  const [{ chat, hook }, peer] = await Promise.all([
    connectChatWithHooks(sandbox, "backend"),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await peer.send({ to: "backend", text: "work", request: true });
  await chat.inbox();
  assert.match(getHookText(await hook("SessionStart", { source: "compact" })), /as "backend".*owes an answer to 1/);
  await hook("SessionEnd", { reason: "clear" });
  assert.match(
    getHookText(await hook("SessionStart", { source: "clear", session_id: "B" })),
    /as "backend".*owes an answer/,
  );
  assert.equal((await chat.inbox()).chat, "backend");
});

Deno.test("a name that another conversation has taken since is not resumed", async () => {
  await using sandbox = createSandbox();
  await (await connectChatWithHooks(sandbox, "backend", "A")).chat.close();
  await (await connectChatWithHooks(sandbox, "backend", "B")).chat.close();
  assert.equal((await connectChatWithHooks(sandbox, undefined, "A")).start, undefined);
});

Deno.test("a resumed Codex thread has its name from its first call", async () => {
  await using sandbox = createSandbox();
  const codex = startFakeCodex(sandbox);
  await (await codex.server("devops")).kill();
  assert.match(getHookText(await codex.hook("SessionStart", { source: "resume" })), /as "devops"/);
  assert.equal((await (await codex.server()).inbox({}, codex.asThread)).chat, "devops");
});

Deno.test("Cursor's hooks get the name from a successful registration and respond in Cursor's format", async () => {
  await using sandbox = createSandbox();
  const hook = (conversation_id, hook_event_name, fields) =>
    runHook(sandbox, ["--wake"], { conversation_id, hook_event_name, workspace_roots: ["/src/web"], ...fields });
  const [cursor, peer] = await Promise.all([
    connectStdioChat(sandbox, { clientName: "cursor-vscode", output: "text" }),
    connectStdioChat(sandbox, { name: "peer", register: { description: "You are peer." } }),
  ]);
  async function registerName(conversation, name) {
    const tool_output = JSON.stringify(await cursor.raw("mcpmessage_register_chat", { name }));
    await hook(conversation, "postToolUse", {
      tool_name: "MCP:mcpmessage_register_chat",
      tool_input: { name },
      tool_output,
    });
  }
  await registerName("A", "web");
  assert.match((await hook("A", "sessionStart")).additional_context, /as "web"/);
  await registerName("B", "peer");
  await peer.send({ to: "web", text: "hello" });
  await cursor.send({ chat: "web", to: "peer", text: "hello" });

  assert.equal(await hook("B", "stop", { status: "completed" }), undefined);
  assert.equal(await hook("A", "beforeSubmitPrompt", prompt), undefined);
  assert.equal(await hook("A", "stop", { status: "aborted" }), undefined);
  assert.match((await hook("A", "stop", { status: "completed" })).followup_message, /Chat "web" has 1 unread/);
});

Deno.test("Kiro's hooks find the conversation in the environment and answer in plain text", async () => {
  await using sandbox = createSandbox();
  const env = { KIRO_SESSION_ID: "K" };
  await connectStdioChat(sandbox, { clientName: "kiro-cli", name: "infra", env });
  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "infra", text: "hello" });
  const { stdout } = await sandbox.run(["hook"], {
    env,
    input: '{"hook_event_name":"userPromptSubmit","prompt":"go"}',
  });
  assert.match(stdout, /^\[mcpmessage\] Chat "infra" has 1 unread/);
});

Deno.test("without --client, a client started inside Claude Code is not detected as Claude Code", async () => {
  await using sandbox = createSandbox();
  const { env, chat } = await connectChatWithHooks(sandbox, "backend", "A");
  const hook = (input) =>
    runHook(sandbox, [], { hook_event_name: "SessionStart", ...input }, { ...env, CLAUDE_PID: "1" });
  const gemini = { session_id: "G", timestamp: "2027-01-01T00:00:00Z", source: "clear" };
  const codex = { session_id: "C", transcript_path: "/x/rollout-2027-C.jsonl", source: "clear" };
  for (const input of [gemini, codex]) assert.equal(await hook(input), undefined);
  assert.match(
    getHookText(await hook({ session_id: "B", transcript_path: "/x/B.jsonl", source: "clear" })),
    /as "backend"/,
  );
  assert.equal((await chat.inbox()).chat, "backend");
});

Deno.test("hooks work against a remote mailbox", async () => {
  await using sandbox = createSandbox();
  await using serverSandbox = createSandbox();
  const server = await startServer(serverSandbox);
  const client = startFakeClaude(sandbox, "A", ["--remote", server.url], { MCPMESSAGE_TOKEN: OWNER_TOKEN });
  await client.hook("SessionStart");
  await client.server({ name: "backend" });
  await (await connectStdioChat(serverSandbox, { name: "peer" })).send({ to: "backend", text: "hello" });
  assert.match(getHookText(await client.hook("UserPromptSubmit", prompt)), /Chat "backend" has 1 unread/);
});

Deno.test("a failing hook prints the cause to stderr and does not block its client", async () => {
  await using sandbox = createSandbox();
  const foreign = `${sandbox.root}/notes.txt`;
  Deno.writeTextFileSync(foreign, "not a mailbox");
  const event = JSON.stringify({ hook_event_name: "Stop", session_id: "A" });
  const cases = [
    [["--client", "codex"], "", /not a JSON object/],
    [["--client", "codex"], "null", /not a JSON object/],
    [["--client", "emacs"], event, /--client takes one of/],
    [["--client", "codex", "--wake", "--wake-budget", "x"], event, /whole number/],
    [["--client", "codex", "--wake", "--db", foreign], event, /notes\.txt/],
  ];
  for (const [args, input, cause] of cases) {
    const { code, stdout, stderr } = await sandbox.run(["hook", ...args], { input });
    assert.deepEqual({ code, stdout }, { code: 0, stdout: "" }, args.join(" "));
    assert.match(stderr, cause);
  }
});

Deno.test("a hook times out on a server that never responds", async () => {
  await using sandbox = createSandbox();
  using silent = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { code, stdout, stderr } = await sandbox.run(
    ["hook", "--client", "codex", "--remote", `http://127.0.0.1:${silent.addr.port}`],
    { input: '{"hook_event_name":"SessionStart","session_id":"A"}', env: { MCPMESSAGE_TOKEN: OWNER_TOKEN } },
  );
  assert.deepEqual({ code, stdout }, { code: 0, stdout: "" });
  assert.match(stderr, /no answer from the mailbox/);
});

Deno.test("a hook with an unknown option exits with 0, because clients treat 2 as a block", async () => {
  await using sandbox = createSandbox();
  const { code, stdout, stderr } = await sandbox.run(["hook", "--nope"], { input: "{}" });
  assert.deepEqual([code, stdout], [0, ""]);
  assert.match(stderr, /--nope/);
});
