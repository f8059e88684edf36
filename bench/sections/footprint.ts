// What chats cost while little happens: memory, and CPU while they are idle or waiting.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SMALL_BODY } from "../bodies.ts";
import { createBaselineTarget, createProductTarget, listPeerTargets, openTargets } from "../targets.ts";
import { checkAtMost, checkBelow, formatNumber, reportRow } from "../metrics.ts";
import { measureDuration, measureInterleaved, repeatAction } from "../measure.ts";
import { measureMemory, startCpuMeter } from "../proc.ts";

/** V8 compacts its heap once, about 8 s after startup. That is excluded from the idle cost. */
const SETTLE_MS = 11_000;
const IDLE_MS = 10_000;

export async function run(report, bench) {
  await measureMemoryInUse(report, bench);
  if (bench.installed) await measureBusyMemory(report, bench);
  await measureIdleCpu(report, bench);
}

/** One target runs at a time: PSS would otherwise split the runtime's pages between the product and the baseline. */
async function measureMemoryInUse(report, bench) {
  const contenders = [createProductTarget(bench), createBaselineTarget(bench), ...listPeerTargets(bench)];
  const results = await measureInterleaved(contenders, Math.min(3, bench.rounds), async (contender) => {
    await using stack = new AsyncDisposableStack();
    const site = await contender.open(stack);
    const chats = await repeatAction(3, (index) => site.chat(`chat-${index}`));
    await repeatAction(30, (index) => chats[index % 3].send(chats[(index + 1) % 3].address, SMALL_BODY));
    await Promise.all(chats.map((chat) => chat.nextMail?.()));
    const pids = chats.map(({ pid }) => pid);
    return {
      ...measureMemory([...pids, ...site.daemons]),
      one: Math.max(...pids.map((pid) => measureMemory([pid]).rss)),
    };
  });

  reportRow(report, { name: "Memory for one chat, RSS", unit: "MB" }, contenders, results, "one");
  const [ours, bare, ...others] = results;
  report({ name: "Memory for one chat, RSS", unit: "MB", ...checkAtMost(75, ours.one) });
  const shared = { name: "Memory for 3 chats, PSS beside this benchmark", unit: "MB" };
  reportRow(report, shared, contenders, results, "pss");
  for (const [kind, label] of [["rss", "RSS"], ["alone", "PSS alone"]]) {
    const name = `Memory for 3 chats, ${label}`;
    reportRow(report, { name, unit: "MB" }, contenders, results, kind);
    if (others.length === 0) continue;
    const best = Math.min(...others.map((other) => other[kind]));
    report({ name: `${name}, to the best peer's`, unit: "x", ...checkAtMost(1, ours[kind] / best) });
    report({ name: `${name}, the same for the floor`, unit: "x", value: bare[kind] / best });
  }
}

async function measureBusyMemory(report, bench) {
  const count = bench.quick ? 500 : 5000;
  const builds = [{ ...createProductTarget(bench), name: "package" }, {
    ...createProductTarget(bench, bench.sourceChat),
    name: "source",
  }];
  const results = await measureInterleaved(builds, Math.min(3, bench.rounds), async (build, warmingUp) => {
    await using stack = new AsyncDisposableStack();
    const site = await build.open(stack);
    const [to, chat] = [await site.sink(), await site.chat("busy")];
    await repeatAction(warmingUp ? 1 : count, () => chat.send(to, SMALL_BODY));
    return measureMemory([chat.pid]);
  });

  const name = `A chat after ${formatNumber(count)} sends`;
  reportRow(report, { name: `${name}, RSS`, unit: "MB" }, builds, results, "rss");
  report({
    name: `${name}, from source to the package's`,
    unit: "x",
    ...checkAtMost(1.2, results[1].rss / results[0].rss),
  });
}

async function measureIdleCpu(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sites = await openTargets(stack, [createProductTarget(bench), ...listPeerTargets(bench)]);
  const results = await Promise.all(sites.map(async (site) => {
    const [idle, waiting] = [await site.chat("idle"), await site.chat("waiting")];
    const arrival = waiting.nextMail();
    await sleep(bench.quick ? 500 : SETTLE_MS);
    const meters = [idle, waiting].map(({ pid }) => startCpuMeter([pid]));
    const elapsed = await measureDuration(() => sleep(bench.quick ? 1000 : IDLE_MS));
    const shares = meters.map((used) => used() / elapsed * 100);
    await idle.send(waiting.address, SMALL_BODY);
    assert.ok((await arrival).includes(SMALL_BODY), "the chat was waiting all along");
    return { idle: shares[0], waiting: shares[1] };
  }));

  for (const state of ["idle", "waiting"]) {
    const row = { name: `CPU of a chat that is ${state}`, unit: "%" };
    reportRow(report, row, sites, results, state);
    report({ ...row, ...checkBelow(0.2, results[0][state]) });
  }
}
