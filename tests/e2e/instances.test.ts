// Several HTTP servers on one store, behind a simulated load balancer.
import assert from "node:assert/strict";
import { assertErrorCode, connectHttpChat, connectRemoteChat, startServer } from "../support/chat.ts";
import { sendHttpRequest } from "../support/http.ts";
import {
  createRange,
  drainInbox,
  getMessageIds,
  getMessageTexts,
  readInboxHistory,
  startLongPoll,
} from "../support/mail.ts";
import { startLossyProxy } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

/** A `fetch` that sends each request to the server that `choose` names for its body. */
const createRoutingFetch = (choose) => (url, init) => {
  const { pathname, search } = new URL(url);
  return fetch(choose(init?.body ?? "").url + pathname + search, init);
};

const startTwoServers = (sandbox) => Promise.all([startServer(sandbox), startServer(sandbox)]);

Deno.test("with requests alternating between two instances and one killed, nothing is lost or duplicated", async () => {
  await using sandbox = createSandbox();
  const servers = await startTwoServers(sandbox);
  let turn = 0;
  const alternating = { fetch: createRoutingFetch(() => servers[turn++ % servers.length]) };
  const names = ["reader", "ana", "bob", "cy"];
  const [reader, ...writers] = await Promise.all(
    names.map((name) => connectHttpChat(sandbox, servers[0], { name, ...alternating })),
  );
  const acknowledged = new Map();
  const read = [];
  const inFlight = new Set();

  /** The SDK's client does not detect a dead stream, so the test aborts the in-flight calls. */
  async function send(chat, text) {
    const control = new AbortController();
    inFlight.add(control);
    const draft = { to: "reader", text, key: text };
    const { id } = await chat.send(draft, { signal: control.signal }).catch((error) => {
      if (error.refused || servers.length === 2) throw error;
      return chat.send(draft);
    });
    inFlight.delete(control);
    acknowledged.set(id, text);
  }

  const writing = Promise.all(writers.map(async (chat) => {
    for (const n of createRange(80)) await send(chat, `${chat.name} ${n}`);
  }));
  while (read.length < 60) read.push(...getMessageIds(await reader.inbox({ wait: 40 })));
  await servers.pop().kill();
  for (const control of [...inFlight]) control.abort();
  await writing;

  assert.deepEqual([...read, ...getMessageIds(await drainInbox(reader))], createRange(240));
  assert.deepEqual(getMessageTexts(await readInboxHistory(reader)), createRange(240).map((id) => acknowledged.get(id)));
});

Deno.test("a wait on one instance is ended by a send or a cancel on the other", async () => {
  await using sandbox = createSandbox();
  const [first, second] = await startTwoServers(sandbox);
  const ana = await connectHttpChat(sandbox, second, { name: "ana" });
  const waitsEnded = [];
  const route = createRoutingFetch((body) => body.includes("notifications/cancelled") ? second : first);
  const bob = await connectHttpChat(sandbox, first, {
    name: "bob",
    async fetch(url, init) {
      const response = await route(url, init);
      if (init?.body?.includes('"wait"')) response.clone().text().then((text) => waitsEnded.push(text), () => {});
      return response;
    },
  });

  const answered = await startLongPoll(bob, "inbox");
  await ana.send({ to: "bob", text: "across" });
  assert.deepEqual(getMessageTexts(await answered.result), ["across"]);

  await (await startLongPoll(bob, "inbox", { wait: 50 })).cancel();
  await waitUntil(() => waitsEnded.length === 2, "the first instance to end the cancelled wait");
  await ana.send({ to: "bob", text: "after the cancel" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["after the cancel"]);
});

Deno.test("a wait whose connection dropped marks nothing read", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const proxy = await startLossyProxy(sandbox, server);
  const ana = await connectHttpChat(sandbox, server, { name: "ana" });
  const bob = await connectHttpChat(sandbox, server, {
    name: "bob",
    fetch: createRoutingFetch((body) => body.includes('"wait"') ? proxy : server),
  });
  await startLongPoll(bob, "inbox");
  await waitUntil(() => proxy.carried(/"wait"/), "the wait to reach the server");
  await proxy.dropAll();

  await ana.send({ to: "bob", text: "nobody was listening" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["nobody was listening"]);
});

testOnPosix("a stopping server ends waits normally, and chats keep their state across its restart", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [ana, bob] = await Promise.all([
    connectHttpChat(sandbox, server, { name: "ana" }),
    connectRemoteChat(sandbox, server, { name: "bob" }),
  ]);
  const waiting = await startLongPoll(ana, "inbox");
  assert.equal((await server.kill("SIGINT")).code, 0);
  assert.deepEqual(getMessageTexts(await waiting.result), []);

  const duringTheGap = bob.send({ to: "ana", text: "sent while the server was down" });
  await startServer(sandbox, { port: server.port });
  assert.equal((await duringTheGap).id, 1);
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["sent while the server was down"]);
});

Deno.test("when --remote loses a response, a send is not duplicated and a read returns the same mail", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const proxy = await startLossyProxy(sandbox, server);
  const [ana, bob] = await Promise.all([
    connectRemoteChat(sandbox, { ...server, url: proxy.url }, { name: "ana" }),
    connectHttpChat(sandbox, server, { name: "bob" }),
  ]);

  const sendLost = proxy.loseResponse(/thread_id/);
  assert.equal((await ana.send({ to: "bob", text: "once" })).id, 1);
  await sendLost;
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["once"]);

  await bob.send({ to: "ana", text: "must arrive" });
  const readLost = proxy.loseResponse(/must arrive/);
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["must arrive"]);
  await readLost;
  assert.deepEqual(getMessageTexts(await ana.inbox()), []);
});

Deno.test("a wait fails immediately when its session is closed", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const bob = await connectHttpChat(sandbox, server, { name: "bob" });
  const waiting = await startLongPoll(bob, "inbox");
  await (await sendHttpRequest(server, "/mcp", { token: server.token, session: bob.sessionId, method: "DELETE" }))
    .text();
  await assertErrorCode(withTimeout(waiting.result, "the wait to end"), "session_closed");
});
