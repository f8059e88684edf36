// Each limit is tested exactly, exceeded by one and exceeded by far. The server's heap is capped throughout.
import assert from "node:assert/strict";
import { join } from "node:path";
import * as limits from "../../lib/limits.ts";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import {
  createRange,
  getMessageIds,
  getMessageTexts,
  readFullText,
  sendMessages,
  startLongPoll,
} from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";

const CAPPED = { denoArgs: ["--v8-flags=--max-old-space-size=384"] };
const MIB = 2 ** 20;

async function assertRefused(call, limit, code = "too_large") {
  const { message } = await assertErrorCode(call, code);
  assert.match(message.slice(0, 2_000), limit);
  assert.ok(message.length < 2_000, `a refusal of ${message.length} characters`);
}

const START = {
  stdio: (sandbox) => connectStdioChat(sandbox, { name: "ana", ...CAPPED }),
  http: async (sandbox) => connectHttpChat(sandbox, await startServer(sandbox, CAPPED), { name: "ana" }),
  remote: async (sandbox) => connectRemoteChat(sandbox, await startServer(sandbox, CAPPED), { name: "ana", ...CAPPED }),
};

for (const [transport, start] of Object.entries(START)) {
  Deno.test(`text is limited to 256 KiB and data to 16 MiB, counted in bytes (${transport})`, async () => {
    await using sandbox = createSandbox();
    const ana = await start(sandbox);
    const send = (args) => ana.send({ to: "human", text: "see data", ...args });
    const text = "é".repeat(limits.MAX_TEXT_BYTES / 2);
    await assertRefused(send({ text: `${text}x` }), /256 KiB/);
    await assertRefused(send({ text: "x".repeat(20 * MIB) }), /256 KiB/);
    assert.equal((await send({ text })).id, 1);
    assert.ok(await readFullText(ana, 1) === text);

    // JSON escaping doubles quotes and backslashes, which the request size limit must allow for.
    const data = (bytes) => `["${'\\"'.repeat(MIB)}${"x".repeat(bytes - 2 * MIB - 10)}","end"]`;
    await assertRefused(send({ data: data(limits.MAX_DATA_BYTES + 1) }), /16 MiB/);
    await assertRefused(send({ data: ["x".repeat(30 * MIB)] }), /16 MiB/);
    assert.equal((await send({ data: data(limits.MAX_DATA_BYTES) })).id, 2);
    assert.ok((await ana.thread({ id: 2 })).messages[0].data_outline.length <= limits.MAX_OUTLINE_CHARS);
    assert.equal((await ana.read({ id: 2, query: ".1" })).value, "end");
  });
}

Deno.test("data nesting is limited to 128 levels", async () => {
  await using sandbox = createSandbox();
  const ana = await START.stdio(sandbox);
  const createNestedJson = (levels) => "[".repeat(levels) + "]".repeat(levels);
  const send = (data) => ana.send({ to: "human", text: "deep", data });
  for (
    const data of [
      createNestedJson(129),
      JSON.parse(createNestedJson(129)),
      JSON.parse(createNestedJson(2_000)),
      createNestedJson(4_000_000),
    ]
  ) {
    await assertRefused(send(data), /128/, "too_deep");
  }
  assert.equal((await send(createNestedJson(limits.MAX_JSON_DEPTH))).id, 1);
  assert.equal(JSON.stringify((await ana.read({ id: 1 })).value), createNestedJson(128));
});

Deno.test("a file far over the limit is rejected without being read", async () => {
  await using sandbox = createSandbox();
  const ana = await START.stdio(sandbox);
  const path = join(sandbox.project, "huge.txt");
  Deno.writeTextFileSync(path, "sparse");
  Deno.truncateSync(path, 20 * 1024 * MIB);
  await assertRefused(ana.send({ to: "human", text: "see file", files: ["huge.txt"] }), /16 MiB/);
});

Deno.test("a stdio request is limited to 34 MiB, and a far longer line is not buffered", async () => {
  await using sandbox = createSandbox();
  const ana = await START.stdio(sandbox);
  const padding = "x".repeat(limits.MAX_REQUEST_BYTES - 1_000);
  assert.equal((await ana.send({ to: "human", text: "padded", padding })).id, 1);

  const megabyte = new Uint8Array(MIB).fill(0x78);
  for (const _ of createRange(600)) await ana.write(megabyte);
  await ana.write("\n");
  assert.match((await waitUntil(() => ana.received[0], "an answer to the long line")).error.message, /34 MiB/);
  assert.equal((await ana.send({ to: "human", text: "still here" })).id, 2);
  if (Deno.build.os !== "linux") return;
  const [, peakKiB] = Deno.readTextFileSync(`/proc/${ana.child.pid}/status`).match(/VmHWM:\s*(\d+)/);
  assert.ok(peakKiB < 500 * 1024, `the server took ${peakKiB} KiB`);
});

