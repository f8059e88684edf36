import assert from "node:assert/strict";
import { JOB_WAKE_DELAY_MS } from "../../../lib/limits.ts";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { purgeNamespace } from "../../../lib/mail/backup/purge.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { createCallContext, OWNER } from "../../../lib/mail/model/call_context.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { topics } from "../../../lib/mail/storage/keys.ts";
import { saveRunRecord } from "../../../lib/mail/storage/run_records.ts";
import { createLocalMailboxClient } from "../../../lib/operations/mailbox_client.ts";
import { operations } from "../../../lib/operations/operations.ts";
import { watchProgress } from "../../../lib/operations/progress_watcher.ts";
import { formatLiveProgress } from "../../../lib/tools/text/live_progress.ts";
import { formatChangeTotals, formatOutcomeCounts, formatUsageTotals } from "../../../lib/tools/text/run_totals.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { HOUR_MS } from "../../support/clock.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const POLICY = { edits: false, groups: ["review"], tokens: ["guest"], maxParallel: 9, maxRuns: 9, maxDepth: 2 };

/** A mailbox with the agents "helper" and "critic", whose supervisor the test plays, and a chat "lead". */
async function openAgentMailbox() {
  const local = await openLocalMailbox();
  const connect = (context) => createLocalMailboxClient(local.mailbox, context);
  const supervisor = connect(createCallContext(OWNER));
  const agents = ["helper", "critic"].map((name) => ({ name, ...POLICY }));
  await supervisor.call(operations.registerAgents, { agents, hosts: true });
  const lead = connect((await local.chat("lead")).context);
  const sendRequest = async (args = {}, sender = lead) =>
    (await sender.call(operations.send, { to: ["helper"], text: "Work.", request: true, ...args })).id;

  async function startRun(message, { agent = "helper", thread = message } = {}) {
    const id = crypto.randomUUID();
    assert.ok((await supervisor.call(operations.startRun, { id, agent, message, thread })).briefing);
    return {
      report: (activity, usage = { ms: 0 }) =>
        supervisor.call(operations.reportActivity, { runs: [{ id, activity, usage }] }),
      end: (result) =>
        supervisor.call(operations.endRun, { id, status: "done", text: "Result.", usage: { ms: 0 }, ...result }),
    };
  }

  async function connectGuest() {
    const { token } = await supervisor.call(operations.createToken, { name: "guest" });
    const context = createCallContext(await findTokenPrincipal(local.mailbox, hashSha256(token)));
    await registerChat(local.mailbox, context, { name: "guest" });
    return connect(context);
  }

  const readTotals = (hours = 12, client = supervisor) =>
    client.call(operations.readRunTotals, { seconds: hours * 3600 });
  return { ...local, connect, supervisor, lead, sendRequest, startRun, connectGuest, readTotals };
}

const listActivities = async (client, query) =>
  (await client.call(operations.awaitProgress, { ids: [], ...query })).runs.map(({ activity }) => activity);

Deno.test("a progress watcher counts requests by stage, and keeps those that close during the wait", async () => {
  await using local = await openAgentMailbox();
  const { lead, sendRequest, startRun, clock } = local;
  const ids = [await sendRequest(), await sendRequest(), await sendRequest(), await sendRequest()];
  await sendRequest({ needs: [ids[3]] });
  const runs = [await startRun(ids[0]), await startRun(ids[1]), await startRun(ids[2])];
  let line;
  using _watcher = watchProgress(lead, "all", undefined, { onProgress: (next) => line = formatLiveProgress(next, 0) });
  const waitForLine = (expected) => waitUntil(() => line === expected, expected);
  await waitForLine("0 of 5 done, 3 running, 1 queued, 1 held");
  clock.ms += 3 * 60_000;
  await Promise.all([runs[0].end(), runs[1].end({ status: "failed" }), runs[2].report("reading src/cart.ts")]);
  await waitForLine("1 of 5 done, 1 failed, 1 running, 1 queued, 1 held; helper, 3 min: reading src/cart.ts");
  await runs[2].end();
  await waitForLine("2 of 5 done, 1 failed, 1 queued, 1 held");
});

Deno.test("a claim by a chat ends the requester's progress poll", async () => {
  await using local = await openAgentMailbox();
  const worker = await local.chat("worker", { groups: ["jobs"] });
  const query = { ids: [await local.sendRequest({ to: ["#jobs"] })] };
  const { version } = await local.lead.call(operations.awaitProgress, query);
  const poll = local.lead.call(operations.awaitProgress, { ...query, seen: version, wait: 20 });
  await new Promise((resolve) => setTimeout(resolve, 50));
  await worker.claim();
  assert.equal((await poll).requests[0].stage, "running");
});

