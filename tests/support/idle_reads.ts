import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { connectHttpChat, connectRemoteChat, startServer } from "./chat.ts";
import { createToken } from "./http.ts";
import { startKvServer } from "./kv_server.ts";
import { withTimeout } from "./timeouts.ts";

/** Timers up to this duration are timeouts for real work, so they are not accelerated. */
const DEADLINE_MS = 8_000;

/** Options for a process whose clocks, intervals and long timers run `speed` times as fast. */
function createFastClockOptions(sandbox, speed) {
  const preload = join(sandbox.root, "fast_time.js");
  Deno.writeTextFileSync(
    preload,
    `const [{ setTimeout, setInterval }, date, elapsed] = [globalThis, Date.now, performance.now.bind(performance)];
    Date.now = () => date() + (date() - ${Date.now()}) * ${speed - 1};
    performance.now = () => elapsed() * ${speed};
    globalThis.setInterval = (run, ms) => setInterval(run, ms / ${speed});
    globalThis.setTimeout = (run, ms) => setTimeout(run, ms > ${DEADLINE_MS} ? ms / ${speed} : ms);`,
  );
  return { denoArgs: [`--preload=${pathToFileURL(preload)}`] };
}

/**
 * Counts the keys read from a hosted database per chat, with one idle chat on each instance. Each chat uses a chat
 * token and subscribes to its inbox. `notice()` sends each a message and resolves when all are notified.
 */
export async function measureIdleReads(sandbox, { minutes, speed, instances = 1 }) {
  const database = await startKvServer(sandbox);
  const options = { env: database.env, ...createFastClockOptions(sandbox, speed) };
  const [names, told] = [Array.from({ length: instances }, (_, n) => `chat-${n}`), []];
  for (const name of names) {
    const server = await startServer(sandbox, options);
    const { client } = await connectRemoteChat(sandbox, server, { name, token: await createToken(server, name) });
    told.push(new Promise((resolve) => client.setNotificationHandler(ResourceUpdatedNotificationSchema, resolve)));
    await client.subscribeResource((await client.listResources()).resources[0]);
  }
  await sleep(500);
  const before = database.counts.reads;
  await sleep(minutes * 60_000 / speed);
  return {
    perMinute: (database.counts.reads - before) / minutes / instances,
    async notice() {
      const bob = await connectHttpChat(sandbox, await startServer(sandbox, { env: database.env }), { name: "bob" });
      await bob.send({ to: names, text: "hello" });
      await withTimeout(Promise.all(told), "the notification");
    },
  };
}