Deno.test("an HTTP request is limited to 34 MiB, and an unbounded one is aborted", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox, CAPPED);
  const ana = await connectHttpChat(sandbox, server, { name: "ana" });
  const padding = "x".repeat(limits.MAX_REQUEST_BYTES - 1_000);
  assert.equal((await ana.send({ to: "human", text: "padded", padding })).id, 1);

  const headers = {
    authorization: `Bearer ${server.token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-session-id": ana.sessionId,
  };
  for (const path of ["/mcp", "/api/call"]) {
    let megabytes = 0;
    const body = new ReadableStream({
      pull: (stream) => ++megabytes > 600 ? stream.close() : stream.enqueue(new Uint8Array(MIB).fill(0x20)),
    });
    // The server may close the connection before this side has read its answer.
    const response = await fetch(server.url + path, { method: "POST", headers, body }).catch(() => undefined);
    if (response) {
      assert.equal(response.status, 413);
      await response.body.cancel();
    }
    assert.ok(megabytes < 600, `${path} read the whole body`);
  }
  assert.equal((await ana.send({ to: "human", text: "still here" })).id, 2);
});

Deno.test("a name, its description and its groups each have a limit", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, CAPPED);
  const arguments_ = {
    name: [limits.MAX_NAME_CHARS, (count) => "𠀀".repeat(count)],
    description: [limits.MAX_DESCRIPTION_CHARS, (count) => "é".repeat(count)],
    groups: [limits.MAX_GROUPS, (count) => createRange(count).map((n) => `group-${n}`)],
  };
  const largest = {};
  for (const [argument, [limit, make]] of Object.entries(arguments_)) {
    for (const count of [limit + 1, 500_000]) {
      await assertRefused(
        chat.register({ name: "ana", [argument]: make(count) }),
        new RegExp(`\\b${limit}\\b`),
        argument === "name" ? "bad_name" : "too_large",
      );
    }
    largest[argument] = make(limit);
  }
  await chat.register(largest);
  const { name, description, groups } = (await chat.listChats()).chats.find(({ name }) => name !== "human");
  assert.deepEqual({ name, description, groups }, largest);
  const keyed = { to: "human", text: "a key has no limit of its own", key: "k".repeat(500_000) };
  assert.deepEqual([(await chat.send(keyed)).id, (await chat.send(keyed)).id], [1, 1]);
});

Deno.test("a session allows 100 names and a message 200 recipients, with the longest names", async () => {
  await using sandbox = createSandbox();
  const names = createRange(limits.MAX_RECIPIENTS + 1).map((n) => `${n}`.padStart(limits.MAX_NAME_CHARS, "語"));
  const chats = await Promise.all(createRange(4).map(() => connectStdioChat(sandbox, CAPPED)));
  const getChatByNameIndex = (index) => chats[Math.floor(index / limits.MAX_HELD_NAMES)];
  const description = "d".repeat(limits.MAX_DESCRIPTION_CHARS);
  for (const [index, name] of names.entries()) {
    await getChatByNameIndex(index).register({ name, description, groups: ["all"] });
  }
  await assertRefused(chats[0].register({ name: "one-more" }), /\b100\b/);

  const sender = chats[3];
  await sender.register({ name: "sender" });
  for (const to of [names, "#all", "*", createRange(500_000).map((n) => `n${n}`)]) {
    await assertRefused(sender.send({ to, text: "too many" }), /\b200\b/);
  }
  const sent = await sender.send({ to: names.slice(1), text: "x".repeat(30_000), request: true });
  assert.deepEqual([sent.id, sent.to.length], [1, 200]);
  for (const [index, name] of names.entries()) {
    assert.deepEqual(getMessageIds(await getChatByNameIndex(index).inbox({ chat: name })), index === 0 ? [] : [1]);
  }
  for (const [tool, args] of [["list_chats", {}], ["inbox", { view: "sent" }], ["thread", { id: 1 }]]) {
    const { isError, content: [{ text }] } = await sender.raw(`mcpmessage_${tool}`, args);
    assert.ok(!isError && text.length <= limits.MAX_RESULT_CHARS, `${tool} gave ${text.length} characters`);
  }
});

Deno.test("a page has 20 messages by default, and an excessive limit or wait is clamped", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([START.stdio(sandbox), connectStdioChat(sandbox, { name: "bob" })]);
  // Unclamped, a timer this long would overflow and end the wait at once.
  const waiting = await startLongPoll(bob, "inbox", { wait: 1e12, limit: 1 });
  await sendMessages(ana, 250, (n) => ({ to: "bob", text: `${n}` }));
  assert.deepEqual(getMessageTexts(await waiting.result), ["1"]);
  assert.equal((await bob.inbox({ peek: true })).messages.length, limits.DEFAULT_PAGE_SIZE);
  const { messages, more } = await bob.inbox({ limit: 1e9 });
  assert.ok(
    more && messages.length > limits.DEFAULT_PAGE_SIZE && messages.length <= limits.MAX_PAGE_SIZE,
    `${messages.length}`,
  );
});

Deno.test("a non-terminating query is stopped, and the chat keeps working", async () => {
  await using sandbox = createSandbox();
  const ana = await START.stdio(sandbox);
  await ana.send({ to: "human", text: "see data", data: [`${"a".repeat(60)}!`] });
  await assertErrorCode(ana.read({ id: 1, query: 'filter(regex(get(), "^(a+)+$"))' }), "query_timeout");
  assert.equal((await ana.read({ id: 1, query: "size()" })).value, 1);
});
