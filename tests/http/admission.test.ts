import assert from "node:assert/strict";
import { OpenCallLimiter } from "../../lib/auth/open_call_limiter.ts";
import { IN_FLIGHT_LIMITS } from "../../lib/limits.ts";
import { connectHttpChat, connectRemoteChat, startServer } from "../support/chat.ts";
import { connectLoadChat, generateRecords, LOAD_GENERATORS } from "../support/load_generators.ts";
import { callApi, createToken, createToolCallRequest, sendHttpRequest } from "../support/http.ts";
import { createRange } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

Deno.test("when one token floods the server, each call is served or rejected and another token's sends succeed", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const other = await connectHttpChat(sandbox, server, { name: "other", token: await createToken(server, "other") });
  for (const [name, load] of Object.entries(LOAD_GENERATORS)) {
    const start = await load(await connectLoadChat(server, name), { count: 12, bytes: 1e6 });
    const [{ ok, overloaded = 0 }] = await Promise.all([start(), other.send({ to: "human", text: name })]);
    assert.ok(ok > 0, name);
    assert.equal(ok + overloaded, 12, name);
  }
});

Deno.test("a stalled upload blocks only its own token's large calls, until it is dropped", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [slow, other] = await Promise.all([connectLoadChat(server, "slow"), connectLoadChat(server, "other")]);
  const large = { to: "human", text: "large", data: generateRecords(100_000) };
  const { id } = await slow.call("send", large);

  const control = new AbortController();
  const uploads = createRange(9).map(() =>
    fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: { authorization: `Bearer ${slow.token}` },
      body: new ReadableStream({ start: (stream) => stream.enqueue(new Uint8Array(2 * IN_FLIGHT_LIMITS.smallBytes)) }),
      signal: control.signal,
    })
  );
  // A request of unknown length counts as the maximum size: one is read, seven queue, and the ninth is rejected.
  assert.equal((await withTimeout(Promise.race(uploads), "a refusal")).status, 429);

  let read = false;
  const reading = slow.call("read", { id }).then(() => read = true);
  await other.call("send", large);
  await slow.call("send", { to: "human", text: "small" });
  assert.equal(read, false, "a payload is not loaded before there is room");
  control.abort();
  await withTimeout(reading, "the read");
});

for (const [transport, start] of Object.entries({ http: connectHttpChat, remote: connectRemoteChat })) {
  Deno.test(`a large send that waits releases enough memory to read and answer it (${transport})`, async () => {
    await using sandbox = createSandbox();
    const server = await startServer(sandbox);
    const [ana, bob] = await Promise.all(["ana", "bob"].map((name) => start(sandbox, server, { name })));
    const data = { count: 7, filler: "x".repeat(IN_FLIGHT_LIMITS.tokenBytes) };
    const asking = ana.send({ to: "bob", text: "how many?", data, request: true, wait: 40 });
    const { messages: [{ id }] } = await bob.inbox({ wait: 40 });
    assert.equal((await bob.read({ id, query: ".count" })).value, 7);
    await bob.send({ reply_to: id, status: "done", text: "seven", data: generateRecords(100_000) });
    assert.equal((await asking).reply.text, "seven");
    const { result } = await callApi(server, server.token, "read", { id, packed: false, whole: true });
    assert.ok(result.page.text === JSON.stringify(data));
    assert.equal((await bob.read({ id, query: ".count" })).value, 7);
  });
}

Deno.test("a token's open waits are counted until their connections end", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const { token, session } = await connectLoadChat(server, "bob");
  const control = new AbortController();
  const postBatch = (count, args) => {
    const body = createRange(count).map(() => createToolCallRequest("mcpmessage_inbox", args));
    return sendHttpRequest(server, "/mcp", { token, session, body, signal: control.signal });
  };
  const streams = [];
  const rejection = await waitUntil(async () => {
    const response = await postBatch(50, { wait: 50 });
    if (response.ok) return void streams.push(response);
    return (await response.json()).error.message.match(/.*streams open/)?.[0];
  }, "the bound on open calls");
  assert.equal(streams.length * 50, IN_FLIGHT_LIMITS.tokenCalls, rejection);
  assert.equal((await callApi(server, server.token, "chats")).status, 200);
  control.abort();
  await waitUntil(async () => (await callApi(server, token, "chats")).status === 200, "the token to be served again");
});

Deno.test("a server at its open call limit still serves a token with few open calls", () => {
  const open = new OpenCallLimiter();
  const [bob, end] = [
    { kind: "token", name: "bob", hash: "bob" },
    open.acquireCalls({ kind: "owner" }, IN_FLIGHT_LIMITS.calls),
  ];
  assert.throws(() => open.acquireCalls({ kind: "owner" }, 1), { code: "overloaded" });
  open.acquireCalls(bob, IN_FLIGHT_LIMITS.reservedCalls);
  assert.throws(() => open.acquireCalls(bob, 1), { code: "overloaded" });
  end();
  open.acquireCalls(bob, 1);
});
