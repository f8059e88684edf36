// One HTTP server under load. The clients run on the same cores, so their CPU time is given beside the server's.
import assert from "node:assert/strict";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connectHttpChat, startServer } from "../../tests/support/chat.ts";
import { SMALL_BODY } from "../bodies.ts";
import { listPeerTargets, openTargets, SAME_KEYS_FLAG } from "../targets.ts";
import { checkAtLeast, checkAtMost, formatNumber, reportRow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { connectMinimalChat } from "../minimal_client.ts";
import {
  computeMedian,
  computePercentile,
  measureDeliveryLatency,
  measureInterleaved,
  measureThroughput,
  repeatAction,
} from "../measure.ts";
import { measureMemory, startCpuMeter } from "../proc.ts";

const CLIENTS = 64;
/** A peer's best rate is the highest with any of these numbers of processes. */
const PEER_PROCESSES = [2, 8, 16];

const CLIENT_KINDS = {
  "lean client": connectMinimalChat,
  "SDK client": (sandbox, server, name) => connectHttpChat(sandbox, server, { name, output: "text" }),
};

export async function run(report, bench) {
  await reportThroughput(report, bench);
  await measureLongPolls(report, bench);
}

async function reportThroughput(report, bench) {
  await using stack = new AsyncDisposableStack();
  const ours = await createHttpLoads(stack.use(createBenchmarkSandbox(bench)), "mcpmessage");
  const bare = await createHttpLoads(stack.use(createBenchmarkSandbox(bench, bench.floors.http)), "floor");
  const sameKeys = await createHttpLoads(
    stack.use(createBenchmarkSandbox(bench, [...bench.floors.http, SAME_KEYS_FLAG])),
    "floor with our keys",
  );
  const theirs = (await Promise.all((await openTargets(stack, listPeerTargets(bench))).map(createPeerLoads))).flat();

  const loads = [...ours, ...bare, ...sameKeys, ...theirs];
  const results = await measureInterleaved(loads, bench.rounds, async ({ senders, pid }, warmingUp) => {
    if (!pid) return measureThroughput(senders, bench.loadMs * (warmingUp ? 1 : 0.5));
    const [serverMs, before] = [startCpuMeter([pid]), process.cpuUsage()];
    const { count, rate, p99 } = await measureThroughput(senders, bench.loadMs * (warmingUp ? 3 : 1.5));
    const { user, system } = process.cpuUsage(before);
    return { rate, p99, server: serverMs() * 1000 / count, client: (user + system) / count };
  });

  for (
    const [field, name, unit] of [
      ["rate", `Sends by ${CLIENTS} clients`, "sends/s"],
      ["p99", "Their p99", "ms"],
      ["server", "Server CPU a send", "µs"],
      ["client", "Client CPU a send", "µs"],
    ]
  ) reportRow(report, { name, unit }, [...ours, ...bare, ...sameKeys], results, field);

  const rate = (load) => results[loads.indexOf(load)].rate;
  const bestOfPeers = [...Map.groupBy(theirs, ({ name }) => name)]
    .map(([column, group]) => ({ column, value: Math.max(...group.map(rate)) }));
  const best = Math.max(...bestOfPeers.map(({ value }) => value));
  for (const [index, load] of ours.entries()) {
    const name = `Durable sends by ${CLIENTS} clients, ${load.kind}`;
    const toFloor = rate(load) / rate(bare[index]);
    const ratio = load.kind === "SDK client" ? checkAtLeast(0.75, toFloor) : { value: toFloor };
    report({ name: `${name}, to the floor's`, unit: "x", ...ratio });
    if (theirs.length === 0) continue;
    report({ name: `${name}, to the best peer's`, unit: "x", value: rate(load) / best });
  }
  for (const load of theirs.length > 0 ? bare : []) {
    report({ name: `The same for the floor, ${load.kind}`, unit: "x", value: rate(load) / best });
  }
  const bars = [...ours.map((load) => ({ column: load.name, value: rate(load) })), ...bestOfPeers];
  for (const bar of bars) report({ name: "Best concurrent rate", unit: "sends/s", ...bar });
}

async function createHttpLoads(sandbox, serverName) {
  const server = await startServer(sandbox);
  const { name: to } = await connectMinimalChat(sandbox, server, "sink");
  return Promise.all(
    Object.entries(CLIENT_KINDS).map(async ([kind, connect]) => {
      const chats = await repeatAction(CLIENTS, (index) => connect(sandbox, server, `${kind} ${index}`));
      const senders = chats.map((chat) => () => chat.send({ to, text: SMALL_BODY }));
      return { name: `${serverName}, ${kind}`, kind, senders, pid: server.child.pid };
    }),
  );
}

async function createPeerLoads(site) {
  const to = await site.sink();
  const chats = await repeatAction(Math.max(...PEER_PROCESSES), (index) => site.chat(`chat-${index}`));
  const senders = chats.map((chat) => () => chat.send(to, SMALL_BODY));
  return PEER_PROCESSES.map((count) => ({ name: site.name, senders: senders.slice(0, count) }));
}

async function measureLongPolls(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const server = await startServer(sandbox);
  const sender = await connectMinimalChat(sandbox, server, "sender");
  const count = bench.quick ? 100 : 1000;
  const chats = await repeatAction(count, (index) => connectMinimalChat(sandbox, server, `chat-${index}`));

  function wait(chat) {
    chat.arrival = chat.inbox({ wait: 50 }).then((text) => assert.ok(text.includes(SMALL_BODY), text));
    // The waits that are never answered end with the server.
    chat.arrival.catch(() => {});
  }
  for (const chat of chats) {
    await chat.listen();
    wait(chat);
  }
  await sleep(1000);

  let turn = 0;
  const [{ p50, p99 }] = await measureInterleaved([server], bench.rounds, async () => {
    const samples = await repeatAction(bench.quick ? 20 : 150, async () => {
      const chat = chats[turn++ * 37 % count];
      const ms = await measureDeliveryLatency(() => sender.send({ to: chat.name, text: SMALL_BODY }), chat.arrival);
      wait(chat);
      await sleep(2);
      return ms;
    });
    return { p50: computeMedian(samples), p99: computePercentile(samples, 99) };
  });

  const name = `${formatNumber(count)} waiting clients`;
  const { rss, pss } = measureMemory([server.child.pid]);
  report({ name: `${name}: the server's RSS`, unit: "MB", ...checkAtMost(400, rss) });
  report({ name: `${name}: the server's PSS`, unit: "MB", value: pss });
  report({ name: `${name}: one is answered, p50`, unit: "ms", value: p50 });
  report({ name: `${name}: one is answered, p99`, unit: "ms", ...checkAtMost(25, p99) });
}
