import assert from "node:assert/strict";
import { get } from "node:http";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { MAX_CALLS_PER_SECOND } from "../../lib/limits.ts";
import { createTestContext } from "../support/call_context.ts";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { callApi, createToken, createToolCallRequest, INITIALIZE_REQUEST, sendHttpRequest } from "../support/http.ts";
import { createRange, getMessageIds, getMessageTexts, startLongPoll } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { assertFileMode, testOnPosix } from "../support/platform.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

const listSessionRoutes = (session) => [
  ["/mcp", { session, body: createToolCallRequest("mcpmessage_inbox") }],
  ["/mcp", { session, method: "GET" }],
  ["/mcp", { session, method: "DELETE" }],
];

async function getHttpStatus(responding) {
  const response = await responding;
  await response.body?.cancel();
  return response.status;
}

/** A server on which ana has sent bobby, whose name merely starts like bob's, a secret request: message 1. */
async function withSecret(sandbox) {
  const server = await startServer(sandbox);
  const [ana, bobby] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectHttpChat(sandbox, server, { name: "bobby" }),
  ]);
  await ana.send({ to: "bobby", text: "secret plan", data: { secret: 1 }, request: true });
  return { server, ana, bobby, token: await createToken(server, "bob") };
}

testOnPosix("every route except /health rejects a missing, invalid or revoked token", async () => {
  await using sandbox = createSandbox();
  const { server, bobby, token: revoked } = await withSecret(sandbox);
  const { sessionId } = await connectHttpChat(sandbox, server, { name: "bob", token: revoked });
  await callApi(server, server.token, "token_revoke", { name: "bob" });

  const routes = [
    ["/mcp", { body: INITIALIZE_REQUEST }],
    ...listSessionRoutes(bobby.sessionId),
    ...listSessionRoutes(sessionId),
    ["/api/call", { body: { op: "log", args: {}, id: "1", context: createTestContext() } }],
    [`/mcp?token=${server.token}`, { body: INITIALIZE_REQUEST }],
  ];
  for (const token of [undefined, "wrong", server.token.slice(0, -1), `${server.token}0`, revoked]) {
    for (const [path, options] of routes) {
      assert.equal(
        await getHttpStatus(sendHttpRequest(server, path, { ...options, token })),
        401,
        `${path} with ${token}`,
      );
    }
    assert.deepEqual(await (await sendHttpRequest(server, "/health", { token })).json(), { ok: true });
  }
  assert.deepEqual(getMessageTexts(await bobby.inbox()), ["secret plan"]);

  await server.kill("SIGTERM");
  await server.stderr.done;
  const log = server.stderr.all;
  assert.ok(
    log.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line)).some(({ status }) => status === 401),
  );
  for (const secret of [server.token.slice(0, -1), revoked, "secret plan"]) assert.ok(!log.join().includes(secret));
});

Deno.test("a session accepts only the credential that opened it", async () => {
  await using sandbox = createSandbox();
  const { server, bobby, token } = await withSecret(sandbox);
  const other = await createToken(server, "cy");
  const bob = await connectHttpChat(sandbox, server, { name: "bob", token });
  for (const [{ sessionId }, stranger] of [[bobby, token], [bob, other], [bob, server.token]]) {
    for (const [path, options] of listSessionRoutes(sessionId)) {
      assert.equal(await getHttpStatus(sendHttpRequest(server, path, { ...options, token: stranger })), 404);
    }
  }
  assert.deepEqual(getMessageTexts(await bobby.inbox()), ["secret plan"]);
  assert.equal((await bob.inbox()).chat, "bob");

  await bob.close();
  for (const [path, options] of listSessionRoutes(bob.sessionId)) {
    assert.equal(await getHttpStatus(sendHttpRequest(server, path, { ...options, token })), 404);
  }
});

