import assert from "node:assert/strict";
import { join } from "node:path";
import { getChatName } from "../../../lib/mail/model/ids.ts";
import { openMailbox } from "../../../lib/mail/open_mailbox.ts";
import { listRequesters } from "../../../lib/mail/storage/requesters.ts";
import { FIRST_FORMAT, FORMAT } from "../../../lib/mail/storage/format.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { migrateStore, MIGRATIONS } from "../../../lib/mail/migrations/migrate.ts";
import { getValue, listEntries, testEachDatabase, testEachSharedDatabase } from "../../kv/stores.ts";
import { createRange } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";

const ENTRIES = 450;

/** Two migrations whose effect shows if a step is skipped, repeated or out of order. */
const STEPS = [
  {
    begin: async (tx) => tx.set(["begun"], (await tx.get(["begun"]) ?? 0) + 1),
    passes: [
      { over: ["n"], change: (tx, { id, value }) => tx.set(["n", id], value * 2) },
      { over: ["nothing"], change: () => assert.fail("there is no such entry") },
      { over: ["n"], change: async (tx, { value }) => tx.set(["sum"], (await tx.get(["sum"]) ?? 0) + value) },
    ],
  },
  { passes: [{ over: ["n"], change: (tx, { id, value }) => tx.set(["n", id], value + 1) }] },
];

function populateStore(store) {
  return store.transact((tx) => {
    tx.set(keys.format, 1);
    for (const n of createRange(ENTRIES)) tx.set(["n", n], n);
  });
}

async function assertMigrated(store) {
  assert.deepEqual(
    (await listEntries(store, ["n"])).map(({ value }) => value),
    createRange(ENTRIES).map((n) => 2 * n + 1),
  );
  const found = await Promise.all([keys.format, ["begun"], ["sum"]].map((key) => getValue(store, key)));
  assert.deepEqual(found, [3, 1, ENTRIES * (ENTRIES + 1)]);
}

Deno.test("a migration exists for each format", () => assert.equal(FIRST_FORMAT + MIGRATIONS.length, FORMAT));

testEachDatabase("migrations run in order and report progress", async (open) => {
  const store = await open();
  await populateStore(store);
  const progress = [];
  await migrateStore(store, (done) => progress.push(done), STEPS);
  await assertMigrated(store);
  assert.deepEqual([...new Set(progress)], [0, 200, 400, 450, 650, 850, 900]);
});

testEachSharedDatabase("concurrent migrations change each entry once", async (open) => {
  const stores = [];
  for (const _ of createRange(5)) stores.push(await open());
  await populateStore(stores[0]);
  await Promise.all(stores.map((store) => migrateStore(store, undefined, STEPS)));
  await assertMigrated(stores[0]);
});

testEachSharedDatabase("a migration interrupted at any point is resumed by the next process", async (open) => {
  await populateStore(await open());
  let deaths = 0;
  for (let finished = false; !finished;) {
    const store = await open();
    let left = 170;
    const transact = (work) => left-- > 0 ? store.transact(work) : Promise.reject(new Error("killed"));
    finished = await migrateStore({ ...store, transact }, undefined, STEPS).then(() => true, async (error) => {
      assert.equal(error.message, "killed");
      deaths++;
      await store.transact(() => {});
    });
  }
  assert.ok(deaths >= 7, `it ended only ${deaths} times`);
  await assertMigrated(await open());
});

testEachDatabase("entries that fill many commits are migrated", async (open) => {
  const store = await open();
  await populateStore(store);
  const change = (tx, { id }) => id <= 40 ? tx.set(["n", id], "x".repeat(60_000)) : undefined;
  await migrateStore(store, undefined, [{ passes: [{ over: ["n"], change }] }]);
  assert.equal((await listEntries(store, ["n"])).filter(({ value }) => value.length === 60_000).length, 40);
});

testEachDatabase("a migration started by a newer version is not modified", async (open) => {
  const store = await open();
  const state = { to: FORMAT + 1, pass: 0, done: 0 };
  await store.transact((tx) => tx.set(keys.format, state));
  await assert.rejects(migrateStore(store), { code: "newer_format" });
  assert.deepEqual(await getValue(store, keys.format), state);
});

Deno.test("the migration from format 2 indexes the chats that have open requests", async () => {
  await using sandbox = createSandbox();
  const path = join(sandbox.root, "mail.kv");
  Deno.writeFileSync(path, Deno.readFileSync(new URL("../../fixtures/format-2.kv", import.meta.url)));
  const { store } = await openMailbox(path);
  sandbox.defer(() => store.close());
  const requesters = await store.read(listRequesters);
  assert.ok(requesters.some(({ chatId }) => getChatName(chatId) === "lead"), JSON.stringify(requesters));
});
