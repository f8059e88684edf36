import assert from "node:assert/strict";
import { MAX_DEPENDENCIES, MAX_JOB_ASSIGNEES } from "../../../lib/limits.ts";
import { createRange, getMessageIds, getMessageTexts } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };

async function createTeam(local, count = 2) {
  const workers = await Promise.all(createRange(count).map((n) => local.chat(`w${n}`, { groups: ["workers"] })));
  return [await local.chat("lead"), ...workers];
}

const claimMessage = async (worker) => (await worker.claim()).messages[0];

Deno.test("a job is claimable by any member at claim time, and sends its requester no message", async () => {
  await using local = await openLocalMailbox();
  const lead = await local.chat("lead");
  const first = await lead.send(JOB);
  assert.deepEqual([first.to, first.queued], [["#workers"], { members: 0, running: 0 }]);
  await lead.send(JOB);
  const [w1, w2] = [await local.chat("w1", { groups: ["workers"] }), await local.chat("w2", { groups: ["workers"] })];
  assert.equal(w1.registered.jobs, 2);

  const { id, to, state, claimed_by } = await claimMessage(w1);
  assert.deepEqual({ id, to, state, claimed_by }, { id: 1, to: ["#workers"], state: "working", claimed_by: "w1" });
  assert.equal((await claimMessage(w1)).id, 2);
  const { messages, unread, owed, jobs } = await w2.inbox();
  assert.deepEqual({ messages, unread, owed, jobs }, { messages: [], unread: 0, owed: 0, jobs: undefined });
  assert.deepEqual([getMessageIds(await lead.inbox()), getMessageIds(await w1.inbox({ view: "open" }))], [[], [1, 2]]);
});

Deno.test("a job for a misspelt group name and a claim by a chat in no group are rejected", async () => {
  await using local = await openLocalMailbox();
  const [lead] = await createTeam(local);
  await assert.rejects(lead.send({ ...JOB, to: ["#wrokers"] }), { code: "unknown_group", message: /#workers/ });
  await assert.rejects(lead.send({ to: ["#testers"] }), { code: "unknown_group" });
  await assert.rejects(lead.claim(), { code: "no_groups" });
});

Deno.test("a member that only reads its inbox is shown each waiting job once, and claims it with a status", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = await createTeam(local);
  await Promise.all([lead.send(JOB), lead.send(JOB)]);
  assert.deepEqual(
    [getMessageIds(await w1.inbox()), getMessageIds(await w1.inbox()), getMessageIds(await w1.inbox())],
    [[1], [2], []],
  );
  await w1.send({ replyTo: 1, status: "working" });
  await assert.rejects(w2.send({ replyTo: 1, status: "working" }), { code: "claimed", message: /w1/ });
  await assert.rejects((await local.chat("other")).send({ replyTo: 2, status: "working" }), { code: "bad_status" });
  assert.equal((await claimMessage(w2)).id, 2);
});

Deno.test("a rejected job goes to the next member, and is closed once all have rejected it", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = await createTeam(local);
  const { id } = await lead.send(JOB);
  await claimMessage(w1);
  assert.equal((await w1.send({ replyTo: id, status: "rejected" })).answers.state, "open");
  assert.deepEqual([await claimMessage(w1), (await claimMessage(w2)).id], [undefined, id]);
  assert.equal((await w2.send({ replyTo: id, status: "rejected" })).answers.state, "rejected");
  await lead.send({ replyTo: id, status: "open" });
  assert.equal((await claimMessage(w1)).id, id);
});

Deno.test("reopening a job through any of its messages notifies the group, and the next worker sees the reason", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = await createTeam(local);
  const { id } = await lead.send(JOB);
  await claimMessage(w1);
  const progress = await w1.send({ replyTo: id, status: "working" });
  await lead.send({ replyTo: progress.id, status: "open", text: "half of it is on a branch" });
  assert.deepEqual(getMessageTexts(await w2.inbox({ peek: true })), ["half of it is on a branch"]);
  await lead.send({ replyTo: id, text: "and mind the tests" });
  const late = await local.chat("w3", { groups: ["workers"] });
  assert.deepEqual(getMessageTexts({ messages: (await claimMessage(late)).notes }), [
    "half of it is on a branch",
    "and mind the tests",
  ]);
  assert.equal((await w1.inbox()).owed, 0);
  await lead.send({ replyTo: id, status: "open", text: "once more" });
  assert.equal((await w2.claim()).unread, 0, "the notes that a claim shows have been read");
});

Deno.test("a cancelled job leaves the queue, and a follow-up request to a job is also a job", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1] = await createTeam(local);
  const { id } = await lead.send(JOB);
  assert.equal((await lead.send({ replyTo: id, status: "cancelled" })).answers.state, "cancelled");
  assert.equal(await claimMessage(w1), undefined);
  const followUp = await lead.send({ replyTo: id, request: true });
  assert.deepEqual([followUp.to, (await claimMessage(w1)).id], [["#workers"], followUp.id]);
});

Deno.test("a job for two groups has one worker, and never its own sender", async () => {
  await using local = await openLocalMailbox();
  const [a, b] = [await local.chat("a", { groups: ["left"] }), await local.chat("b", { groups: ["right"] })];
  const lead = await local.chat("lead", { groups: ["left"] });
  const { id } = await lead.send({ to: ["#left", "#right"], request: true });
  assert.deepEqual([await claimMessage(lead), (await claimMessage(b)).id, await claimMessage(a)], [
    undefined,
    id,
    undefined,
  ]);
});