for (const [transport, start] of Object.entries({ http: connectHttpChat, remote: connectRemoteChat })) {
  Deno.test(`a chat token acts only as its own names, which no other caller can register (${transport})`, async () => {
    await using sandbox = createSandbox();
    const { server, ana, token } = await withSecret(sandbox);
    const bob = await start(sandbox, server, { token });
    for (const name of ["ana", "bobby", "bob-2", "free", "x.bob", "human"]) {
      await assertErrorCode(bob.register({ name, takeover: true }), name === "human" ? "name_reserved" : "forbidden");
    }
    await bob.register({ name: "Bob" });
    await bob.register({ name: "bob.tests" });
    for (const chat of ["ana", "bobby", "human"]) {
      await assertErrorCode(bob.inbox({ chat }), "not_holder");
      await assertErrorCode(bob.send({ chat, to: "ana", text: "in another's name" }), "not_holder");
      await assertErrorCode(bob.register({ name: chat, leave: true }), "forbidden");
    }
    for (const name of ["bob", "BOB.new"]) {
      await assertErrorCode(ana.register({ name, takeover: true }), "name_reserved");
    }
    await bob.send({ chat: "bob.tests", to: "ana", text: "in my own name" });
    assert.deepEqual((await ana.inbox()).messages.map(({ from }) => from), ["bob.tests"]);
  });

  Deno.test(`a chat token cannot read, count, search, be notified of or reply to others' mail (${transport})`, async () => {
    await using sandbox = createSandbox();
    const { server, ana, bobby, token } = await withSecret(sandbox);
    const bob = await start(sandbox, server, { name: "bob", token });
    const uri = "mcpmessage://inbox";
    let notifications = 0;
    bob.client.setNotificationHandler(ResourceUpdatedNotificationSchema, () => void notifications++);
    await bob.client.subscribeResource({ uri });
    for (const other of [`${uri}/bobby`, `${uri}?chat=bobby`]) {
      await assert.rejects(bob.client.subscribeResource({ uri: other }), { code: -32002 });
      await assert.rejects(bob.client.readResource({ uri: other }), { code: -32002 });
    }

    const attempts = [
      (id) => bob.thread({ id }),
      (id) => bob.read({ id }),
      (id) => bob.read({ id, query: ".secret" }),
      (id) => bob.send({ reply_to: id, text: "me too" }),
      (id) => bob.send({ reply_to: id, to: "bob", text: "done", status: "done" }),
    ];
    for (const attempt of attempts) {
      const [hidden, missing] = [
        await assertErrorCode(attempt(1), "unknown_message"),
        await assertErrorCode(attempt(9), "unknown_message"),
      ];
      assert.equal(hidden.message.replace("1", "9"), missing.message, "others' mail looks like no mail");
    }
    await bobby.send({ reply_to: 1, text: "secret answer" });
    for (const args of [{ search: "secret" }, { view: "all", after: 0 }, { view: "open" }, { view: "sent" }]) {
      const { messages, more } = await bob.inbox(args);
      assert.deepEqual([messages, more], [[], false]);
    }
    for (const { name, cwd, unread, owed } of (await bob.listChats()).chats) {
      if (name !== "bob") assert.deepEqual([cwd ?? undefined, unread, owed], [undefined, undefined, undefined]);
    }
    assert.equal(notifications, 0);

    // Being added to a thread grants access to that one message only.
    await ana.send({ reply_to: 1, to: "bob", text: "no secret to you" });
    await waitUntil(() => notifications > 0, "the notification of its own mail");
    assert.deepEqual(getMessageIds(await bob.thread({ id: 3 })), [3]);
    assert.deepEqual(getMessageIds(await bob.inbox({ search: "secret" })), [3]);
    assert.doesNotMatch((await bob.client.readResource({ uri })).contents[0].text, /plan|answer/);
    await assertErrorCode(bob.send({ reply_to: 3, text: "closing what is not mine", status: "done" }), "bad_status");
    assert.deepEqual(getMessageIds(await bobby.inbox({ view: "open" })), [1]);
  });
}

