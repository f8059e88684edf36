// A simulated hosted database, for `deno run --preload`: Deno.openKv() opens a file with 30 ms of latency.
//
//   HOSTED_KV_DIRECTORY   holds the file; instances that are given the same directory share one database
//   HOSTED_KV_TRACE    if set, a file that gets the line "START END" for each round trip, in epoch milliseconds
import { setTimeout as sleep } from "node:timers/promises";

const ONE_WAY_MS = 15;

const directory = Deno.env.get("HOSTED_KV_DIRECTORY");
const trace = Deno.env.get("HOSTED_KV_TRACE");
const notificationPath = `${directory}/bell`;
const openFile = Deno.openKv;

Object.defineProperty(Deno, "openKv", { value: openHosted });

async function openHosted(path) {
  if (path !== undefined) throw new Error(`The product opened ${path} instead of the hosted database.`);
  notifyWatchers();
  return createHostedKv(await retryWhileLocked(() => openFile(`${directory}/hosted.kv`)));
}

function createHostedKv(kv) {
  return {
    get: (...args) => simulateRoundTrip(() => kv.get(...args)),
    getMany: (...args) => simulateRoundTrip(() => kv.getMany(...args)),
    set: (...args) => write(() => kv.set(...args)),
    delete: (...args) => write(() => kv.delete(...args)),
    list: (selector, options) => list(kv, selector, options),
    watch: (keys) => watch(kv, keys),
    atomic() {
      const operation = kv.atomic();
      const commit = operation.commit.bind(operation);
      return Object.assign(operation, { commit: () => write(commit) });
    },
    close: () => kv.close(),
    [Symbol.dispose]: () => kv.close(),
  };
}

async function simulateRoundTrip(call) {
  const start = Date.now();
  await sleep(ONE_WAY_MS);
  const result = await retryWhileLocked(call);
  await sleep(ONE_WAY_MS);
  if (trace) Deno.writeTextFileSync(trace, `${start} ${Date.now()}\n`, { append: true });
  return result;
}

function write(call) {
  return simulateRoundTrip(async () => {
    const result = await call();
    if (result?.ok !== false) notifyWatchers();
    return result;
  });
}

/** A hosted database queues concurrent writers, whereas a file rejects them. A failed check still fails. */
async function retryWhileLocked(call) {
  while (true) {
    try {
      return await call();
    } catch (error) {
      if (!error.message.includes("database is locked")) throw error;
      await sleep(1);
    }
  }
}

/** Each batch is a round trip. The default size of a batch is Deno's. */
function list(kv, selector, options = {}) {
  const { limit = Infinity, batchSize = Math.min(options.limit ?? 100, 500) } = options;
  const entries = kv.list(selector, options);
  const next = entries.next.bind(entries);
  let count = 0;
  return Object.assign(entries, {
    next: () => count < limit && count++ % batchSize === 0 ? simulateRoundTrip(next) : next(),
  });
}

/** A file's watch misses other processes, so every writer notifies. A pushed change takes half a round trip. */
function watch(kv, keys) {
  const fileEvents = Deno.watchFs(notificationPath);
  const eventIterator = fileEvents[Symbol.asyncIterator]();
  let seen;
  return new ReadableStream({
    async pull(controller) {
      do {
        const entries = await retryWhileLocked(() => kv.getMany(keys));
        const state = entries.map(({ versionstamp }) => versionstamp).join();
        if (state !== seen) {
          seen = state;
          await sleep(ONE_WAY_MS);
          return controller.enqueue(entries);
        }
      } while (!(await eventIterator.next()).done);
    },
    cancel: () => fileEvents.close(),
  });
}

function notifyWatchers() {
  Deno.writeTextFileSync(notificationPath, ".", { append: true });
}
