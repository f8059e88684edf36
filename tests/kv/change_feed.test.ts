import assert from "node:assert/strict";
import { join } from "node:path";
import { MAX_RECENT_TOPICS } from "../../lib/kv/limits.ts";
import { WILDCARD_TOPIC } from "../../lib/kv/types.ts";
import { AppError } from "../../lib/util/app_error.ts";
import { createRange } from "../support/mail.ts";
import { testOnPosix } from "../support/platform.ts";
import {
  incrementCounter,
  publishChange,
  testEachDatabase,
  testEachSharedDatabase,
  testHostedDatabase,
  waitForNotification,
} from "./stores.ts";

/** Runs the steps without periodic polling, so that only a file notification or a watch can call a listener. */
async function runWithoutPolling(steps) {
  const { setInterval } = globalThis;
  globalThis.setInterval = (callback) => setInterval(callback, 2 ** 30);
  try {
    await steps();
  } finally {
    globalThis.setInterval = setInterval;
  }
}

testEachDatabase("a listener receives its own topic only, and none from a failed transaction", async (open) => {
  const store = await open();
  await incrementCounter(store);
  const calls = [];
  const stops = ["expected", "failed", "removed"].map((topic) => store.listen(topic, () => calls.push(topic)));
  stops[2]();
  await assert.rejects(
    store.transact((tx) => {
      tx.publishTopic("failed");
      throw new AppError("no", "It changed its mind.");
    }),
    { code: "no" },
  );
  await publishChange(store, "removed", ["one"]);
  await Promise.all([waitForNotification(store, "expected", ["two"]), publishChange(store, "expected", ["two"])]);
  // On a file it is notified of its own commit both directly and by the file notifier.
  assert.deepEqual([...new Set(calls)], ["expected"]);
});

testEachSharedDatabase("each published topic reaches another store", (open) =>
  runWithoutPolling(async () => {
    const [listener, writer] = [await open(), await open()];
    // More topics than the number of channels that a process watches.
    for (const n of createRange(30)) {
      const hearing = [`topic ${n}`, WILDCARD_TOPIC].slice(0, n > 25 ? 2 : 1).map((topic) =>
        waitForNotification(listener, topic, ["n", n])
      );
      await publishChange(writer, `topic ${n}`, ["n", n], n);
      for (const value of await Promise.all(hearing)) assert.equal(value, n);
    }
  }));

testEachSharedDatabase(
  "a topic is delivered from a commit with more topics than the head record holds",
  async (open) => {
    const [listener, writer] = [await open(), await open()];
    const hearing = waitForNotification(listener, "topic 1", ["done"]);
    await writer.transact((tx) => {
      tx.set(["done"], true);
      for (const n of createRange(2 * MAX_RECENT_TOPICS)) tx.publishTopic(`topic ${n}`);
    });
    assert.equal(await hearing, true);
  },
);

testHostedDatabase(
  "a failed watch is reopened, and missed changes are delivered",
  (open) =>
    runWithoutPolling(async () => {
      const cut = new AbortController();
      let watches = 0;
      const watch = (stream) =>
        ++watches > 1 ? stream : stream.pipeThrough(new TransformStream(), { signal: cut.signal });
      const [listener, writer] = [await open({ watch }), await open()];
      await Promise.all([
        waitForNotification(listener, "topic", ["before"]),
        publishChange(writer, "topic", ["before"]),
      ]);
      cut.abort(new Error("connection reset"));
      await Promise.all([
        waitForNotification(listener, "topic", ["during"]),
        publishChange(writer, "topic", ["during"]),
      ]);
      await Promise.all([waitForNotification(listener, "topic", ["after"]), publishChange(writer, "topic", ["after"])]);
      assert.equal(watches, 2);
    }),
);

testHostedDatabase("the periodic poll delivers changes that a silent watch misses", async (open) => {
  const watch = (stream) => stream.pipeThrough(new TransformStream({ transform() {} }));
  const [listener, writer] = [await open({ watch }), await open()];
  const [value] = await Promise.all([
    waitForNotification(listener, "topic", ["key"]),
    publishChange(writer, "topic", ["key"], 7),
  ]);
  assert.equal(value, 7);
});

testEachDatabase("topics are still delivered after the notification files are deleted", async (open, sandbox) => {
  const [listener, writer] = [await open(), await open()];
  await Promise.all([waitForNotification(listener, "topic", ["before"]), publishChange(writer, "topic", ["before"])]);
  const hearing = waitForNotification(listener, "topic", ["after"]);
  Deno.removeSync(join(sandbox.root, "store.kv.run", "bells"), { recursive: true });
  await publishChange(writer, "topic", ["after"], 7);
  assert.equal(await hearing, 7);
}, ["file"]);

testEachDatabase(
  "a writer whose lock file was deleted notifies a listener immediately",
  (open, sandbox) =>
    runWithoutPolling(async () => {
      const writer = await open();
      Deno.removeSync(join(sandbox.root, "store.kv.run"), { recursive: true });
      const listener = await open();
      for (const n of createRange(20)) {
        const [value] = await Promise.all([
          waitForNotification(listener, "topic", [n]),
          publishChange(writer, "topic", [n], n),
        ]);
        assert.equal(value, n);
      }
    }),
  ["file"],
  testOnPosix,
);
