// The server on a database with 30 ms of latency, as on Deno Deploy. It needs a preload, so it runs the checkout.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "../../tests/support/chat.ts";
import { measureIdleReads } from "../../tests/support/idle_reads.ts";
import { createSandbox, MAIN_SCRIPT_PATH } from "../../tests/support/sandbox.ts";
import { SMALL_BODY } from "../bodies.ts";
import { checkAtLeast, checkAtMost, checkBelow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { connectMinimalChat } from "../minimal_client.ts";
import {
  computeMedian,
  measureDeliveryLatency,
  measureInterleaved,
  measureThroughput,
  repeatAction,
} from "../measure.ts";

const PRELOAD = join(import.meta.dirname, "../programs/hosted_kv.ts");
const CLIENTS = 64;
/** Long enough for what a call left running to end before the next is counted. */
const QUIET_MS = 100;

export async function run(report, bench) {
  await measureRoundTrips(report, bench);
  await measureTwoInstances(report, bench);
  for (const instances of [1, 2]) await reportIdleReads(report, instances);
}

/** Counted at a KV Connect server, over 45 minutes that pass 100 times as fast. */
async function reportIdleReads(report, instances) {
  await using sandbox = createSandbox();
  const { perMinute } = await measureIdleReads(sandbox, { minutes: 45, speed: 100, instances });
  const name = `Idle remote chat, ${instances === 1 ? "one instance" : `one on each of ${instances} instances`}`;
  report({ name, unit: "keys read a minute", ...checkBelow(2, perMinute) });
}

const createHostedSandbox = (bench) =>
  createBenchmarkSandbox(bench, [bench.deno, "run", "-A", "--preload", PRELOAD, MAIN_SCRIPT_PATH]);

function startInstance(sandbox, env) {
  return startServer(sandbox, {
    args: ["--host", "127.0.0.1"],
    // The simulated database replaces this one, which is never contacted.
    env: { DENO_DEPLOY: "true", DENO_KV_DEFAULT_PATH: "http://127.0.0.1", HOSTED_KV_DIRECTORY: sandbox.root, ...env },
  });
}

async function measureRoundTrips(report, bench) {
  await using sandbox = createHostedSandbox(bench);
  const trace = join(sandbox.root, "trace");
  const server = await startInstance(sandbox, { HOSTED_KV_TRACE: trace });
  const [sender, reader] = await repeatAction(2, (index) => connectMinimalChat(sandbox, server, `chat-${index}`));

  async function traceCall(call) {
    await sleep(QUIET_MS);
    const start = Date.now();
    await call();
    const end = Date.now();
    return { ms: end - start, trips: countSequentialTrips(trace, start, end) };
  }
  const samples = await repeatAction(bench.quick ? 3 : 9, async () => ({
    send: await traceCall(() => sender.send({ to: reader.name, text: SMALL_BODY })),
    read: await traceCall(async () => assert.ok((await reader.inbox({})).includes(SMALL_BODY))),
  }));

  for (const call of ["send", "read"]) {
    const [first, ...later] = samples.map((sample) => sample[call]);
    const unit = "round trips";
    report({ name: `A session's first ${call}`, unit, value: first.trips });
    report({
      name: `An uncontended ${call}, at worst`,
      unit,
      ...checkAtMost(3, Math.max(...later.map(({ trips }) => trips))),
    });
    report({ name: `An uncontended ${call}`, unit: "ms", value: computeMedian(later.map(({ ms }) => ms)) });
  }
}

/** The longest chain of round trips in a period of which each began after the one before had ended. */
function countSequentialTrips(trace, from, until) {
  const trips = Deno.readTextFileSync(trace).trim().split("\n").map((line) => line.split(" ").map(Number));
  let [count, free] = [0, from];
  // The trace is in the order of their ends, so taking each that fits gives the longest chain.
  for (const [start, end] of trips) if (start >= free && end <= until) [count, free] = [count + 1, end];
  return count;
}

async function measureTwoInstances(report, bench) {
  await using sandbox = createHostedSandbox(bench);
  const servers = await repeatAction(2, () => startInstance(sandbox));
  const connect = (_, index) => connectMinimalChat(sandbox, servers[index % 2], `chat-${index}`);
  const chats = await Promise.all(Array.from({ length: CLIENTS }, connect));

  const noticed = await repeatAction(bench.quick ? 1 : 5, async () => {
    const arrival = chats[1].inbox({ wait: 10 }).then((text) => assert.ok(text.includes(SMALL_BODY), text));
    await sleep(3 * QUIET_MS);
    return measureDeliveryLatency(() => chats[0].send({ to: chats[1].name, text: SMALL_BODY }), arrival);
  });
  report({ name: "Send on one instance to noticed on the other", unit: "ms", value: computeMedian(noticed) });

  const errors = [];
  let sent = [];
  const senders = chats.map((chat, index) => () =>
    chat.send({ to: chats[(index + 1) % CLIENTS].name, text: SMALL_BODY })
      .then(() => sent[index % 2]++, (error) => errors.push(error))
  );
  const [{ rate, p99, share }] = await measureInterleaved([senders], Math.min(3, bench.rounds), async () => {
    sent = [0, 0];
    const { count, rate, p99 } = await measureThroughput(senders, 5 * bench.loadMs);
    const stored = sent[0] + sent[1];
    return { rate: rate * stored / count, p99, share: Math.min(...sent) / stored * 100 };
  });

  const name = `${CLIENTS} clients on two instances`;
  report({ name, unit: "sends/s", ...checkAtLeast(300, rate) });
  report({ name: `${name}, p99`, unit: "ms", value: p99 });
  report({ name: `${name}, the slower instance's share`, unit: "%", value: share });
  report({ name: `${name}, errors`, unit: "sends", ...checkAtMost(0, errors.length) });
  if (errors.length > 0) console.error(`The first error: ${errors[0].message}`);
}