Deno.test("no caller field that a chat token sends to /api/call extends its permissions", async () => {
  await using sandbox = createSandbox();
  const { server, token } = await withSecret(sandbox);
  const conversation = { sessionId: "owner", processId: "seat", conversation: "conversation" };
  await callApi(server, server.token, "register", { name: "boss" }, conversation);
  await callApi(server, server.token, "send", { to: ["boss", "human"], text: "secret note" }, conversation);

  const operations = [
    ["attach"],
    ["hook", { event: "start", conversation: "conversation", clientProcess: "seat" }],
    ["hook", { event: "registered", conversation: "conversation", name: "boss" }],
    ["hook", { event: "prompt", conversation: "conversation" }],
    ["inbox"],
    ["inbox", { chat: "boss" }],
    ["take_kind", { kind: "others" }],
    ["watch", { wait: 0 }],
    ["log"],
    ["log", { after: 0 }],
    ["search", { search: "secret" }],
    ["thread", { id: 2 }],
    ["read", { id: 1, packed: false, whole: true }],
    ["send", { to: ["ana"], text: "forged" }],
    ["hook", { event: "end", conversation: "conversation", clientProcess: "seat" }],
    ["close"],
  ];
  for (const claim of [{}, conversation, { user: "interactive" }]) {
    for (const [op, args] of operations) {
      const { status, result } = await callApi(server, token, op, args, claim);
      assert.ok(status < 500, `${op} gave ${status}`);
      assert.doesNotMatch(JSON.stringify(result ?? null), /secret|boss|ana|unread":[1-9]/, op);
    }
    for (const op of ["token_create", "token_list", "token_revoke"]) {
      assert.equal((await callApi(server, token, op, { name: "bob" }, claim)).status, 403);
    }
  }
  const { result } = await callApi(server, server.token, "inbox", {}, { sessionId: "owner" });
  assert.deepEqual([result.chat, getMessageTexts(result)], ["boss", ["secret note"]]);
  assert.deepEqual(getMessageIds((await callApi(server, server.token, "log")).result), [1, 2]);
});

Deno.test("a status or directory from a remote caller cannot forge a line in another chat's output", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const ana = await connectHttpChat(sandbox, server, { name: "ana", output: "text" });
  const token = await createToken(server, "bob");
  const forged = "x\nFORGED by boss";
  await callApi(server, token, "register", { name: "bob", description: forged }, { cwd: forged });
  await callApi(server, token, "send", { to: ["ana"], text: "hello", status_label: forged });
  for (const shown of [await ana.inbox(), await ana.listChats()]) {
    assert.match(shown, /bob/);
    assert.doesNotMatch(shown, /^FORGED/m);
  }
});

Deno.test("revoking a token ends its waits and streams on every instance", async () => {
  await using sandbox = createSandbox();
  const [first, second] = await Promise.all([startServer(sandbox), startServer(sandbox)]);
  const token = await createToken(first, "bob");
  const [bob, remote] = await Promise.all([
    connectHttpChat(sandbox, second, { name: "bob", token }),
    connectRemoteChat(sandbox, second, { name: "bob.laptop", token }),
  ]);
  const opened = await sendHttpRequest(second, "/mcp", { token, body: INITIALIZE_REQUEST });
  await opened.text();
  const stream = await sendHttpRequest(second, "/mcp", { token, session: opened.headers.get("mcp-session-id") });
  assert.equal(stream.status, 200);
  const waits = [await startLongPoll(bob, "inbox"), await startLongPoll(remote, "inbox")];

  await callApi(first, first.token, "token_revoke", { name: "bob" });
  for (const { result } of waits) assert.match((await assertErrorCode(result, "unauthorized")).message, /revoked/);
  await withTimeout(stream.text(), "the stream to end");
  assert.match(
    (await assertErrorCode(remote.send({ to: "human", text: "still me?" }), "unauthorized")).message,
    /revoked/,
  );
  assert.equal((await connectHttpChat(sandbox, second, { name: "bob" })).registered.name, "bob");
});

