import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { FORMAT } from "../../lib/mail/storage/format.ts";
import { keys } from "../../lib/mail/storage/keys.ts";
import { openMailboxInStore } from "../../lib/mail/open_mailbox.ts";
import { createDirectConnection } from "../../lib/kv/connection.ts";
import { createStore, openStore } from "../../lib/kv/store.ts";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createRange, getMessageIds, getMessageTexts, readInboxHistory, startLongPoll } from "../support/mail.ts";
import { checkOutReleasedVersion, testWithReleasedVersion } from "../support/released_version.ts";
import { createSandbox } from "../support/sandbox.ts";

const listAllEntries = (kv) => Array.fromAsync(kv.list({ prefix: [] }));

async function readDatabaseEntries(path) {
  using kv = await Deno.openKv(path);
  return await listAllEntries(kv);
}

testWithReleasedVersion("after a migration, a running 0.1.0 gets a restart error and changes nothing", async () => {
  await using sandbox = createSandbox();
  const main = checkOutReleasedVersion(sandbox);
  const [ana, bob, nameless] = await Promise.all(
    ["ana", "bob", undefined].map((name) => connectStdioChat(sandbox, { name, main })),
  );
  await ana.send({ to: "bob", text: "before", request: true });
  const waiting = await startLongPoll(ana, "inbox");

  const cy = await connectStdioChat(sandbox, { name: "cy" });
  await cy.send({ to: "ana", text: "after" });
  const migrated = await readDatabaseEntries(sandbox.db);
  const calls = [
    () => waiting.result,
    () => ana.send({ to: "bob", text: "into the new format" }),
    () => ana.send({ to: "bob", text: "x".repeat(200_000) }),
    () => bob.inbox(),
    () => bob.inbox({ view: "all" }),
    () => bob.inbox({ search: "before" }),
    () => bob.thread({ id: 1 }),
    () => bob.read({ id: 1 }),
    () => nameless.listChats(),
    () => nameless.register({ name: "dee" }),
  ];
  for (const call of calls) assert.match(await call().then(JSON.stringify, String), /^Error: .*restart/i);
  const started = await sandbox.run(["prune", "--older-than", "0s", "--yes"], { main });
  assert.deepEqual([started.code, /upgrade/i.test(started.stderr)], [1, true], started.stderr);
  await Promise.all([ana.close(), bob.close()]);
  assert.deepEqual(await readDatabaseEntries(sandbox.db), migrated);

  const [anaAgain, bobAgain] = await Promise.all(["ana", "bob"].map((name) => connectStdioChat(sandbox, { name })));
  assert.deepEqual([getMessageTexts(await anaAgain.inbox()), getMessageTexts(await bobAgain.inbox())], [["after"], [
    "before",
  ]]);
});

testWithReleasedVersion(
  "writes that 0.1.0 acknowledges during a migration are kept, and those it rejects are not",
  async () => {
    await using sandbox = createSandbox();
    const main = checkOutReleasedVersion(sandbox);
    const [bob, ...senders] = await Promise.all(
      ["bob", "a", "b"].map((name) => connectStdioChat(sandbox, { name, main })),
    );
    await bob.close();
    const acknowledged = [];
    const sending = senders.map(async (chat) => {
      for (let n = 0;; n++) {
        const text = `${chat.name} ${n}`;
        const outcome = await chat.send({ to: "bob", text }).catch((error) => error);
        if (outcome instanceof Error) return outcome.message;
        acknowledged.push(text);
      }
    });
    const [reader] = await Promise.all(["bob", "c", "d"].map((name) => connectStdioChat(sandbox, { name })));
    for (const message of await Promise.all(sending)) assert.match(message, /^Nothing was stored.*restart/i);
    const all = await readInboxHistory(reader);
    assert.ok(acknowledged.length > 0);
    assert.deepEqual(getMessageTexts(all).toSorted(), acknowledged.toSorted());
    assert.deepEqual(getMessageIds(all), createRange(acknowledged.length));
  },
);

testWithReleasedVersion("on a hosted database too, 0.1.0 commits nothing after a migration", async () => {
  await using sandbox = createSandbox();
  const released = await import(pathToFileURL(join(dirname(checkOutReleasedVersion(sandbox)), "lib/kv/store.ts")).href);
  using kv = await Deno.openKv(":memory:");
  const shared = new Proxy(kv, { get: (kv, name) => name === "close" ? () => {} : kv[name].bind(kv) });
  const [old, store] = [released.storeOn(shared), createStore(createDirectConnection(shared))];
  sandbox.defer(() => [old, store].forEach(({ close }) => close()));
  // Twice, after which it trusts its cache and commits without a read.
  for (const _ of createRange(2)) await old.transact((tx) => tx.set(keys.format, 1));

  await openMailboxInStore(store);
  const migrated = await listAllEntries(kv);
  for (const _ of createRange(2)) {
    await assert.rejects(old.transact((tx) => tx.set(["m", tx.nextId()], {})), /restart/i);
  }
  assert.deepEqual(await listAllEntries(kv), migrated);
});

Deno.test("an incomplete format 1 import stays incomplete after migration", async () => {
  const store = await openStore(":memory:");
  await store.transact((tx) => [tx.set(keys.format, 1), tx.set(["mcpmessage", "importing"], "killed")]);
  await assert.rejects(openMailboxInStore(store), { code: "importing" });
  store.close();
});

const CHANGES = {
  "through a store": async (path) => {
    const store = await openStore(path);
    await store.transact((tx) => tx.set(keys.format, FORMAT + 1));
    store.close();
  },
  "by a bare write": async (path) => {
    using kv = await Deno.openKv(path);
    await kv.set(keys.format, new TextEncoder().encode(String(FORMAT + 1)));
  },
};

for (const [how, change] of Object.entries(CHANGES)) {
  Deno.test(`a process whose mailbox's format is changed ${how} gets a restart error`, async () => {
    await using sandbox = createSandbox();
    const ana = await connectStdioChat(sandbox, { name: "ana" });
    await ana.send({ to: "human", text: "before" });
    await change(sandbox.db);
    const changed = await readDatabaseEntries(sandbox.db);
    for (const call of [() => ana.send({ to: "human", text: "after" }), ana.inbox, ana.listChats]) {
      const { code, message } = await assertErrorCode(call());
      assert.deepEqual([code, /Restart/.test(message)], ["format_changed", true]);
    }
    assert.deepEqual(await readDatabaseEntries(sandbox.db), changed);
  });
}

Deno.test("a format that is too old is not reported as newer", async () => {
  const store = await openStore(":memory:");
  await store.transact((tx) => tx.set(keys.format, 0));
  await assert.rejects(openMailboxInStore(store), { code: "older_format" });
  store.close();
});
