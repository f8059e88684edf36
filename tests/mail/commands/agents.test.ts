import assert from "node:assert/strict";
import { JOB_WAKE_DELAY_MS } from "../../../lib/limits.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { awaitSupervisorWork } from "../../../lib/mail/commands/agents/await_supervisor_work.ts";
import { deregisterSupervisor, registerAgents } from "../../../lib/mail/commands/agents/register_agents.ts";
import { startRun } from "../../../lib/mail/commands/agents/start_run.ts";
import { createCallContext, OWNER } from "../../../lib/mail/model/call_context.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const TERMS = { edits: false, groups: ["review"], tokens: [], maxParallel: 2, maxRuns: 4, maxDepth: 2 };

async function createSupervisor({ mailbox }, registration = {}) {
  const context = createCallContext(OWNER);
  const offered = await registerAgents(mailbox, context, {
    agents: [{ name: "helper", ...TERMS, ...registration }],
    hosts: true,
  });
  const work = () => awaitSupervisorWork(mailbox, { context, id: "" });
  return {
    hosted: offered[0].hosted,
    work,
    due: async () => (await work()).ready.map(({ message }) => message),
    start: (message) =>
      startRun(mailbox, context, { id: crypto.randomUUID(), agent: "helper", message, thread: message }),
    retire: (seen) => deregisterSupervisor(mailbox, context, seen),
  };
}

Deno.test("an agent for every project takes a job that its project's running members leave unclaimed for a minute", async () => {
  await using local = await openLocalMailbox();
  const supervisor = await createSupervisor(local, { everywhere: true });
  const lead = await local.chat("lead", { project: "shop" });
  const worker = await local.chat("worker", { project: "shop", groups: ["review"] });
  const { id } = await lead.send({ to: ["#review"], request: true });
  local.clock.ms += JOB_WAKE_DELAY_MS.next - 1;
  assert.deepEqual(await supervisor.due(), []);
  local.clock.ms++;
  assert.deepEqual(await supervisor.due(), [id]);
  assert.equal((await supervisor.start(id)).messages[0].claimed_by, "helper");
  assert.deepEqual((await worker.claim()).messages, []);
});

Deno.test("an agent has one supervisor, which starts each run once and cannot deregister while one is queued", async () => {
  await using local = await openLocalMailbox();
  const [supervisor, rival] = [await createSupervisor(local), await createSupervisor(local)];
  assert.deepEqual([supervisor.hosted, rival.hosted], [true, false]);
  const { queueVersion: summoned } = await supervisor.work();
  const { id } = await local.human.send({ to: ["helper"], request: true });
  assert.equal(await supervisor.retire(summoned), false);
  const assignments = await Promise.all([rival.start(id), supervisor.start(id), supervisor.start(id)]);
  assert.deepEqual(assignments.map(Boolean), [false, true, false]);
});

Deno.test("prune deletes the queued and active runs of a dead supervisor once their requests are closed", async () => {
  await using local = await openLocalMailbox();
  const { mailbox, human } = local;
  const supervisor = await createSupervisor(local);
  const sendRequest = async () => (await human.send({ to: ["helper"], request: true })).id;
  const [started, cancelled, waiting] = [await sendRequest(), await sendRequest(), await sendRequest()];
  await supervisor.start(started);
  for (const replyTo of [started, cancelled]) await human.send({ replyTo, status: "cancelled" });
  local.clock.ms += 24 * 60 * 60_000;
  await pruneMailbox(mailbox, { before: 0, confirmed: true });
  const listIds = async (prefix) => (await mailbox.store.read((reader) => reader.list(prefix))).map(({ id }) => id);
  assert.deepEqual([await listIds(keys.queuedRuns), await listIds(keys.runs)], [[waiting], []]);
});
