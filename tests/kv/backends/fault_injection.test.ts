// Deno's real KV Connect client against a server that misbehaves.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_RECENT_WRITERS } from "../../../lib/kv/limits.ts";
import { FAULT_HANDLERS, startKvServer } from "../../support/kv_server.ts";
import { createRange } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/timeouts.ts";
import {
  getValue,
  incrementCounter,
  listEntries,
  openRemoteStore,
  publishChange,
  waitForNotification,
} from "../stores.ts";

const RESEND_MS = 300;

/** Declares a test that gets a database, a store on it that resends soon, and a way to open more stores. */
function withDatabase(sentence, test) {
  Deno.test(sentence, async () => {
    await using sandbox = createSandbox();
    const database = await startKvServer(sandbox);
    const open = (resendMs) => openRemoteStore(sandbox, database, resendMs);
    await test(database, await open(RESEND_MS), open);
  });
}

const appendEntry = (store, text) => store.transact((tx) => (tx.set(["log", tx.allocateId()], text), tx.lastId));
const readLog = async (store) => (await listEntries(store, ["log"])).map(({ value }) => value);
const waitForSuccess = (call) => waitUntil(() => call().then(() => true, () => false), "the store to recover");

for (const [name, fault] of Object.entries(FAULT_HANDLERS)) {
  withDatabase(
    `a commit and a read that meet "${name}" once are answered, and stored once`,
    async (database, store) => {
      await appendEntry(store, "a");
      const struck = database.failOnce("atomic_write", fault);
      assert.deepEqual(await Promise.all([appendEntry(store, "b"), appendEntry(store, "c")]), [2, 3]);
      assert.equal(await appendEntry(store, "d"), 4);
      await struck;
      database.failOnce("snapshot_read", fault);
      assert.deepEqual(await readLog(store), ["a", "b", "c", "d"]);
    },
  );
}

withDatabase("a commit that lands late is not taken for the next one", async (database, store) => {
  await appendEntry(store, "first");
  const late = database.failOnce("atomic_write", ({ apply, answer }) => (answer(408), { apply }));
  database.failOnce("atomic_write", FAULT_HANDLERS.timeOut);
  await assert.rejects(appendEntry(store, "A"), { code: "outcome_unknown" });
  database.failOnce("atomic_write", async ({ apply, answer }) => {
    await (await late).apply();
    answer(200, await apply());
  });
  assert.equal(await appendEntry(store, "B"), 3);
  assert.deepEqual(await readLog(store), ["first", "A", "B"]);
});

withDatabase("a stored commit that the head has forgotten is not made again", async (database, _, open) => {
  const store = await open(60_000);
  database.failOnce("atomic_write", async ({ apply, answer }) => {
    await apply();
    for (const _ of createRange(MAX_RECENT_WRITERS)) await incrementCounter(await open());
    answer(408);
  });
  await assert.rejects(appendEntry(store, "once"), { code: "outcome_unknown" });
  assert.deepEqual(await readLog(store), ["once"]);
});

withDatabase("a stored commit whose fate cannot be read is not called lost", async (database, store) => {
  await appendEntry(store, "first");
  database.failOnce("atomic_write", FAULT_HANDLERS.timeOutApplied);
  database.failAll((method) => method === "snapshot_read" && FAULT_HANDLERS.timeOut);
  await assert.rejects(appendEntry(store, "second"), { code: "outcome_unknown" });
  await assert.rejects(appendEntry(store, "never"), { code: "store_failed", message: /^Nothing was stored/ });
  database.failAll();
  assert.deepEqual(await readLog(store), ["first", "second"]);
});

for (const fault of ["neverAnswer", "unavailable"]) {
  withDatabase(`while commits meet "${fault}" the store is unhealthy, then it recovers`, async (database, store) => {
    await appendEntry(store, "first");
    await store.checkHealth();
    database.failAll((method) => method === "atomic_write" && FAULT_HANDLERS[fault]);
    await assert.rejects(incrementCounter(store), {
      code: "outcome_unknown",
      message: /hosted database does not answer/,
    });
    assert.deepEqual(await readLog(store), ["first"]);
    await assert.rejects(store.checkHealth(), { message: /hosted database does not answer/ });
    database.failAll();
    await waitForSuccess(() => store.checkHealth());
    assert.equal(await appendEntry(store, "second"), 2);
  });
}

withDatabase(
  "calls to a database that is down are held back, and said to have stored nothing",
  async (database, store) => {
    await incrementCounter(store);
    // Deno would retry each request that gets through indefinitely if the response were a 503.
    let sent = 0;
    database.failAll((method) => method === "snapshot_read" && (() => sent++));
    await assert.rejects(getValue(store, ["a"]), { code: "busy" });
    const before = sent;
    await Promise.all(
      createRange(100).map(async (n) => {
        await sleep(n * 5);
        await assert.rejects(getValue(store, ["key", n]), { code: "busy" });
      }),
    );
    await assert.rejects(incrementCounter(store, ["other"]), { code: "busy", message: /^Nothing was stored/ });
    assert.ok(sent - before <= 10, `${sent - before} requests for 101 calls`);
    database.failAll();
    await waitForSuccess(() => incrementCounter(store));
  },
);

for (const fault of ["neverAnswer", "unavailable", "timeOut"]) {
  withDatabase(`a call is sent again although a new client meets "${fault}"`, async (database, store) => {
    await appendEntry(store, "first");
    database.failAll((method) => method === "" && FAULT_HANDLERS[fault]);
    database.failOnce("atomic_write", FAULT_HANDLERS.timeOut);
    assert.equal(await appendEntry(store, "second"), 2);
  });
}

withDatabase("listeners hear on after lost connections and a replaced client", async (database, store, open) => {
  const writer = await open();
  const faultCases = [
    () => {},
    () => database.dropConnections(),
    () => (database.muteWatches(),
      database.failOnce("snapshot_read", FAULT_HANDLERS.timeOut),
      getValue(store, ["any"])),
  ];
  for (const [n, faultCase] of faultCases.entries()) {
    await faultCase();
    const [value] = await Promise.all([
      waitForNotification(store, "topic", [n]),
      publishChange(writer, "topic", [n], n),
    ]);
    assert.equal(value, n);
  }
});

withDatabase("a watch that has gone silent is replaced", async (database, store, open) => {
  const writer = await open();
  store.listen("other", () => {}, { background: true });
  await Promise.all([waitForNotification(store, "topic", [1]), publishChange(writer, "topic", [1])]);
  await waitUntil(() => database.watchCount() === 1, "the watch");
  database.muteWatches();
  const hearing = waitForNotification(store, "topic", [2]);
  await publishChange(writer, "topic", [2]);
  await hearing;
  await waitUntil(() => database.watchCount() === 2, "another watch");
});