Deno.test("an activity report wakes the sender's progress poll, and neither a supervisor nor an inbox", async () => {
  await using local = await openAgentMailbox();
  const run = await local.startRun(await local.sendRequest());
  const published = [];
  const unsubscribers = [topics.agents, topics.chat("lead"), topics.chat("helper"), topics.progress("lead")]
    .map((topic) => local.mailbox.store.listen(topic, () => published.push(topic)));
  await run.report("writing");
  await run.report("writing");
  for (const unsubscribe of unsubscribers) unsubscribe();
  assert.deepEqual(published, [topics.progress("lead")]);
});

Deno.test("the overview has the start time and activity of each run on a request", async () => {
  await using local = await openAgentMailbox();
  const id = await local.sendRequest({ to: ["helper", "critic"] });
  for (const agent of ["helper", "critic"]) await (await local.startRun(id, { agent })).report(`reading ${agent}.ts`);
  const { rows: [{ run, other_runs }] } = await local.supervisor.call(operations.readOverview, {});
  assert.deepEqual(
    [run, ...other_runs].map(({ agent, started_at, activity }) => `${agent} ${started_at} ${activity}`).sort(),
    ["critic", "helper"].map((agent) => `${agent} 2026-01-01T00:00:00.000Z reading ${agent}.ts`),
  );
});

Deno.test("a chat token sees the activity and usage only of the runs that it has started", async () => {
  await using local = await openAgentMailbox();
  const guest = await local.connectGuest();
  // The token receives this request too, so it may read it.
  const ids = [await local.sendRequest({ to: ["helper", "guest"] }), await local.sendRequest({}, guest)];
  await (await local.startRun(ids[0])).report("reading owner.ts", { ms: 0, tokens: 100 });
  await (await local.startRun(ids[1])).report("reading guest.ts", { ms: 0, tokens: 7 });
  assert.deepEqual(await listActivities(guest, { ids, all: true }), ["reading guest.ts"]);
  assert.deepEqual(await listActivities(local.lead, { ids, all: true }), ["reading owner.ts"]);
  const { rows } = await guest.call(operations.readOverview, {});
  assert.deepEqual(rows.map(({ run }) => run.activity), ["reading guest.ts", undefined]);
  assert.deepEqual([(await local.readTotals(1, guest)).total.tokens, (await local.readTotals()).total.tokens], [
    7,
    107,
  ]);
  await assert.rejects(guest.call(operations.reportActivity, { runs: [] }), { code: "forbidden" });

  const run = local.connect(createCallContext({ kind: "agent_run", agent: "helper", thread: 1, origin: { depth: 1 } }));
  assert.deepEqual(await listActivities(run, { ids, all: true }), []);
  assert.equal((await local.readTotals(1, run)).total.runs, 0);
});

async function runNightShift({ sendRequest, startRun, lead }) {
  const summary = { state: "applied", files: 3, insertions: 20, deletions: 4, id: crypto.randomUUID() };
  const results = [
    { usage: { ms: 60_000, tokens: 1_000, cost_usd: 0.001 }, changes: { summary, text: "Applied.", files: [] } },
    { usage: { ms: 60_000, tokens: 200 }, reviewRuns: [{ agent: "critic", usage: { ms: 9_000, cost_usd: 0.0032 } }] },
    { status: "failed", usage: { ms: 30_000, tokens: 30 } },
    { status: "failed", outcome: "timed_out", usage: { ms: 30_000, tokens: 4 } },
  ];
  for (const result of results) await (await startRun(await sendRequest())).end(result);
  const cancelledId = await sendRequest();
  const cancelled = await startRun(cancelledId);
  await lead.call(operations.send, { reply_to: cancelledId, status: "cancelled" });
  await cancelled.end({ status: "failed" });
}

Deno.test("totals count each outcome, credit reviews to the reviewer, and say how many runs reported no cost", async () => {
  await using local = await openAgentMailbox();
  await runNightShift(local);
  const { agents, total } = await local.readTotals();
  assert.deepEqual(
    [...agents, total].map((totals) => [totals.agent, formatOutcomeCounts(totals), formatUsageTotals(totals)]),
    [
      ["critic", "1 run: 1 review", "9 s, $0.0032 (1 run reported no tokens)"],
      [
        "helper",
        "5 runs: 2 done, 1 failed, 1 timed out, 1 cancelled",
        "3 min, 1,234 tokens, $0.001 (4 runs reported no cost, 1 run reported no tokens)",
      ],
      [
        undefined,
        "6 runs: 2 done, 1 failed, 1 timed out, 1 cancelled, 1 review",
        "3 min, 1,234 tokens, $0.0042 (4 runs reported no cost, 2 runs reported no tokens)",
      ],
    ],
  );
  assert.equal(formatChangeTotals(total), "3 files applied (+20 -4)");
});

