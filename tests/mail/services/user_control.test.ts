// The user's control over every request: cancelling, reopening, and being told of problems that no requester sees.
import assert from "node:assert/strict";
import { STALL_GRACE_MS } from "../../../lib/limits.ts";
import { readOverview } from "../../../lib/mail/commands/read_overview.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { superviseOrphanedRequests } from "../../../lib/mail/services/requests/escalation.ts";
import { listQueuedRuns } from "../../../lib/mail/storage/agents.ts";
import { listRequesters } from "../../../lib/mail/storage/requesters.ts";
import { findReservingToken } from "../../../lib/mail/storage/tokens.ts";
import { createLocalMailboxClient } from "../../../lib/operations/mailbox_client.ts";
import { operations } from "../../../lib/operations/operations.ts";
import { createTestContext } from "../../support/call_context.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const AGENT_POLICY = { edits: false, groups: [], tokens: [], maxParallel: 3, maxRuns: 4, maxDepth: 2 };

/** A mailbox with the chats `lead` and `worker`, and the user at a terminal. */
async function openTeam() {
  const local = await openLocalMailbox();
  const client = createLocalMailboxClient(local.mailbox, createTestContext());
  return Object.assign(local, {
    client,
    lead: await local.chat("lead"),
    worker: await local.chat("worker", { groups: ["workers"] }),
    user: local.connection({ user: "interactive" }),
    quit: (chat) => closeSession(local.mailbox, chat.context.session.id),
    loadRows: async () => (await readOverview(local.mailbox, local.human.context, {})).rows,
    async connectToken(name, options) {
      await client.call(operations.createToken, { name, ...options });
      const principal = await local.mailbox.store.read((reader) => findReservingToken(reader, name));
      return { ...principal, hasOwnUser: options?.person };
    },
    /** Runs a supervision pass, and returns the user's new mail. */
    async escalate(graceMs = 0) {
      await superviseOrphanedRequests(local.mailbox, "human", graceMs);
      return (await local.human.inbox()).messages.map(({ status, reply_to }) => [status, reply_to]);
    },
  });
}

const listStatuses = async (chat) => (await chat.inbox()).messages.map(({ from, status }) => [from, status]);

Deno.test("the user cancels a chat's request, and its worker and its requester are told", async () => {
  await using team = await openTeam();
  const { lead, worker, user } = team;
  await lead.send(JOB);
  await worker.claim();
  assert.equal((await user.send({ replyTo: 1, status: "cancelled" })).answers.state, "cancelled");
  assert.deepEqual(await listStatuses(lead), [["human", "cancelled"]]);
  assert.deepEqual(await listStatuses(worker), [["human", "cancelled"]]);
});

Deno.test("a job that the user reopens returns to its queue, and its result goes to the requester", async () => {
  await using team = await openTeam();
  const { lead, worker, user } = team;
  await lead.send(JOB);
  await worker.send({ replyTo: 1, status: "failed" });
  await user.send({ replyTo: 2, status: "open", text: "The disk has space again." });
  const [job] = (await worker.claim()).messages;
  assert.deepEqual([job.id, job.notes[0].text], [1, "The disk has space again."]);
  await worker.send({ replyTo: 1, status: "done" });
  assert.deepEqual(await listStatuses(lead), [["worker", "failed"], ["human", "open"], ["worker", "done"]]);
});

Deno.test("a chat, a script that acts as human and a token's user cannot control another chat's request", async () => {
  await using team = await openTeam();
  const principal = await team.connectToken("bob", { person: true });
  await team.chat("bob", { principal });
  await team.lead.send({ to: ["worker", "bob"], request: true });
  for (const caller of [team.worker, team.human, team.connection({ principal, user: "interactive" })]) {
    for (const status of ["cancelled", "open"]) {
      await assert.rejects(caller.send({ replyTo: 1, status }), { code: "bad_status" });
    }
  }
});

Deno.test("a token's request that the user reopens runs with the token's restrictions", async () => {
  await using team = await openTeam();
  const bot = await team.chat("bot", { principal: await team.connectToken("bot") });
  const agents = [{ name: "codex", ...AGENT_POLICY, tokens: ["bot"] }];
  await team.client.call(operations.registerAgents, { agents, hosts: true });
  await bot.send({ to: ["codex"], request: true });
  await team.client.call(operations.startRun, { id: "run", agent: "codex", message: 1, thread: 1 });
  await team.client.call(operations.endRun, { id: "run", status: "failed", text: "No" });
  await team.user.send({ replyTo: 1, status: "open" });
  const queuedRuns = await team.mailbox.store.read((reader) => listQueuedRuns(reader));
  assert.deepEqual(queuedRuns.map(({ value }) => value.origin.token), ["bot"]);
});

