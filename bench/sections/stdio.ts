// Chats on one machine, compared with the baseline and the peers: startup, delivery latency and sends per second.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SMALL_BODY } from "../bodies.ts";
import {
  createBaselineTarget,
  createProductTarget,
  createRelayBaselineTarget,
  listPeerTargets,
  openTargets,
  SAME_KEYS_FLAG,
} from "../targets.ts";
import { checkAtLeast, checkAtMost, reportRow } from "../metrics.ts";
import {
  computeMedian,
  computePercentile,
  measureDeliveryLatency,
  measureInterleaved,
  measureThroughput,
  repeatAction,
} from "../measure.ts";
import { measureMemory } from "../proc.ts";

/** Time for a reader to begin its wait. */
const SETTLE_MS = 4;

export async function run(report, bench) {
  await startUp(report, bench);
  await measureSends(report, bench);
  await measureDelivery(report, bench);
}

async function startUp(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sites = await openTargets(stack, [
    createProductTarget(bench),
    createBaselineTarget(bench),
    ...listPeerTargets(bench),
  ]);
  for (const site of sites) site.to = await site.sink();

  let started = 0;
  const results = await measureInterleaved(sites, bench.quick ? 3 : 15, async (site) => {
    const start = performance.now();
    const connection = await site.start();
    const initialized = performance.now() - start;
    await (await site.join(connection, `chat-${started++}`)).send(site.to, SMALL_BODY);
    const sent = performance.now() - start;
    await connection.child.stop();
    return { initialized, sent };
  });

  reportRow(report, { name: "Start to initialized", unit: "ms" }, sites, results, "initialized");
  reportRow(report, { name: "Start to first send", unit: "ms" }, sites, results, "sent");
  const [ours, bare, ...others] = results.map(({ initialized }) => initialized);
  report({ name: "Start-up, to the floor's", unit: "x", ...checkAtMost(1, ours / bare) });
  if (others.length === 0) return;
  report({ name: "Start-up, to the best peer's", unit: "x", ...checkAtMost(1, ours / Math.min(...others)) });
}

async function measureSends(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sites = await openTargets(stack, [
    createProductTarget(bench),
    createBaselineTarget(bench),
    ...listPeerTargets(bench),
  ]);
  const all = [await createBaselineTarget(bench, SAME_KEYS_FLAG).open(stack), ...sites];
  for (const site of all) {
    const to = await site.sink();
    site.chats = await repeatAction(8, (index) => site.chat(`chat-${index}`));
    site.senders = site.chats.map((chat) => () => chat.send(to, SMALL_BODY));
  }

  for (const [count, who, share] of [[1, "one chat", 0.7], [8, "8 processes", 0.55]]) {
    const runLoad = (site, warmingUp) =>
      measureThroughput(site.senders.slice(0, count), bench.loadMs * (warmingUp ? 2 : 1));
    const [sameKeys, ...results] = await measureInterleaved(all, bench.rounds, runLoad);
    const name = `Sends by ${who}`;
    reportRow(report, { name, unit: "sends/s" }, sites, results, "rate");
    reportRow(report, { name: `${name}, p99`, unit: "ms" }, sites, results, "p99");

    const [ours, bare, ...others] = results;
    report({ name: `${name}, to the floor's`, unit: "x", ...checkAtLeast(share, ours.rate / bare.rate) });
    report({ name: `${name}, the same for the floor with our keys`, unit: "x", value: sameKeys.rate / bare.rate });
    if (count > 1) report({ name: `${name}, p99 to the floor's`, unit: "x", value: ours.p99 / bare.p99 });
    if (others.length === 0) continue;
    const best = Math.max(...others.map(({ rate }) => rate));
    report({ name: `${name}, to the best peer's`, unit: "x", value: ours.rate / best });
    report({ name: `${name}, the same for the floor`, unit: "x", value: bare.rate / best });
  }

  const busiest = sites.map(({ chats }) => measureMemory([chats[0].pid]));
  reportRow(report, { name: "One chat after these sends, RSS", unit: "MB" }, sites, busiest, "rss");
}

async function measureDelivery(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sites = await openTargets(stack, [
    createProductTarget(bench),
    createRelayBaselineTarget(bench),
    ...listPeerTargets(bench),
  ]);
  const all = [await createRelayBaselineTarget(bench, SAME_KEYS_FLAG).open(stack), ...sites];
  for (const site of all) site.pair = [await site.chat("sender"), await site.chat("reader")];

  const [sameKeys, ...results] = await measureInterleaved(all, bench.rounds, async (site, warmingUp) => {
    const { pair: [sender, reader], pollMs = 0 } = site;
    // A sample of a server that polls takes a whole period, so it gets fewer, spread evenly over that period.
    const targetSampleCount = pollMs ? Math.max(5, 1000 / pollMs) : 200;
    const count = bench.quick || (warmingUp && pollMs) ? Math.ceil(targetSampleCount / 5) : targetSampleCount;
    async function takeSample(index) {
      const arrival = reader.nextMail().then((text) => assert.ok(text.includes(SMALL_BODY), text));
      await sleep(SETTLE_MS + Math.max(0, pollMs - SETTLE_MS) * (index + 0.5) / count);
      return measureDeliveryLatency(() => sender.send(reader.address, SMALL_BODY), arrival);
    }
    // An arrival marks the start of a period, so the first sample only finds it.
    await takeSample(0);
    const samples = await repeatAction(count, takeSample);
    return { p50: computeMedian(samples), p99: computePercentile(samples, 99) };
  });

  const [ours, bare, ...others] = results;
  report({ name: "Send to noticed, p50, to the floor's", unit: "x", ...checkAtMost(1.5, ours.p50 / bare.p50) });
  report({ name: "The same for the floor with our keys", unit: "x", value: sameKeys.p50 / bare.p50 });
  for (const rank of ["p50", "p99"]) {
    const name = `Send to noticed, ${rank}`;
    reportRow(report, { name, unit: "ms" }, sites, results, rank);
    if (others.length === 0) continue;
    const best = Math.min(...others.map((other) => other[rank]));
    report({ name: `${name}, times sooner than the best peer`, unit: "x", value: best / ours[rank] });
    report({ name: `${name}, the same for the floor`, unit: "x", value: best / bare[rank] });
  }
}
