import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { openMaintenanceConnection, removeFreePages } from "../../../lib/kv/backends/file/sqlite.ts";
import { COMPACTION_LIMITS } from "../../../lib/kv/limits.ts";
import { openStore } from "../../../lib/kv/store.ts";
import { createRange } from "../../support/mail.ts";
import { createSeededRandom } from "../../support/random.ts";
import { createSandbox } from "../../support/sandbox.ts";

const SECRET = "zq7secret";
const deleteNothing = () => Promise.resolve({});

async function openFileStore(sandbox) {
  const store = await openStore(getDatabasePath(sandbox));
  sandbox.defer(() => store.close());
  return store;
}

const getDatabasePath = (sandbox) => join(sandbox.root, "test.kv");

function containsSecret(sandbox) {
  const paths = ["", "-wal", ".run/trail"].map((suffix) => getDatabasePath(sandbox) + suffix);
  return paths.some((path) => existsSync(path) && readFileSync(path).includes(SECRET));
}

function queryDatabase(sandbox, sql) {
  using db = new DatabaseSync(getDatabasePath(sandbox));
  return Object.values(db.prepare(sql).get())[0];
}

/** Creates the file as Deno KV does, with `keptBytes` of records and one deleted secret. */
async function createReleasedFile(sandbox, keptBytes) {
  using kv = await Deno.openKv(getDatabasePath(sandbox));
  using db = new DatabaseSync(getDatabasePath(sandbox));
  db.exec(`PRAGMA synchronous = OFF; CREATE TABLE padding AS SELECT zeroblob(${keptBytes})`);
  await kv.set(["secret"], SECRET.repeat(5_000));
  await kv.delete(["secret"]);
}

Deno.test("compaction beside a writer erases deleted keys and values, and preserves all other records", async () => {
  await using sandbox = createSandbox();
  const [store, writer] = [await openFileStore(sandbox), await openFileStore(sandbox)];
  const random = createSeededRandom(1);
  const createValue = (word) => word.repeat(1 + random.below(random.pick([10, 200, 6_000])));
  const kept = new Map();
  function writeKeptRecord(id) {
    kept.set(id, createValue("kept text"));
    return writer.transact((tx) => tx.set(["record", id, "kept"], kept.get(id)));
  }
  const ids = createRange(1_200);
  await Promise.all(ids.flatMap((id) => {
    const value = createValue(SECRET);
    return [store.transact((tx) => tx.set(["record", id, SECRET], value)), writeKeptRecord(id)];
  }));

  let [isCompacting, concurrentWrites] = [true, undefined];
  const { file } = await store.deleteAndCompact(async () => {
    await Promise.all(ids.map((id) => store.transact((tx) => tx.delete(["record", id, SECRET]))));
    concurrentWrites = (async () => {
      let count = 0;
      for (; isCompacting; count++) await writeKeptRecord(random.pick(ids));
      return count;
    })();
    return {};
  });
  isCompacting = false;

  assert.ok(await concurrentWrites >= 3, "the writer commits between steps");
  assert.equal(file.obstacle, undefined);
  assert.ok(file.bytes_after < file.bytes_before * 0.7, JSON.stringify(file));
  assert.equal(queryDatabase(sandbox, "PRAGMA integrity_check"), "ok");
  const stored = await store.read((reader) => Promise.all(ids.map((id) => reader.get(["record", id, "kept"]))));
  assert.ok(ids.every((id, index) => stored[index] === kept.get(id)));
  assert.ok(!containsSecret(sandbox));
});

Deno.test("a compaction step removes pagesPerStep free pages", async () => {
  await using sandbox = createSandbox();
  const [store, ids] = [await openFileStore(sandbox), createRange(100)];
  await Promise.all(ids.map((id) => store.transact((tx) => tx.set(["record", id], "x".repeat(60_000)))));
  await Promise.all(ids.map((id) => store.transact((tx) => tx.delete(["record", id]))));
  const freePageCount = queryDatabase(sandbox, "PRAGMA freelist_count");
  using db = openMaintenanceConnection(getDatabasePath(sandbox));
  removeFreePages(db, COMPACTION_LIMITS.pagesPerStep);
  assert.equal(freePageCount - queryDatabase(sandbox, "PRAGMA freelist_count"), COMPACTION_LIMITS.pagesPerStep);
});

Deno.test("compaction converts a small file of an earlier version while another store has it open", async () => {
  await using sandbox = createSandbox();
  await createReleasedFile(sandbox, 1);
  const [store, other] = [await openFileStore(sandbox), await openFileStore(sandbox)];
  assert.equal((await store.deleteAndCompact(deleteNothing)).file.obstacle, undefined);
  await other.transact((tx) => tx.set(["after"], "x".repeat(60_000)));
  assert.equal(queryDatabase(sandbox, "PRAGMA auto_vacuum"), 2);
  assert.equal(queryDatabase(sandbox, "PRAGMA integrity_check"), "ok");
  assert.ok(!containsSecret(sandbox));
});

Deno.test("compaction converts a large file of an earlier version only if no other caller has to wait", async () => {
  await using sandbox = createSandbox();
  await createReleasedFile(sandbox, COMPACTION_LIMITS.sharedRewriteBytes);
  const [store, other] = [await openFileStore(sandbox), await openStore(getDatabasePath(sandbox))];
  const findSkipReason = async (options) => (await store.deleteAndCompact(deleteNothing, options)).file.obstacle;
  assert.match(await findSkipReason({ isOnlyCaller: true }), /End every chat and server/);
  other.close();
  assert.match(await findSkipReason(), /End every chat and server/);
  assert.equal(await findSkipReason({ isOnlyCaller: true }), undefined);
  assert.ok(!containsSecret(sandbox));
});
