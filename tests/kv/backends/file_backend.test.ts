import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { openStore } from "../../../lib/kv/store.ts";
import { testOnPosix } from "../../support/platform.ts";
import { getValue, incrementCounter, testEachDatabase } from "../stores.ts";

const onFile = (sentence, test) => testEachDatabase(sentence, test, ["file"]);
const onPosixFile = (sentence, test) => testEachDatabase(sentence, test, ["file"], testOnPosix);

onFile("what was committed is there when the file is opened again", async (open, sandbox) => {
  const first = await openStore(join(sandbox.root, "store.kv"));
  assert.equal(await first.isEmpty(), true);
  await first.transact((tx) => tx.set(["id"], tx.allocateId()));
  first.close();
  const second = await open();
  assert.deepEqual([await second.isEmpty(), await getValue(second, ["id"]), await second.getLastId()], [false, 1, 1]);
});

onPosixFile("the file and everything beside it are private", async (open, sandbox) => {
  await incrementCounter(await open());
  const getFileMode = (suffix) => (Deno.statSync(join(sandbox.root, `store.kv${suffix}`)).mode & 0o777).toString(8);
  assert.deepEqual(["", "-wal", "-shm", ".run", ".run/lock"].map(getFileMode), ["600", "600", "600", "700", "600"]);
});

onPosixFile("a file that has been deleted acknowledges nothing", async (open, sandbox) => {
  const store = await open();
  await incrementCounter(store);
  Deno.removeSync(join(sandbox.root, "store.kv"));
  await assert.rejects(incrementCounter(store), { code: "mailbox_gone" });
  await assert.rejects(getValue(store, ["count"]), { code: "mailbox_gone" });
});

onFile("a text file and another program's database are refused and left untouched", async (_open, sandbox) => {
  const [text, database] = [join(sandbox.root, "notes.txt"), join(sandbox.root, "other.db")];
  Deno.writeTextFileSync(text, "notes");
  const other = new DatabaseSync(database);
  other.exec("create table messages (text)");
  other.close();
  for (const path of [text, database]) {
    const before = Deno.readFileSync(path);
    await assert.rejects(openStore(path), { code: "not_a_mailbox" });
    assert.deepEqual(Deno.readFileSync(path), before);
  }
});

onFile("presence shows an id as alive to other stores until it is withdrawn", async (open, sandbox) => {
  const [{ liveness: own }, { liveness: other }] = [await open(), await open()];
  own.registerProcess("alive");
  // Simulates a killed process: its lock file exists but is not locked.
  Deno.writeTextFileSync(join(sandbox.root, "store.kv.run", "holders", "killed"), "");
  assert.deepEqual(["alive", "killed", "unknown"].map(other.isAlive), [true, false, false]);
  assert.deepEqual(other.listDeadProcesses(), ["killed"]);
  own.unregisterProcess("alive");
  assert.equal(other.isAlive("alive"), false);
});
