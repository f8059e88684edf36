// --remote through a faulty proxy, and the server's liveness tracking of its client processes.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { BACKGROUND_POLL_SECONDS, RECONNECT_GRACE_MS } from "../../lib/limits.ts";
import { assertErrorCode, connectHttpChat, connectRemoteChat, startServer } from "../support/chat.ts";
import { sendHttpRequest } from "../support/http.ts";
import { startKvServer } from "../support/kv_server.ts";
import { countLoggedWaits, getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

/** An HTTP proxy. `plan(op, ...steps)` lets each step, given `forward`, answer one of the next calls of an operation. */
function startHttpProxy(sandbox, server) {
  const planned = new Map();
  const open = new Set();
  const proxy = { token: server.token, target: server, everything: undefined, seen: [] };
  const stop = new AbortController();
  const { addr } = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} },
    async (request) => {
      const [body, control] = [await request.text(), new AbortController()];
      const { op } = JSON.parse(body);
      open.add(control);
      request.signal.addEventListener("abort", () => (open.delete(control), control.abort()));
      async function forward() {
        const { headers } = request;
        const answer = await fetch(`${proxy.target.url}/api/call`, {
          method: "POST",
          headers,
          body,
          signal: control.signal,
        });
        proxy.seen.push(op);
        // A stream that breaks just ends, as it does behind a proxy that speaks HTTP/1.0 to its server.
        const { readable, writable } = new TransformStream();
        answer.body.pipeTo(writable, { preventAbort: true, signal: control.signal }).catch(() =>
          writable.close().catch(() => {})
        );
        return new Response(readable, answer);
      }
      const step = planned.get(op)?.shift() ?? proxy.everything ?? ((forward) => forward());
      return await Promise.resolve(step(forward, body)).catch(status(502));
    },
  );
  const cut = () => open.forEach((control) => control.abort());
  sandbox.defer(() => (cut(), stop.abort()));
  return Object.assign(proxy, {
    url: `http://127.0.0.1:${addr.port}`,
    cut,
    plan: (op, ...steps) => planned.set(op, steps),
  });
}

const status = (status, body = "<h1>Sorry</h1>") => () => new Response(body, { status });
const dropResponse = (meanwhile = () => {}) => async (forward) => {
  await (await forward()).text();
  await meanwhile();
  return status(502)();
};

async function startProxiedServer(sandbox, options) {
  const server = await startServer(sandbox, options);
  const proxy = startHttpProxy(sandbox, server);
  const [ana, bob] = await Promise.all([
    connectRemoteChat(sandbox, proxy, { name: "ana" }),
    connectHttpChat(sandbox, server, { name: "bob" }),
  ]);
  await waitUntil(() => proxy.seen.includes("keep_contact"), "the request that stays open");
  const command = (...args) =>
    sandbox.run([...args, "--remote", proxy.url], { env: { MCPMESSAGE_TOKEN: server.token } });
  return { server, proxy, ana, bob, command };
}

async function getChatStatus(viewer, name) {
  const { chats } = await viewer.listChats({ include_inactive: true });
  return chats.find((chat) => chat.name === name).status;
}

const waitForStatus = (viewer, name, expectedStatus, ms = 20_000) =>
  waitUntil(async () => await getChatStatus(viewer, name) === expectedStatus, `${name} to be ${expectedStatus}`, ms);

/** Fails if any poll during the server's grace period finds the chat inactive. */
async function assertStaysActive(viewer, name, ms) {
  for (const ends = performance.now() + ms + 500; performance.now() < ends; await sleep(100)) {
    assert.equal(await getChatStatus(viewer, name), "active");
  }
}

Deno.test("after a lost response, no proxy response duplicates a send or hides mail", async () => {
  await using sandbox = createSandbox();
  const { proxy, ana, bob } = await startProxiedServer(sandbox);
  const answers = [
    status(404),
    status(401),
    status(200),
    status(200, "{}"),
    status(404, '{"error":{"code":"DEPLOYMENT_NOT_FOUND","message":"Gone"}}'),
    () => Response.redirect(`${proxy.url}/login`),
  ];
  for (const [n, answer] of answers.entries()) {
    proxy.plan("send", dropResponse(), answer);
    await ana.send({ to: "bob", text: `once ${n}` });
    assert.deepEqual(getMessageTexts(await bob.inbox()), [`once ${n}`]);
    await bob.send({ to: "ana", text: `seen ${n}` });
    proxy.plan("inbox", answer, dropResponse(), answer);
    assert.deepEqual(getMessageTexts(await ana.inbox()), [`seen ${n}`]);
  }
});

