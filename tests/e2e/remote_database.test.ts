// Servers on a KV Connect database.
import assert from "node:assert/strict";
import { assertErrorCode, connectHttpChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { measureIdleReads } from "../support/idle_reads.ts";
import { FAULT_HANDLERS, startKvServer } from "../support/kv_server.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const ON_DEPLOY = { DENO_DEPLOY: "true", MCPMESSAGE_TOKEN: OWNER_TOKEN, PORT: "0" };

async function fetchHealth({ url }) {
  const response = await fetch(`${url}/health`);
  return [response.status, (await response.json()).ok];
}

Deno.test("a server survives a commit that gets no response, and its health reflects the database's", async () => {
  await using sandbox = createSandbox();
  const database = await startKvServer(sandbox);
  const server = await startServer(sandbox, { env: database.env });
  const [ana, bob] = await Promise.all(["ana", "bob"].map((name) => connectHttpChat(sandbox, server, { name })));
  database.failOnce("atomic_write", FAULT_HANDLERS.neverAnswer);
  await Promise.all(["one", "two"].map((text) => ana.send({ to: "bob", text })));
  assert.deepEqual(getMessageTexts(await bob.inbox()).sort(), ["one", "two"]);
  assert.deepEqual(await fetchHealth(server), [200, true]);

  database.failAll((method) => method === "atomic_write" && FAULT_HANDLERS.timeOut);
  const { code, message } = await assertErrorCode(ana.send({ to: "bob", text: "refused" }));
  assert.equal(code, "outcome_unknown");
  assert.match(message, /hosted database failed.*408/);
  assert.doesNotMatch(message, /Ctrl-Z|127\.0\.0\.1/);
  assert.deepEqual(await fetchHealth(server), [503, false]);
  database.failAll();
  assert.deepEqual(await fetchHealth(server), [200, true]);
});

Deno.test("a database that cannot be opened is rejected with the cause", async () => {
  await using sandbox = createSandbox();
  const database = await startKvServer(sandbox);
  database.failAll(() => ({ answer }) => answer(401));
  for (const [env, cause] of [[database.env, /401/], [{ MCPMESSAGE_DB: database.url }, /Missing DENO_KV_ACCESS/]]) {
    const { error } = JSON.parse((await sandbox.run(["chats", "--json"], { env })).stdout);
    assert.equal(error.code, "store_failed");
    assert.match(error.message, /^Cannot open the hosted database.*Check its URL/s);
    assert.match(error.message, cause);
  }
});

Deno.test("on Deploy the server starts only with a database that is assigned", async () => {
  await using sandbox = createSandbox();
  const fallbacks = [
    {},
    { DENO_KV_DB_MODE: "memory" },
    { DENO_KV_DEFAULT_PATH: ":memory:" },
    { DENO_KV_REQUIRES_DISTRIBUTED_DATABASE: "warn" },
  ];
  await Promise.all(fallbacks.map(async (fallback) => {
    const { code, stderr } = await sandbox.run(["--host", "127.0.0.1"], { env: { ...ON_DEPLOY, ...fallback } });
    assert.equal(code, 1);
    assert.match(stderr, /has no database.*under Databases.*assign it to the app/s);
  }));

  const database = await startKvServer(sandbox);
  const env = { ...ON_DEPLOY, ...database.assigned };
  await connectHttpChat(sandbox, await startServer(sandbox, { args: ["--host", "127.0.0.1"], env }), { name: "ana" });
  assert.ok(database.counts.commits > 0);
});

Deno.test("an idle --remote chat costs under 2 reads a minute and is still notified of mail", async () => {
  await using sandbox = createSandbox();
  const { perMinute, notice } = await measureIdleReads(sandbox, { minutes: 25, speed: 100 });
  assert.ok(perMinute < 2, `${perMinute} reads a minute`);
  await notice();
});
