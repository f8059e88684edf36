// A KV Connect server on loopback, for Deno's real client: HTTP/2 in front of Deno's own SQLite backend.
//
//   const database = await startKvServer(sandbox);
//   const server = await startServer(sandbox, { env: database.env });
//   database.failOnce("atomic_write", FAULTS.loseAnswer);
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import "@deno/kv";
import { relayWithImmediateAck } from "./http2_relay.ts";

const ACCESS_TOKEN = "kv-token-for-tests";
// The package exports only its client, so the backend and the decoder are imported by path.
const inPackage = createRequire(fileURLToPath(import.meta.resolve("@deno/kv")));
const backend = inPackage("../script/_napi_index.cjs");
const { decodeBinary: decodeRead } = inPackage("../script/proto/messages/com/deno/kv/datapath/SnapshotRead.js");

/** Request faults. `apply()` executes the request, `answer(status, body)` responds, and `cut()` drops the connection. */
export const FAULT_HANDLERS = {
  neverAnswer: () => {},
  applyInSilence: ({ apply }) => apply(),
  loseAnswer: ({ apply, cut }) => apply().then(cut),
  timeOutApplied: ({ apply, answer }) => apply().then(() => answer(408)),
  timeOut: ({ answer }) => answer(408),
  unavailable: ({ answer }) => answer(503),
};

export async function startKvServer(sandbox) {
  const database = backend.open(join(sandbox.root, `hosted-${crypto.randomUUID()}.kv`), true, false);
  /** Each client's socket, by the local port of its forwarded connection. */
  const sockets = new Map();
  const watches = new Set();
  /** The `answer` function of each in-flight request. */
  const open = new Set();
  const planned = [];
  /** `reads` counts each requested key or range, and each opened watch. */
  const counts = { reads: 0, commits: 0 };
  let everyFault;
  let closed = false;

  async function watch(body, answer) {
    const id = await backend.startWatch(database, body, false);
    const state = { muted: false };
    watches.add(state);
    let frames;
    answer(200, new ReadableStream({ start: (controller) => frames = controller, cancel: () => frames = undefined }));
    const end = () => frames = frames?.close();
    open.add(end);
    while (!closed) {
      const frame = await backend.dequeueNextWatchMessage(database, id, false);
      if (!frame || !frames) break;
      const length = Buffer.alloc(4);
      length.writeUInt32LE(frame.length);
      if (!state.muted) frames.enqueue(Buffer.concat([length, frame]));
    }
    open.delete(end);
    watches.delete(state);
    if (!closed) backend.endWatch(database, id, false);
  }

  const methods = {
    "": () =>
      JSON.stringify({
        version: 3,
        databaseId: crypto.randomUUID(),
        endpoints: [{ url: `${url}/data`, consistency: "strong" }],
        token: ACCESS_TOKEN,
        expiresAt: new Date(Date.now() + 24 * 3_600_000),
      }),
    snapshot_read(body) {
      counts.reads += decodeRead(body).ranges.length;
      return backend.snapshotRead(database, body, false);
    },
    atomic_write(body) {
      counts.commits++;
      return backend.atomicWrite(database, body, false);
    },
  };

  async function handleRequest(request, port, answer) {
    const method = request.url.split("/").at(-1);
    const body = Buffer.from(await request.arrayBuffer());
    const apply = async () => await methods[method](body);
    if (closed) return answer(410);
    const index = planned.findIndex((plan) => plan.method === method);
    const fault = index >= 0 ? planned.splice(index, 1)[0].fault : everyFault?.(method);
    if (fault) return await fault({ apply, answer, cut: () => sockets.get(port)?.destroy() });
    if (method === "watch") return counts.reads++, await watch(body, answer);
    await apply().then((content) => answer(200, content), (error) => answer(400, error.message));
  }

  // node:http2 is not used: it intermittently aborts the test run when a session ends with in-flight calls.
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request, { remoteAddr }) => {
    return new Promise((resolve) => {
      function answer(status, content) {
        open.delete(answer);
        resolve(new Response(content, { status }));
      }
      open.add(answer);
      handleRequest(request, remoteAddr.port, answer).catch(() => answer(500));
    });
  });
  // Deno.serve cannot drop a connection, so clients connect through this TCP proxy.
  const front = createServer({ noDelay: true }, (socket) => {
    const inner = connect({ host: "127.0.0.1", port: server.addr.port, noDelay: true }, () => {
      const port = inner.localPort;
      sockets.set(port, socket.on("close", () => sockets.delete(port)));
      relayWithImmediateAck(socket, inner);
    });
    for (const [one, other] of [[socket, inner], [inner, socket]]) {
      one.unref().on("error", () => {}).on("close", () => other.destroy());
    }
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${front.address().port}`;
  sandbox.defer(() => {
    closed = true;
    // An in-process client retries a failed call indefinitely, so the port stays open and returns a permanent error.
    for (const answer of open) answer(410);
    for (const handle of [server, front]) handle.unref();
    backend.close(database, false);
  });

  return {
    url,
    counts,
    /** The variables that make the product use this database. */
    env: { MCPMESSAGE_DB: url, DENO_KV_ACCESS_TOKEN: ACCESS_TOKEN },
    /** The variables with which Deno Deploy assigns the database to an app. */
    assigned: { DENO_KV_DEFAULT_PATH: url, DENO_KV_ACCESS_TOKEN: ACCESS_TOKEN },
    /** Injects a fault into the next request of a method. Resolves when it has been applied. */
    failOnce: (method, fault) =>
      new Promise((resolve) => planned.push({ method, fault: async (request) => resolve(await fault(request)) })),
    /** Calls `choose(method)` to select the fault for each later request. Without an argument, disables faults. */
    failAll: (choose) => void (everyFault = choose),
    watchCount: () => watches.size,
    /** Open watches stay open but report no further changes. */
    muteWatches: () => watches.forEach((state) => state.muted = true),
    dropConnections: () => sockets.forEach((socket) => socket.destroy()),
  };
}
