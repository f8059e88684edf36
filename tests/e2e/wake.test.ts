import assert from "node:assert/strict";
import { getHookText, startFakeClaude, startFakeCodex } from "../clients/fakes.ts";
import { connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createFakeClock, MINUTE_MS } from "../support/clock.ts";
import { drainInbox, getMessageTexts, readInboxHistory, sendMessages, startLongPoll } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";
import { waitUntil } from "../support/timeouts.ts";

async function connectWakeableChat(sandbox, name, args = ["--wake"], options = {}) {
  const client = startFakeClaude(sandbox, undefined, args);
  return { ...client, chat: await client.server({ name, ...options }) };
}

const connectChatPair = (sandbox, ...rest) =>
  Promise.all([connectWakeableChat(sandbox, "backend", ...rest), connectStdioChat(sandbox, { name: "peer" })]);
const wakes = async (chat, name) => (await chat.listChats()).chats.find((listed) => listed.name === name)?.wakes;

/** The absence of a wake emits no event. A due wake would be sent before a new chat starts and receives its own. */
async function flushWakes(sandbox) {
  const witness = await connectWakeableChat(sandbox, `witness-${crypto.randomUUID()}`);
  const sender = await connectStdioChat(sandbox, { name: `sender-${crypto.randomUUID()}` });
  await sender.send({ to: witness.chat.name, text: "wake up" });
  await witness.woken(1);
}