Deno.test("an action with a version is refused after a stalled worker has resumed or the job has failed again", async () => {
  await using team = await openTeam();
  const { lead, worker, user } = team;
  const reopen = (requestVersion) => user.send({ replyTo: 1, status: "open", requestVersion });
  await lead.send(JOB);
  await worker.claim();
  await team.quit(worker);
  const [stalled] = await team.loadRows();
  const resumed = await team.chat("worker");
  await assert.rejects(reopen(stalled.version), { code: "request_changed" });

  await resumed.send({ replyTo: 1, status: "failed" });
  const [failed] = await team.loadRows();
  await reopen(failed.version);
  await resumed.send({ replyTo: 1, status: "failed" });
  await assert.rejects(reopen(failed.version), { code: "request_changed" });
});

for (const status of ["failed", "rejected", "needs_input"]) {
  Deno.test(`the user is told once of a ${status} reply after its requester has stopped`, async () => {
    await using team = await openTeam();
    await team.lead.send(JOB);
    await team.worker.send({ replyTo: 1, status });
    assert.deepEqual(await team.escalate(), []);
    await team.quit(team.lead);
    assert.deepEqual(await team.escalate(), [[status, 1]]);
    assert.deepEqual(await team.escalate(), []);
  });
}

Deno.test("the user is told of a stall after the grace period, and the requester then leaves the index", async () => {
  await using team = await openTeam();
  await team.lead.send(JOB);
  await team.worker.claim();
  await Promise.all([team.lead, team.worker].map(team.quit));
  const told = [];
  for (let pass = 0; pass < 4; pass++) {
    told.push(await team.escalate(STALL_GRACE_MS.wakes));
    team.clock.ms += STALL_GRACE_MS.wakes;
  }
  assert.deepEqual([told[0], told.flat()], [[], [["stalled", 1]]]);
  assert.deepEqual(await team.mailbox.store.read(listRequesters), []);
});

Deno.test("the user is not told of a success, of a failure that the requester read, or of one that was repaired", async () => {
  await using team = await openTeam();
  const { lead, worker } = team;
  const [read, repaired, done] = [await lead.send(JOB), await lead.send(JOB), await lead.send(JOB)];
  await worker.send({ replyTo: read.id, status: "failed" });
  await lead.inbox();
  await worker.send({ replyTo: repaired.id, status: "failed" });
  await lead.send({ replyTo: repaired.id, status: "open" });
  for (const { id } of [repaired, done]) await worker.send({ replyTo: id, status: "done" });
  await team.quit(lead);
  assert.deepEqual(await team.escalate(), []);
});

Deno.test("the user can answer a question that the requester read and left unanswered", async () => {
  await using team = await openTeam();
  await team.lead.send(JOB);
  await team.worker.send({ replyTo: 1, status: "needs_input" });
  await team.lead.inbox();
  await team.quit(team.lead);
  assert.deepEqual(await team.escalate(), [["needs_input", 1]]);
  assert.equal((await team.user.send({ replyTo: 2 })).answers.state, "working");
});

Deno.test("concurrent passes post one message for all of a requester's failures", async () => {
  await using team = await openTeam();
  for (let count = 0; count < 3; count++) {
    await team.worker.send({ replyTo: (await team.lead.send(JOB)).id, status: "failed" });
  }
  await team.quit(team.lead);
  await Promise.all([0, 0].map((graceMs) => superviseOrphanedRequests(team.mailbox, "human", graceMs)));
  assert.deepEqual((await team.human.inbox()).messages.map(({ text }) => text), [
    "Request #1 has failed, and its sender is not running.\nSee #2.\nIts other requests with a problem: #3, #5.",
  ]);
});

Deno.test("a run that the user stops, started or queued, is finished and notifies nobody", async () => {
  await using team = await openTeam();
  const { client, lead } = team;
  await client.call(operations.registerAgents, { agents: [{ name: "codex", ...AGENT_POLICY }], hosts: true });
  for (const _ of [1, 2]) await lead.send({ to: ["codex"], request: true });
  await client.call(operations.startRun, { id: "run", agent: "codex", message: 1, thread: 1 });
  await client.call(operations.stopAgents, {});
  await client.call(operations.endRun, { id: "run", status: "failed", text: "Stopped" });
  await team.quit(lead);
  const rows = await team.loadRows();
  assert.deepEqual(rows.map(({ stage, parts }) => [stage, parts[0].state]), Array(2).fill(["finished", "stopped"]));
  assert.deepEqual(await team.escalate(), []);
});
