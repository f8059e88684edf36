import assert from "node:assert/strict";
import { join } from "node:path";
import { createDirectConnection } from "../../lib/kv/connection.ts";
import { openSharedFile } from "../../lib/kv/backends/file/open_shared_file.ts";
import { createStore } from "../../lib/kv/store.ts";
import { getErrorTrace } from "../../lib/util/app_error.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";
import { getValue, incrementCounter, testEachDatabase } from "./stores.ts";

testEachDatabase("a bug in a transaction is an internal error with its cause, and is not run again", async (open) => {
  const store = await open();
  let runs = 0;
  const error = await store.transact(function faulty(tx) {
    runs++;
    tx.set(["half"], "done");
    null.property;
  }).catch((error) => error);
  assert.deepEqual([error.code, runs, await getValue(store, ["half"])], ["internal", 1, undefined]);
  assert.equal(getErrorTrace(error).error, "TypeError");
  assert.match(getErrorTrace(error).at[0], /faulty .*failures\.test\.ts/);
  assert.equal(await incrementCounter(store), 0);
});

async function openFile(sandbox) {
  const file = await openSharedFile(join(sandbox.root, "store.kv"));
  const store = createStore(createDirectConnection(file.kv), file);
  sandbox.defer(() => store.close());
  return { file, store };
}

Deno.test("a failed read in a transaction is reported as a store failure", async () => {
  await using sandbox = createSandbox();
  const { file, store } = await openFile(sandbox);
  await incrementCounter(store);
  file.kv.getMany = () => Promise.reject(new TypeError("disk I/O error"));
  await assert.rejects(incrementCounter(store, ["other"]), {
    code: "store_failed",
    message: /^Nothing was stored.*I\/O/,
  });
});

testOnPosix("the outcome is unknown if the file is moved during the commit", async () => {
  await using sandbox = createSandbox();
  const { file: { paths: { path } }, store } = await openFile(sandbox);
  const moving = store.transact((tx) => {
    tx.set(["count"], 1);
    Deno.renameSync(path, `${path}.moved`);
  });
  await assert.rejects(moving, { code: "outcome_unknown" });
  Deno.renameSync(`${path}.moved`, path);
  assert.equal(await incrementCounter(store), 1);
});

testOnPosix("a writer whose lock file was deleted waits for the replacement lock", async () => {
  await using sandbox = createSandbox();
  const first = await openFile(sandbox);
  Deno.removeSync(first.file.paths.runtimeDirectory, { recursive: true });
  const second = await openFile(sandbox);
  const order = [];
  let waiting;
  await second.file.runLocked(async () => {
    waiting = first.file.runLocked(() => order.push("first"));
    await getValue(second.store, ["count"]);
    order.push("second");
  });
  await waiting;
  assert.deepEqual(order, ["second", "first"]);
});