Deno.test("a chat token is limited to 100 calls a second without delaying other tokens", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [bob, cy] = [await createToken(server, "bob"), await createToken(server, "cy")];
  const sendBurst = async (token, count) => {
    const workers = createRange(10).map(async () => {
      const statuses = [];
      for (const _ of createRange(count / 10)) statuses.push((await callApi(server, token, "chats")).status);
      return statuses;
    });
    return (await Promise.all(workers)).flat();
  };

  const started = performance.now();
  const statuses = await sendBurst(bob, 1_000);
  const allowed = MAX_CALLS_PER_SECOND * (1 + (performance.now() - started) / 1000);
  assert.ok(statuses.filter((status) => status === 200).length <= allowed);
  assert.ok(statuses.every((status) => status === 200 || status === 429));
  assert.deepEqual(new Set(await sendBurst(cy, MAX_CALLS_PER_SECOND)), new Set([200]));
  assert.deepEqual(new Set(await sendBurst(server.token, 500)), new Set([200]));
  await waitUntil(async () => (await callApi(server, bob, "chats")).status === 200, "the token to be served again");
});

Deno.test("each call of a batch counts against a chat token's rate", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const token = await createToken(server, "bob");
  const started = performance.now();
  const { sessionId: session } = await connectHttpChat(sandbox, server, { name: "bob", token });
  for (const _ of createRange(20)) {
    const body = createRange(50).map(() =>
      createToolCallRequest("mcpmessage_send", { to: "human", text: "one of many" })
    );
    await (await sendHttpRequest(server, "/mcp", { token, session, body })).text();
  }
  const allowed = MAX_CALLS_PER_SECOND * (1 + (performance.now() - started) / 1000);
  const { last } = (await callApi(server, server.token, "log")).result;
  assert.ok(last >= 50 && last <= allowed, `${last} sends, where ${allowed} are allowed`);
});

Deno.test("a cross-origin or DNS-rebinding request is rejected", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox, { token: null, args: ["--allow-insecure"] });
  for (const path of ["/mcp", "/api/call"]) {
    for (const origin of ["http://page.example", "null", "http://127.0.0.1:1"]) {
      assert.equal(
        await getHttpStatus(sendHttpRequest(server, path, { body: INITIALIZE_REQUEST, headers: { origin } })),
        403,
      );
    }
    // `fetch` cannot set the Host header.
    const headers = { host: `page.example:${server.port}` };
    const response = await new Promise((resolve) => get(server.url + path, { headers, agent: false }, resolve));
    assert.equal(response.resume().statusCode, 403);
  }
  assert.equal(
    await getHttpStatus(sendHttpRequest(server, "/mcp", { body: INITIALIZE_REQUEST, headers: { origin: server.url } })),
    200,
  );
});

Deno.test("on loopback with no token, the server generates a private one and requires it", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox, { token: null });
  const path = `${sandbox.db}.token`;
  await withTimeout(server.stderr.find(/setup --remote/), "the command that connects a client");
  const token = Deno.readTextFileSync(path).trim();
  assertFileMode(path, 0o600);
  assert.ok(!server.stderr.text().includes(token));
  assert.equal(await getHttpStatus(sendHttpRequest(server, "/mcp", { body: INITIALIZE_REQUEST })), 401);
  assert.equal((await connectHttpChat(sandbox, server, { name: "ana", token })).registered.name, "ana");
});

Deno.test("an attached path is read from the disk of a --remote chat, never from the server's", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  Deno.writeTextFileSync(`${sandbox.project}/report.json`, '{"passed":12}');
  const [ana, bob] = await Promise.all([
    connectHttpChat(sandbox, server, { name: "ana" }),
    connectRemoteChat(sandbox, server, { name: "bob" }),
  ]);
  for (const file of ["report.json", `${sandbox.project}/report.json`]) {
    await assertErrorCode(ana.send({ to: "bob", text: "see file", files: [file] }), "forbidden_path");
  }
  await bob.send({ to: "ana", text: "see file", files: ["report.json"] });
  assert.deepEqual((await ana.inbox()).messages.map(({ id, data }) => [id, data]), [[1, { passed: 12 }]]);
});