Deno.test("a claim retried after a lost response returns the same job", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1] = await createTeam(local);
  await Promise.all([lead.send(JOB), lead.send(JOB)]);
  const call = { id: "once", repeatable: true };
  assert.deepEqual([
    getMessageIds(await w1.claim({}, call)),
    getMessageIds(await w1.claim({}, call)),
    getMessageIds(await w1.claim()),
  ], [[1], [1], [
    2,
  ]]);
});

Deno.test("the largest job can be released by the maximum number of workers with the longest names", async () => {
  await using local = await openLocalMailbox();
  const lead = await local.chat("lead");
  const { id } = await lead.send({ ...JOB, text: "語".repeat(18_000) });
  const names = createRange(MAX_JOB_ASSIGNEES + 1).map((n) => `${"𠀀".repeat(62)}${n}`);
  const workers = await Promise.all(names.map((name) => local.chat(name, { groups: ["workers"] })));
  let state;
  for (const worker of workers.slice(1)) ({ state } = (await worker.send({ replyTo: id, status: "rejected" })).answers);
  assert.equal(state, "rejected");
  await assert.rejects(lead.send({ replyTo: id, status: "open" }), { code: "too_large" });
});

Deno.test("a job is held until all its dependencies are done, and its worker sees their results", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = await createTeam(local);
  await Promise.all([lead.send(JOB), lead.send(JOB)]);
  assert.deepEqual((await lead.send({ ...JOB, needs: [1, 2] })).held_by, [1, 2]);
  await assert.rejects(w1.send({ replyTo: 3, status: "working" }), { code: "held" });
  await w1.send({ replyTo: 1, status: "done", text: "the schema is in" });
  await claimMessage(w1);
  assert.equal(await claimMessage(w2), undefined);
  await w1.send({ replyTo: 2, status: "done", text: "the API is up" });
  const { id, needs } = await claimMessage(w2);
  assert.deepEqual([id, needs.map(({ id, state, reply }) => [id, state, reply.text])], [3, [
    [1, "done", "the schema is in"],
    [2, "done", "the API is up"],
  ]]);
  assert.equal((await lead.send({ ...JOB, needs: [1] })).held_by, undefined);
});

Deno.test("a held request is delivered to a named chat only when it is unblocked", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = await createTeam(local);
  await lead.send({ to: ["w1"], request: true });
  await lead.send({ to: ["w2"], request: true, needs: [1] });
  await lead.send({ to: ["w2"], request: true, needs: [1] });
  await lead.send({ replyTo: 3, status: "cancelled" });
  const early = await w2.inbox();
  assert.deepEqual([early.messages, early.owed], [[], 0]);
  await w1.send({ replyTo: 1, status: "done" });
  const { messages, owed } = await w2.inbox();
  assert.deepEqual([messages.map(({ id, needs }) => [id, needs[0].state]), owed], [[[2, "done"]], 1]);
});

for (const status of ["failed", "rejected", "cancelled"]) {
  Deno.test(`a request whose dependency ends ${status} stays held, and its requester is notified and can unblock it`, async () => {
    await using local = await openLocalMailbox();
    const [lead, w1] = await createTeam(local);
    const other = await local.chat("other");
    await lead.send({ to: ["w1"], request: true });
    await other.send({ ...JOB, needs: [1] });
    await (status === "cancelled" ? lead : w1).send({ replyTo: 1, status });
    assert.equal(await claimMessage(w1), undefined);
    const [{ notice, reply_to, text }] = (await other.inbox()).messages;
    assert.deepEqual([notice, reply_to], [true, 2]);
    assert.match(text, new RegExp(`#1 .*${status}`));
    assert.deepEqual((await lead.send({ ...JOB, needs: [1] })).blocked_by, [1]);
    await other.send({ replyTo: 2, status: "open" });
    assert.deepEqual((await claimMessage(w1)).needs.map(({ state }) => state), [status]);
  });
}

Deno.test("a dependency that fails and then completes unblocks more dependents than fit in one commit", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1] = await createTeam(local);
  await lead.send({ to: ["w1"], request: true });
  await Promise.all(createRange(450).map(() => lead.send({ ...JOB, needs: [1] })));
  await w1.send({ replyTo: 1, status: "failed" });
  await lead.send({ replyTo: 1, status: "open" });
  await w1.send({ replyTo: 1, status: "done" });
  const jobs = await Promise.all(createRange(450).map(() => claimMessage(w1)));
  assert.deepEqual(getMessageIds({ messages: jobs }).sort((a, b) => a - b), createRange(451).slice(1));
});

Deno.test("dependencies must be existing requests and within the count limit", async () => {
  await using local = await openLocalMailbox();
  const [lead] = await createTeam(local);
  await lead.send({ to: ["w1"] });
  await assert.rejects(lead.send({ ...JOB, needs: [1] }), { code: "bad_arguments", message: /#1 is no request/ });
  await assert.rejects(lead.send({ ...JOB, needs: [2] }), { code: "unknown_message" });
  await assert.rejects(lead.send({ ...JOB, needs: createRange(MAX_DEPENDENCIES + 1) }), { code: "too_large" });
});