Deno.test("a run whose job is requeued counts with its usage, and one that has no job to requeue counts as failed", async () => {
  await using local = await openAgentMailbox();
  for (const to of ["#review", "helper"]) {
    const id = await local.sendRequest({ to: [to] });
    local.clock.ms += JOB_WAKE_DELAY_MS.next;
    await (await local.startRun(id)).end({
      status: "failed",
      requeue: { isRepeated: false },
      usage: { ms: 1, tokens: 5 },
    });
  }
  assert.partialDeepStrictEqual((await local.readTotals()).total, { outcomes: { requeued: 1, failed: 1 }, tokens: 10 });
});

Deno.test("a run counts in the period in which it ends, and a late report does not change its record", async () => {
  await using local = await openAgentMailbox();
  const [early, late] = [
    await local.startRun(await local.sendRequest()),
    await local.startRun(await local.sendRequest()),
  ];
  await early.end();
  local.clock.ms += 2 * HOUR_MS;
  await late.end({ usage: { ms: 2 * HOUR_MS, tokens: 9 } });
  await late.report("writing", { ms: 1, tokens: 1 });
  assert.partialDeepStrictEqual((await local.readTotals(1)).total, { runs: 1, outcomes: { done: 1 }, tokens: 9 });
  assert.equal((await local.readTotals(3)).total.runs, 2);
});

Deno.test("totals read no mail and no record of a run that started long before the period", async () => {
  await using local = await openAgentMailbox();
  const { store } = local.mailbox;
  async function countReads() {
    let count = 0;
    const createCountingReader = (reader) => ({
      get: (key) => (count++, reader.get(key)),
      list: (...args) => reader.list(...args).then((entries) => (count += entries.length + 1, entries)),
    });
    const read = (work) => store.read((reader) => work(createCountingReader(reader)));
    const client = createLocalMailboxClient({ ...local.mailbox, store: { ...store, read } }, createCallContext(OWNER));
    await local.readTotals(12, client);
    return count;
  }
  const emptyCount = await countReads();
  await runNightShift(local);
  local.clock.ms += 48 * HOUR_MS;
  assert.equal(await countReads(), emptyCount);
});

Deno.test("export and import keep the totals, and prune deletes the records of older runs", async () => {
  await using local = await openAgentMailbox();
  await runNightShift(local);
  await using copy = await openLocalMailbox();
  const exportLines = ({ mailbox }) => Array.fromAsync(exportMailbox(mailbox), (line) => `${JSON.stringify(line)}\n`);
  const lines = await exportLines(local);
  await importMailbox(copy.mailbox, new Blob(lines).stream());
  const isRunLine = (line) => JSON.parse(line).type === "run";
  assert.deepEqual((await exportLines(copy)).filter(isRunLine), lines.filter(isRunLine));
  const copyClient = createLocalMailboxClient(copy.mailbox, createCallContext(OWNER));
  assert.deepEqual(await local.readTotals(12, copyClient), await local.readTotals());
  for (const [before, expected] of [[copy.clock.ms, 6], [copy.clock.ms + 1, 0]]) {
    await pruneMailbox(copy.mailbox, { before, confirmed: true });
    assert.equal((await local.readTotals(12, copyClient)).total.runs, expected);
  }
});

Deno.test("totals are filtered by project, and purging a token deletes the records of its runs", async () => {
  await using local = await openAgentMailbox();
  await local.chat("buyer", { project: "shop" });
  const record = { startedAt: local.clock.ms, updatedAt: local.clock.ms, outcome: "done", usage: { ms: 1 } };
  const records = [{ agent: "shop/codex" }, { agent: "helper", project: "shop" }, { agent: "helper", token: "former" }];
  await local.mailbox.store.transact((tx) =>
    records.forEach((fields, index) => saveRunRecord(tx, { id: String(index), ...record, ...fields }))
  );
  const shop = local.connect(createCallContext(OWNER, { kind: "command" }, { project: "shop" }));
  assert.deepEqual((await local.readTotals(1, shop)).agents.map(({ agent, runs }) => [agent, runs]), [
    ["helper", 1],
    ["shop/codex", 1],
  ]);
  await purgeNamespace(local.mailbox, "former", true);
  assert.equal((await local.readTotals()).total.runs, 2);
});