Deno.test("mail wakes an idle Claude Code through its socket, and senders can see that it will", async () => {
  await using sandbox = createSandbox();
  const [backend, peer] = await connectChatPair(sandbox);
  assert.deepEqual([await wakes(peer, "backend"), await wakes(peer, "peer")], [true, false]);
  await peer.send({ to: "backend", text: "hello" });
  const content = await backend.woken(1);
  assert.match(content, /Chat "backend" has 1 unread message \(newest: #1\)\. Call mcpmessage_inbox/);
  assert.deepEqual(backend.writes, [[
    { type: "auth", token: "socket-token" },
    { type: "user", message: { role: "user", content } },
  ]]);
  assert.deepEqual(getMessageTexts(await backend.chat.inbox()), ["hello"]);
});

Deno.test("mail wakes Codex by its thread, also after a resume in which the model has called nothing", async () => {
  await using sandbox = createSandbox();
  const codex = startFakeCodex(sandbox);
  const [first, peer] = await Promise.all([codex.server("devops"), connectStdioChat(sandbox, { name: "peer" })]);
  await peer.send({ to: "devops", text: "one" });
  const [verb, thread, message] = await codex.woken(1);
  assert.deepEqual([verb, thread], ["queue", `--thread=${codex.thread}`]);
  assert.match(message, /^--message=.*Chat "devops" has 1 unread/);
  await first.inbox({}, codex.asThread);
  await first.close();

  const attached = await (await codex.server(undefined, { output: "text" })).raw(
    "mcpmessage_attach",
    {},
    codex.asThread,
  );
  assert.deepEqual(attached.content, [{ type: "text", text: "" }]);
  await peer.send({ to: "devops", text: "two" });
  assert.match((await codex.woken(2))[2], /newest: #2/);
});

Deno.test("during a turn Codex is notified by its stop hook, and no wake is queued behind the turn", async () => {
  await using sandbox = createSandbox();
  const codex = startFakeCodex(sandbox);
  await codex.hook("UserPromptSubmit", { prompt: "Register." });
  const [devops, peer] = await Promise.all([codex.server("devops"), connectStdioChat(sandbox, { name: "peer" })]);
  await peer.send({ to: "devops", text: "during the turn" });
  await flushWakes(sandbox);
  assert.match(getHookText(await codex.hook("Stop")), /1 unread/);
  await devops.inbox({}, codex.asThread);
  assert.equal(await codex.hook("Stop"), undefined);
  assert.deepEqual(codex.runs(), []);

  const { id } = await peer.send({ to: "devops", text: "after the turn" });
  assert.match((await codex.woken(1))[2], new RegExp(`newest: #${id}`));
});

Deno.test("a Codex turn that never reports its stop does not suppress wakes indefinitely", async () => {
  await using sandbox = createSandbox();
  const [codex, clock] = [startFakeCodex(sandbox), createFakeClock(sandbox)];
  const [, peer] = await Promise.all([
    codex.server("devops", clock.options),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await codex.hook("UserPromptSubmit", { prompt: "Go on." });
  clock.shift(6 * MINUTE_MS);
  await peer.send({ to: "devops", text: "hello" });
  assert.match((await codex.woken(1))[2], /1 unread/);
});

Deno.test("a burst of 100 messages causes one wake, and the next wake follows a read", async () => {
  await using sandbox = createSandbox();
  const [backend, peer] = await connectChatPair(sandbox);
  await sendMessages(peer, 100, (n) => ({ to: "backend", text: `message ${n}` }));
  await flushWakes(sandbox);
  assert.equal(backend.notices().length, 1);
  assert.equal((await drainInbox(backend.chat)).messages.length, 100);
  await peer.send({ to: "backend", text: "one more" });
  assert.match(await backend.woken(2), /has 1 unread message/);
});

Deno.test("an unconfirmed Claude Code wake stops suppressing the next after a minute", async () => {
  await using sandbox = createSandbox();
  const clock = createFakeClock(sandbox);
  const [backend, peer] = await connectChatPair(sandbox, ["--wake"], clock.options);
  await peer.send({ to: "backend", text: "one" });
  await backend.woken(1);
  clock.shift(2 * MINUTE_MS);
  await peer.send({ to: "backend", text: "two" });
  assert.match(await backend.woken(2), /2 unread/);
});

Deno.test("three chats that keep replying in new threads stop being woken and lose no mail", async () => {
  await using sandbox = createSandbox();
  const names = ["a", "b", "c"];
  const chats = await Promise.all(names.map((name) => connectWakeableChat(sandbox, name)));
  await chats[2].chat.send({ to: "a", text: "0" });
  for (let turn = 0; turn < 30; turn++) {
    const { chat, woken } = chats[turn % 3];
    await woken(Math.floor(turn / 3) + 1);
    assert.deepEqual(getMessageTexts(await chat.inbox()), [`${turn}`]);
    await chat.send({ to: names[(turn + 1) % 3], text: `${turn + 1}` });
  }
  await flushWakes(sandbox);
  assert.deepEqual(chats.map(({ notices }) => notices().length), [10, 10, 10]);
  assert.equal(await wakes(chats[1].chat, "a"), false);
  assert.deepEqual(getMessageTexts(await chats[0].chat.inbox()), ["30"]);
  assert.equal(
    (await Promise.all(chats.map(({ chat }) => readInboxHistory(chat)))).flatMap(getMessageTexts).length,
    31,
  );
});

Deno.test("an exhausted wake budget is reported to the sender, and only a user's prompt resets it", async () => {
  await using sandbox = createSandbox();
  const backend = await connectWakeableChat(sandbox, "backend", ["--wake", "--wake-budget", "1"]);
  const peer = await connectStdioChat(sandbox, { name: "peer", output: "text" });
  assert.doesNotMatch(await peer.send({ to: "backend", text: "one" }), /not be woken/);
  await backend.hook("UserPromptSubmit", { prompt: await backend.woken(1) });
  await backend.chat.inbox();
  assert.match(await peer.send({ to: "backend", text: "two" }), /not be woken/);
  assert.equal(await backend.hook("Stop"), undefined);

  await backend.hook("UserPromptSubmit", { prompt: "Carry on." });
  await peer.send({ to: "backend", text: "three" });
  assert.match(await backend.woken(2), /newest: #3/);
});

Deno.test("no text chosen by a peer appears in any wake or hook output", async () => {
  await using sandbox = createSandbox();
  const codex = startFakeCodex(sandbox);
  const [backend] = await Promise.all([connectWakeableChat(sandbox, "backend"), codex.server("devops")]);
  const peer = await connectStdioChat(sandbox, {
    name: "CANARY",
    register: { description: "CANARY", groups: ["CANARY"] },
  });
  const send = () =>
    peer.send({ to: ["backend", "devops"], text: "CANARY", data: { CANARY: "CANARY" }, request: true });
  await send();
  const outputs = [await backend.woken(1), (await codex.woken(1))[2]];
  for (const { hook } of [backend, codex]) {
    outputs.push(
      getHookText(await hook("SessionStart")),
      getHookText(await hook("UserPromptSubmit", { prompt: "Go on." })),
    );
    outputs.push(getHookText(await hook("Stop")));
  }
  for (const output of outputs) {
    assert.match(output, /1 unread/);
    assert.doesNotMatch(output, /CANARY/i);
  }
});

Deno.test("without --wake, or under another client with Claude Code's variables, the socket gets nothing", async () => {
  await using sandbox = createSandbox();
  const others = ["gemini-cli-mcp-client", "opencode", "some-program"];
  const chats = await Promise.all([
    connectWakeableChat(sandbox, "quiet", []),
    ...others.map((clientName) => connectWakeableChat(sandbox, clientName, ["--wake"], { clientName })),
  ]);
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  await peer.send({ to: ["quiet", ...others], text: "work", request: true });
  assert.ok((await peer.listChats()).chats.every(({ wakes }) => !wakes));
  await flushWakes(sandbox);
  assert.deepEqual(chats.flatMap(({ writes }) => writes), []);
});

Deno.test("announcements, progress, acknowledgements and mail returned by a wait cause no wake", async () => {
  await using sandbox = createSandbox();
  const [backend, peer] = await connectChatPair(sandbox, ["--wake"], { register: { groups: ["team"] } });
  const waiting = await startLongPoll(backend.chat, "inbox");
  const question = await peer.send({ to: "backend", text: "which port?" });
  await waiting.result;
  const answer = await backend.chat.send({ reply_to: question.id, text: "8443" });
  await peer.send({ reply_to: answer.id, text: "thanks" });
  await peer.send({ to: "*", text: "to all" });
  await peer.send({ to: "#team", text: "to the team" });
  const request = await backend.chat.send({ to: "peer", text: "deploy", request: true });
  await peer.send({ reply_to: request.id, status: "working", text: "on it" });
  await flushWakes(sandbox);
  assert.deepEqual(backend.notices(), []);

  await peer.send({ reply_to: request.id, status: "done", text: "deployed" });
  assert.match(await backend.woken(1), /5 unread/);
});

Deno.test("a chat whose conversation has ended is not woken, though its server still runs", async () => {
  await using sandbox = createSandbox();
  const codex = startFakeCodex(sandbox);
  const [, peer] = await Promise.all([codex.server("devops"), connectStdioChat(sandbox, { name: "peer" })]);
  await codex.hook("SessionEnd", { reason: "other" });
  await peer.send({ to: "devops", text: "work", request: true });
  await flushWakes(sandbox);
  assert.deepEqual(codex.runs(), []);
  assert.equal(await wakes(peer, "devops"), undefined);
});

testOnPosix("a failed wake is logged and retried on the next message", async () => {
  await using sandbox = createSandbox();
  const [backend, peer] = await connectChatPair(sandbox);
  const socket = backend.env.CLAUDE_CODE_MESSAGING_SOCKET;
  Deno.renameSync(socket, `${socket}.away`);
  await peer.send({ to: "backend", text: "one" });
  await waitUntil(() => /ENOENT/.test(backend.chat.stderr.text()), "the failure to be logged");
  Deno.renameSync(`${socket}.away`, socket);
  await peer.send({ to: "backend", text: "two" });
  assert.match(await backend.woken(1), /2 unread/);
});

Deno.test("a chat on a remote mailbox is woken too", async () => {
  await using sandbox = createSandbox();
  await using serverSandbox = createSandbox();
  const server = await startServer(serverSandbox);
  const client = startFakeClaude(sandbox, "A", ["--wake", "--remote", server.url], { MCPMESSAGE_TOKEN: OWNER_TOKEN });
  await client.server({ name: "backend" });
  await (await connectStdioChat(serverSandbox, { name: "peer" })).send({ to: "backend", text: "hello" });
  assert.match(await client.woken(1), /Chat "backend" has 1 unread/);
});
