import assert from "node:assert/strict";
import { RECHECK_INTERVAL_MS } from "../../../lib/kv/limits.ts";
import { WILDCARD_TOPIC } from "../../../lib/kv/types.ts";
import { createRange } from "../../support/mail.ts";
import { withTimeout } from "../../support/timeouts.ts";
import { publishChange, testEachDatabase, waitForNotification } from "../stores.ts";

/** Makes watches report a write only when its file is closed, as macOS and Windows do. Linux calls that "access". */
function reportWritesAtClose(sandbox) {
  const { watchFs } = Deno;
  Deno.watchFs = (...args) => {
    const watcher = watchFs(...args);
    return {
      close: () => watcher.close(),
      async *[Symbol.asyncIterator]() {
        for await (const event of watcher) if (event.kind === "access") yield { ...event, kind: "modify" };
      },
    };
  };
  sandbox.defer(() => Deno.watchFs = watchFs);
}

/** Disables periodic polling, so that only the file notifier reports a commit. */
function stopRechecks(sandbox) {
  const { setInterval } = globalThis;
  globalThis.setInterval = (run, ms) => setInterval(ms === RECHECK_INTERVAL_MS ? () => {} : run, ms);
  sandbox.defer(() => globalThis.setInterval = setInterval);
}

for (const topic of ["mine", WILDCARD_TOPIC]) {
  testEachDatabase(`each commit notifies "${topic}" where a write is visible only on close`, async (open, sandbox) => {
    if (Deno.build.os === "linux") reportWritesAtClose(sandbox);
    stopRechecks(sandbox);
    const [listener, writer] = [await open(), await open()];
    for (const n of createRange(10)) {
      const hearing = waitForNotification(listener, topic, ["n", n]);
      await publishChange(writer, "mine", ["n", n], n);
      assert.equal(await hearing, n);
    }
  }, ["file"]);
}

testEachDatabase(
  "a listener to many topics keeps one watcher, and misses no change while switching to it",
  async (open, sandbox) => {
    stopRechecks(sandbox);
    const [listener, writer] = [await open(), await open()];
    const { watchFs } = Deno;
    const watches = new Set();
    // Each ignores events, like a watcher that is closed with a notification still pending.
    Deno.watchFs = () => {
      const watch = {
        close: () => watches.delete(watch),
        [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }),
      };
      return watches.add(watch) && watch;
    };
    sandbox.defer(() => Deno.watchFs = watchFs);
    const { promise, resolve } = Promise.withResolvers();
    listener.listen("first", resolve);
    await publishChange(writer, "first", ["n"], 1);
    for (const n of createRange(20)) listener.listen(`topic ${n}`, () => {});
    await withTimeout(promise, "the first topic's listener");
    assert.equal(watches.size, 1);
  },
  ["file"],
);