Deno.test("an error on a retried call reports an unknown outcome with a recovery hint", async () => {
  await using sandbox = createSandbox();
  const { server, proxy, ana, bob, command } = await startProxiedServer(sandbox);

  await bob.send({ to: "ana", text: "not lost" });
  proxy.plan("inbox", dropResponse(), status(400, '{"error":{"code":"importing","message":"Wait."}}'));
  assert.equal((await assertErrorCode(ana.inbox())).code, "outcome_unknown");
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["not lost"]);

  proxy.plan("token_create", dropResponse());
  const created = await command("token", "create", "carl");
  assert.equal(created.code, 1);
  assert.match(created.stderr, /outcome is unknown.*revoke it and create it again/s);
  proxy.plan("token_revoke", dropResponse());
  assert.match((await command("token", "revoke", "carl")).stderr, /outcome is unknown.*"token list" shows whether/s);

  proxy.plan(
    "send",
    dropResponse(() => connectHttpChat(sandbox, server, { name: "ana", register: { takeover: true } })),
  );
  const { code, message } = await assertErrorCode(ana.send({ to: "bob", text: "stored" }));
  assert.equal(code, "outcome_unknown");
  assert.match(message, /taken over.*repeat the send with key/);
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["stored"]);
});

Deno.test("a command reports that a URL is not a server only if no request can have arrived", async () => {
  await using sandbox = createSandbox();
  const { proxy, ana, command } = await startProxiedServer(sandbox);
  proxy.plan("send", status(413));
  assert.equal((await assertErrorCode(ana.send({ to: "bob", text: "large" }))).code, "request_too_large");
  proxy.everything = status(404);
  assert.match((await command("token", "create", "carl")).stderr, /is not an mcpmessage server \(HTTP 404\)/);
  proxy.plan("token_create", dropResponse());
  assert.match((await command("token", "create", "carl")).stderr, /outcome is unknown.*HTTP 404.*revoke it/s);
});

Deno.test("a killed --remote chat or waiting command soon becomes inactive, and its name is released", async () => {
  await using sandbox = createSandbox();
  const { server, proxy, ana, bob } = await startProxiedServer(sandbox);
  const env = { MCPMESSAGE_TOKEN: server.token };
  const waiting = sandbox.spawn(["inbox", "--as", "script", "--wait", "50", "--remote", proxy.url], { env });
  await waitUntil(
    () => countLoggedWaits(sandbox, "began", BACKGROUND_POLL_SECONDS.keepAlive) === 2,
    "both to be in contact",
  );
  waiting.kill("SIGKILL");
  await ana.kill();
  await Promise.all([waitForStatus(bob, "ana", "inactive"), waitForStatus(bob, "script", "inactive")]);
  assert.equal((await connectHttpChat(sandbox, server, { name: "ana" })).registered.name, "ana");
});

Deno.test("a call that arrives after its process has died does not keep the chat active", async () => {
  await using sandbox = createSandbox();
  const { server, proxy, ana, bob } = await startProxiedServer(sandbox);
  const held = new Promise((resolve) => proxy.plan("chats", (_, body) => new Promise(() => resolve(body))));
  ana.listChats().catch(() => {});
  const body = JSON.parse(await held);
  await ana.kill();
  await sleep(RECONNECT_GRACE_MS.request / 6);
  await (await sendHttpRequest(server, "/api/call", { token: server.token, body })).json();
  await waitForStatus(bob, "ana", "inactive");
});

Deno.test("a --remote chat stays active when it moves to another instance, and returns after a long gap", async () => {
  await using sandbox = createSandbox();
  const { env } = await startKvServer(sandbox);
  const [{ proxy, ana, bob }, other] = await Promise.all([
    startProxiedServer(sandbox, { env }),
    startServer(sandbox, { env }),
  ]);
  proxy.target = other;
  proxy.cut();
  await assertStaysActive(bob, "ana", RECONNECT_GRACE_MS.request);

  proxy.everything = status(503);
  proxy.cut();
  await waitForStatus(bob, "ana", "inactive");
  await bob.send({ to: "ana", text: "while away" });
  proxy.everything = undefined;
  await waitForStatus(bob, "ana", "active");
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["while away"]);
});

Deno.test("a restarted server keeps its live --remote chats and detects those that died meanwhile", async () => {
  await using sandbox = createSandbox();
  const first = await startServer(sandbox);
  const [ana, dead] = await Promise.all(["ana", "dead"].map((name) => connectRemoteChat(sandbox, first, { name })));
  await first.kill();
  await dead.kill();
  const bob = await connectHttpChat(sandbox, await startServer(sandbox, { port: first.port }), { name: "bob" });
  await withTimeout(
    Promise.all([assertStaysActive(bob, "ana", RECONNECT_GRACE_MS.restart), waitForStatus(bob, "dead", "inactive")]),
    "the verdicts",
  );
  assert.equal((await ana.send({ to: "bob", text: "still here" })).id, 1);
});
