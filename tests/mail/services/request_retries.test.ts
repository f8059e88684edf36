// Requests that are rejected, reopened or completed twice.
import assert from "node:assert/strict";
import { MAX_AWAITED_REQUESTS } from "../../../lib/limits.ts";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { getCounters } from "../../../lib/mail/storage/counters.ts";
import { HOUR_MS } from "../../support/clock.ts";
import { createRange } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const MEMBER = { groups: ["workers"] };

const closeChat = ({ mailbox }, { context }) => closeSession(mailbox, context.session.id);
const waitForRequests = ({ mailbox }, { context }, ids) =>
  awaitRequests(mailbox, { context, id: "1" }, { for: ids, wait: 0.01 });
const readNotices = async (lead) => (await lead.inbox({ limit: 200 })).messages.filter(({ notice }) => notice);

for (const order of [["rejected", "done"], ["done", "rejected"]]) {
  Deno.test(`a dependency whose assignees answer ${order.join(" and ")} keeps blocking its dependent`, async () => {
    await using local = await openLocalMailbox();
    const [lead, worker, ...asked] = await Promise.all([
      local.chat("lead"),
      local.chat("worker", MEMBER),
      ...order.map((status) => local.chat(status)),
    ]);
    await lead.send({ to: order, request: true });
    await lead.send({ ...JOB, needs: [1] });
    for (const [i, status] of order.entries()) await asked[i].send({ replyTo: 1, status });
    assert.deepEqual((await lead.send({ ...JOB, needs: [1] })).blocked_by, [1]);
    assert.deepEqual([(await worker.claim()).held_jobs, (await readNotices(lead)).map(({ status }) => status)], [2, [
      "held",
    ]]);

    assert.deepEqual((await lead.send({ replyTo: 1, status: "open" })).to, ["rejected"]);
    await asked[order.indexOf("rejected")].send({ replyTo: 1, status: "done" });
    assert.equal((await worker.claim()).messages[0].id, 2);
  });
}

Deno.test("reopening a request skips the assignees that completed it, unless all did", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana, bob] = await Promise.all(["lead", "ana", "bob"].map((name) => local.chat(name)));
  const worker = await local.chat("worker", MEMBER);
  await lead.send({ to: ["ana", "bob", "#workers"], request: true });
  for (const chat of [ana, worker]) await chat.send({ replyTo: 1, status: "done" });
  await bob.send({ replyTo: 1, status: "working" });
  const { to, answers } = await lead.send({ replyTo: 1, status: "open" });
  assert.deepEqual([to, answers.owed_by, answers.queued], [["bob"], ["bob"], undefined]);
  await bob.send({ replyTo: 1, status: "done" });
  const again = (await lead.send({ replyTo: 1, status: "open" })).answers;
  assert.deepEqual([again.owed_by, again.queued.members], [["ana", "bob"], 1]);
});

Deno.test("the next worker sees the requester's messages to the previous worker, and none to other chats", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = [await local.chat("lead"), await local.chat("w1", MEMBER), await local.chat("w2", MEMBER)];
  await lead.send(JOB);
  await w1.claim();
  await lead.send({ replyTo: 1, text: "Staging, not production" });
  await lead.send({ replyTo: 1, to: ["human"], text: "An aside" });
  assert.equal((await w1.inbox({ view: "open" })).messages[0].notes, undefined);
  await lead.send({ replyTo: 1, status: "open", text: "" });
  assert.deepEqual((await w2.claim()).messages[0].notes.map(({ text }) => text), ["Staging, not production", ""]);
});

Deno.test("a reply to a stall notice does not requeue a job that has since completed", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  await lead.send(JOB);
  await worker.claim();
  await closeChat(local, worker);
  const [{ id }] = await readNotices(lead);
  await (await local.chat("worker")).send({ replyTo: 1, status: "done" });
  await assert.rejects(lead.send({ replyTo: id, status: "open" }), { code: "request_closed" });
  assert.equal((await lead.send({ replyTo: 1, status: "open" })).answers.state, "open");
});

