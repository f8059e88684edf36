// Stores for tests: on a file, in memory, on a stand-in for a hosted database, on a KV Connect server, and on a
// real database if there is one.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createDirectConnection } from "../../lib/kv/connection.ts";
import { connectRemoteDatabase } from "../../lib/kv/backends/remote/remote_connection.ts";
import { createStore, openStore } from "../../lib/kv/store.ts";
import { startKvServer } from "../support/kv_server.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";

const KV_URL = Deno.env.get("MCPMESSAGE_TEST_KV_URL");
const SHARED = ["file", "hosted", "KV Connect", ...KV_URL ? ["real"] : []];

/** Declares a test once for each kind of database. `open()` gives it a new store on the same, empty database. */
export function testEachDatabase(testName, test, kinds = ["memory", ...SHARED], declare = Deno.test) {
  for (const kind of kinds) {
    declare(`${testName} (${kind})`, async () => {
      await using sandbox = createSandbox();
      const connect = await createStoreOpener(sandbox, kind);
      await test(async (options) => {
        const store = await connect(options);
        if (kind !== "KV Connect") sandbox.defer(() => store.close());
        return store;
      }, sandbox);
    });
  }
}

/** The same, for the kinds that several stores can share. */
export const testEachSharedDatabase = (testName, test) => testEachDatabase(testName, test, SHARED);
/** The same, for the stand-in alone. `open` takes the options of `connection`. */
export const testHostedDatabase = (testName, test) => testEachDatabase(testName, test, ["hosted"]);

async function createStoreOpener(sandbox, kind) {
  if (kind === "file") return () => openStore(join(sandbox.root, "store.kv"));
  if (kind === "memory") return () => openStore(":memory:");
  if (kind === "KV Connect") {
    const database = await startKvServer(sandbox);
    return () => openRemoteStore(sandbox, database);
  }
  const kv = await Deno.openKv(kind === "hosted" ? ":memory:" : KV_URL);
  // A real database is never assumed to be empty: a test keeps to a prefix of its own, and removes only that.
  const prefix = `mcpmessage-test-${crypto.randomUUID()}`;
  sandbox.defer(async () => {
    if (kind !== "hosted") { for await (const { key } of kv.list({ prefix: [prefix] })) await kv.delete(key); }
    kv.close();
  });
  return (options) => createStore(createDirectConnection(createSimulatedConnection(kv, prefix, options)));
}

/** A store on a test's KV Connect server. */
export async function openRemoteStore(sandbox, database, resendMs = undefined) {
  // Deno takes the token only from here. The test's server accepts any, so that of a real database can stay.
  if (!Deno.env.has("DENO_KV_ACCESS_TOKEN")) Deno.env.set("DENO_KV_ACCESS_TOKEN", database.env.DENO_KV_ACCESS_TOKEN);
  const store = createStore(await connectRemoteDatabase(database.url, resendMs));
  sandbox.defer(() => store.close());
  return store;
}

/**
 * One instance's connection to a remote database. `latency` is a round trip in milliseconds. `onRead(keys)` observes
 * each read, `commit(submit)` intercepts each commit, and `watch(stream)` may replace a watch.
 */
function createSimulatedConnection(kv, prefix, options = {}) {
  const { latency = 0, onRead = () => {}, commit = (submit) => submit(), watch = (stream) => stream } = options;
  const addPrefix = (key) => [prefix, ...key];
  const delayOneWay = () => latency > 0 ? sleep(latency / 2) : undefined;
  const closed = new AbortController();

  async function simulateRoundTrip(call) {
    await delayOneWay();
    const result = await call();
    await delayOneWay();
    return result;
  }

  async function getMany(keys) {
    onRead(keys);
    return await simulateRoundTrip(() => kv.getMany(keys.map(addPrefix)));
  }

  return {
    getMany,
    get: async (key) => (await getMany([key]))[0],
    set: (key, value) => simulateRoundTrip(() => kv.set(addPrefix(key), value)),
    async *list(selector, listOptions) {
      const bounds = Object.fromEntries(Object.entries(selector).map(([bound, key]) => [bound, addPrefix(key)]));
      const entries = await simulateRoundTrip(() => Array.fromAsync(kv.list(bounds, listOptions)));
      yield* entries.map((entry) => ({ ...entry, key: entry.key.slice(1) }));
    },
    atomic() {
      const operation = kv.atomic();
      const wrapper = {
        check: ({ key, versionstamp }) => (operation.check({ key: addPrefix(key), versionstamp }), wrapper),
        set: (key, value) => (operation.set(addPrefix(key), value), wrapper),
        delete: (key) => (operation.delete(addPrefix(key)), wrapper),
        commit: () => commit(() => simulateRoundTrip(() => operation.commit())),
      };
      return wrapper;
    },
    watch(keys) {
      const delayed = new TransformStream({
        transform: async (entries, out) => (await delayOneWay(), out.enqueue(entries)),
      });
      return watch(kv.watch(keys.map(addPrefix)).pipeThrough(delayed, { signal: closed.signal }));
    },
    close: () => closed.abort(),
  };
}

export const getValue = (store, key) => store.read((reader) => reader.get(key));
export const listEntries = (store, prefix, range) => store.read((reader) => reader.list(prefix, range));

/** Increments a counter and returns its previous value. */
export function incrementCounter(store, key = ["count"]) {
  return store.transact(async (tx) => {
    const before = await tx.get(key) ?? 0;
    tx.set(key, before + 1);
    return before;
  });
}

/** Resolves when a listener to the topic is called and then finds the key, so that spurious calls are ignored. */
export function waitForNotification(store, topic, key, ms = undefined) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const stop = store.listen(
    topic,
    () => getValue(store, key).then((value) => value !== undefined && resolve(value), reject),
  );
  return withTimeout(promise, `a signal on ${topic}`, ms).finally(stop);
}

/** Sets a key and publishes a topic in one transaction. */
export function publishChange(store, topic, key, value = true) {
  return store.transact((tx) => {
    tx.set(key, value);
    tx.publishTopic(topic);
  });
}
