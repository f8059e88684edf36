// Team work: what 12 jobs cost the models, a long queue under kills, and a claim among many jobs.
import assert from "node:assert/strict";
import { join } from "node:path";
import { indexUpTo } from "../../lib/mail/storage/bulk_indexes.ts";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { startFakeClaude } from "../../tests/clients/fakes.ts";
import { openLocalMailbox } from "../../tests/mail/local_mailbox.ts";
import { drainQueue } from "../../tests/soak/drain.ts";
import { connectStdioChat, openTestMailbox } from "../../tests/support/chat.ts";
import { createRange } from "../../tests/support/mail.ts";
import { checkAtMost, formatNumber, reportRow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import {
  measureDeliveryLatency,
  measureDuration,
  measureInterleaved,
  measureMedianDuration,
  repeatAction,
} from "../measure.ts";
import { callPeerTool, listResultTexts } from "../targets.ts";

const MODULES = "auth billing cart catalog checkout export invoices mailer orders search shipping users".split(" ");
const WORKERS = createRange(4).map((n) => `worker-${n}`);
const formatTask = (module) => `Add unit tests for src/${module}.ts`;
const OUTCOME = "Added 6 tests; all pass.";

export async function run(report, bench) {
  await measureTwelveJobs(report, bench);
  await measureStalls(report, bench);
  await measureQueueDrain(report, bench);
  await measureClaimCost(report, bench);
}

/** Each team makes the fewest calls that its tools allow. Registration is not counted. */
async function measureTwelveJobs(report, bench) {
  const teams = [
    { name: "mcpmessage", play: runProductTeam },
    ...bench.agentBus ? [{ name: "agent-bus", play: runAgentBusTeam }] : [],
  ];
  const costs = await repeatAction(teams.length, async (index) => {
    const cost = { calls: 0, tokens: 0, refused: 0 };
    async function call(chat, tool, args) {
      const result = await chat.raw(tool, args);
      const texts = listResultTexts(result);
      cost.calls++;
      cost.tokens += countTokens(JSON.stringify(args)) + countTokens(texts.join("\n"));
      cost.refused += Number(result.isError === true);
      return texts[0];
    }
    return Object.assign(cost, await teams[index].play(bench, call));
  });
  const name = "12 jobs for 4 workers";
  reportRow(report, { name, unit: "calls" }, teams, costs, "calls");
  reportRow(report, { name: `${name}: arguments and results`, unit: "tokens" }, teams, costs, "tokens");
  const [{ calls, tokens, refused, wakes }] = costs;
  report({ name, unit: "calls", ...checkAtMost(29, calls) });
  report({ name: `${name}: arguments and results`, unit: "tokens", ...checkAtMost(2500, tokens) });
  report({ name: `${name}: refused`, unit: "calls", ...checkAtMost(0, refused) });
  report({ name: `${name}: the lead is woken`, unit: "times", ...checkAtMost(1, wakes) });
}

async function runProductTeam(bench, call) {
  await using sandbox = createBenchmarkSandbox(bench);
  const client = startFakeClaude(sandbox);
  const lead = await client.server({ name: "lead", output: "text" });
  const member = { register: { groups: ["workers"] }, output: "text" };
  const workers = await Promise.all(WORKERS.map((name) => connectStdioChat(sandbox, { name, ...member })));
  for (const module of MODULES) {
    await call(lead, "mcpmessage_send", { to: "#workers", text: formatTask(module), request: true });
  }
  const [results] = await Promise.all([
    call(lead, "mcpmessage_inbox", { for: "all", wait: 50 }),
    ...workers.map(async (worker) => {
      const findJobId = (result) => result.match(/^#(\d+) from lead/m)?.[1];
      for (let id = findJobId(await call(worker, "mcpmessage_inbox", { claim: true })); id;) {
        id = findJobId(
          await call(worker, "mcpmessage_send", { reply_to: Number(id), status: "done", text: OUTCOME, claim: true }),
        );
      }
    }),
  ]);
  assert.equal(results.split(OUTCOME).length - 1, MODULES.length, results);
  await lead.close();
  return { wakes: client.notices().length };
}

/** It cannot wait for several tasks, so its requester learns at no cost when all are done. */
async function runAgentBusTeam(bench, call) {
  await using sandbox = createBenchmarkSandbox(bench, bench.agentBus);
  const [lead, ...workers] = await repeatAction(WORKERS.length + 1, async (index) => {
    const chat = await connectStdioChat(sandbox, { output: "text" });
    const agent = ["lead", ...WORKERS][index];
    await callPeerTool(chat, "register", { name: agent, team: "bench" });
    return { ...chat, agent };
  });
  for (const module of MODULES) {
    await call(lead, "create_task", { requested_by: "lead", title: formatTask(module), team: "bench" });
  }
  // Sequential, because its concurrent claims fail.
  for (const working = [...workers]; working.length > 0;) {
    const worker = working.shift();
    const { agent } = worker;
    const task_id = JSON.parse(await call(worker, "claim_best_task", { agent }))?.id;
    if (task_id === undefined) continue;
    await call(worker, "update_task", { agent, task_id, state: "working" });
    await call(worker, "update_task", { agent, task_id, state: "completed", result: OUTCOME });
    working.push(worker);
  }
  const results = await call(lead, "list_tasks", { requested_by: "lead", include_terminal: true });
  assert.equal(results.split(OUTCOME).length - 1, MODULES.length, results);
}

async function measureStalls(report, bench) {
  for (const transport of ["stdio", "remote"]) {
    await using sandbox = createBenchmarkSandbox(bench);
    const { chat } = await openTestMailbox(sandbox, transport);
    const [lead, worker] = await Promise.all([chat("lead"), chat("worker", { register: { groups: ["workers"] } })]);
    await lead.send({ to: "#workers", text: formatTask(MODULES[0]), request: true });
    await worker.inbox({ claim: true });
    const waiting = lead.inbox({ for: "all" }).then(({ requests }) => assert.ok(requests[0].stalled));
    // The worst case is immediately after the requester's poll.
    await lead.listChats();
    const ms = await measureDeliveryLatency(() => worker.kill(), waiting);
    report({
      name: `From a worker's death to the end of the lead's wait, ${transport}`,
      unit: "s",
      ...checkAtMost(5, ms / 1000),
    });
  }
}

async function measureQueueDrain(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const size = bench.quick ? { workers: 4, jobs: 100 } : { workers: 16, jobs: 2000 };
  const name = `${size.workers} processes drain ${formatNumber(size.jobs)} jobs`;
  let tally;
  const ms = await measureDuration(async () => tally = await drainQueue(sandbox, { ...size, killEvery: 30, seed: 1 }));
  report({ name: `${name}, none early or twice`, unit: "s", value: ms / 1000 });
  report({ name: `${name}: killed`, unit: "times", value: tally.restarts });
  report({ name: `${name}: left dead, and reported`, unit: "times", value: tally.stalls });
}

/** In this process, so that nothing but the claim is timed. Each claimed job is replaced, which keeps the size. */
async function measureClaimCost(report, bench) {
  await using stack = new AsyncDisposableStack();
  const many = bench.quick ? 2_000 : 100_000;
  const cases = [[10, "queued"], [many, "queued"], [many, "held"]];
  const subjects = await repeatAction(cases.length, async (index) => {
    const [count, kind] = cases[index];
    const local = stack.use(await openLocalMailbox(join(bench.directory, `queue-${index}.kv`)));
    const [lead, worker] = [await local.chat("lead"), await local.chat("worker", { groups: ["workers"] })];
    const { id } = await lead.send({ to: ["human"], request: true });
    const queue = (needs) => lead.send({ to: ["#workers"], request: true, needs });
    const needs = kind === "held" ? [id] : undefined;
    for (let sent = 0; sent < count; sent += 1000) {
      await Promise.all(createRange(Math.min(1000, count)).map(() => queue(needs)));
    }
    // So many sends at once outrun the bulk indexes, whose catching up is no cost of a long queue.
    await local.mailbox.indexing;
    await indexUpTo(local.mailbox, count);
    return { name: `${formatNumber(count)} ${kind}`, queue, worker };
  });
  const results = await measureInterleaved(subjects, bench.rounds, async ({ queue, worker }) => {
    await repeatAction(20, () => queue());
    return { ms: await measureMedianDuration(20, async () => assert.equal((await worker.claim()).messages.length, 1)) };
  });
  reportRow(report, { name: "A claim", unit: "ms" }, subjects, results, "ms");
  const ratio = Math.max(results[1].ms, results[2].ms) / results[0].ms;
  report({ name: "A claim among many jobs, against among 10", unit: "x", ...checkAtMost(1.2, ratio) });
}