Deno.test("a project's later members can claim a job although a chat with no project was in the group", async () => {
  await using local = await openLocalMailbox();
  await closeChat(local, await local.chat("stray", MEMBER));
  const lead = await local.chat("lead", { project: "shop" });
  for (const _ of createRange(2)) await lead.send(JOB);
  assert.equal((await (await local.chat("worker", { ...MEMBER, project: "shop" })).claim()).messages[0].id, 1);
  assert.equal((await (await local.chat("stray")).claim()).messages[0].id, 2);
});

Deno.test("a restored job still says that it may be half done", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const [lead, w1] = [await local.chat("lead"), await local.chat("w1", MEMBER)];
  await lead.send(JOB);
  await w1.claim();
  await lead.send({ replyTo: 1, status: "open" });
  const lines = (await Array.fromAsync(exportMailbox(local.mailbox))).map((line) => `${JSON.stringify(line)}\n`);
  await importMailbox(copy.mailbox, new Blob(lines).stream());
  assert.equal((await (await copy.chat("w2", MEMBER)).claim()).messages[0].notes[0].half_done, true);
});

Deno.test("prune keeps the thread of an open request, and a closed request until its outcome is old and read", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  async function pruneLater() {
    local.clock.ms += 2 * HOUR_MS;
    return await runPrune();
  }
  const runPrune = async () =>
    (await pruneMailbox(local.mailbox, { before: local.clock.ms - HOUR_MS, confirmed: true })).messages;
  await lead.send(JOB);
  await worker.claim();
  await lead.send({ replyTo: (await worker.send({ replyTo: 1, request: true })).id, status: "done" });
  await Promise.all([lead.inbox(), worker.inbox()]);
  assert.equal(await pruneLater(), 0);
  await worker.send({ replyTo: 1, status: "failed" });
  assert.deepEqual([await runPrune(), await pruneLater()], [2, 0]);
  assert.equal((await waitForRequests(local, lead, "all")).requests[0].state, "failed");
  assert.equal(await runPrune(), 2);
});

Deno.test("a status on a question inside a request gets an error with the request's id", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  await lead.send(JOB);
  await worker.claim();
  const { id } = await lead.send({ replyTo: (await worker.send({ replyTo: 1, request: true })).id, status: "done" });
  await assert.rejects(worker.send({ replyTo: id, status: "done" }), /A status for #1 needs that id/);
});

Deno.test("a wait for very many requests ends without waiting for one whose stall was reported", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = [await local.chat("lead"), await local.chat("w1", MEMBER), await local.chat("w2", MEMBER)];
  await Promise.all(createRange(MAX_AWAITED_REQUESTS + 5).map(() => lead.send(JOB)));
  await w1.claim();
  await closeChat(local, w1);
  await readNotices(lead);
  assert.equal((await waitForRequests(local, lead, "all")).timed_out, true);
  for (let id = 2; id <= MAX_AWAITED_REQUESTS + 5; id++) await w2.send({ replyTo: id, status: "done" });
  assert.equal((await local.mailbox.store.read((reader) => getCounters(reader, "lead"))).urgent, 1);
});

Deno.test("an awaited job is supervised regardless of its position among the requester's requests", async () => {
  await using local = await openLocalMailbox();
  const [lead, tester] = [await local.chat("lead"), await local.chat("tester", { groups: ["testers"] })];
  await local.chat("worker", MEMBER);
  for (const n of createRange(41)) await lead.send(n === 21 ? { ...JOB, to: ["#testers"] } : JOB);
  await waitForRequests(local, lead, [21]);
  await closeChat(local, tester);
  assert.deepEqual((await readNotices(lead)).map(({ status, reply_to }) => [status, reply_to]), [["unattended", 21]]);
});

Deno.test("a requester is notified when a dependency's requester and worker have both disconnected", async () => {
  await using local = await openLocalMailbox();
  const [first, second] = [await local.chat("first"), await local.chat("second")];
  const worker = await local.chat("worker", MEMBER);
  await first.send(JOB);
  await second.send({ ...JOB, needs: [1] });
  await worker.claim();
  await closeChat(local, worker);
  assert.deepEqual(await readNotices(second), []);
  await closeChat(local, first);
  assert.match((await readNotices(second))[0].text, /other chat's request that holds #2/);
  assert.deepEqual(await readNotices(second), []);

  const back = await local.chat("worker");
  await back.send({ replyTo: 1, status: "done" });
  await closeChat(local, back);
  assert.match((await readNotices(second))[0].text, /could start on #2/);
});
