import assert from "node:assert/strict";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { superviseRequests } from "../../../lib/mail/services/requests/supervision.ts";
import { MINUTE_MS } from "../../support/clock.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const MEMBER = { groups: ["workers"] };

const closeChat = ({ mailbox }, { context }) => closeSession(mailbox, context.session.id);
const readNotices = async (lead) =>
  (await lead.inbox()).messages.map(({ status, text }) => [status, text.match(/#\d+/g)]);

Deno.test("a requester is notified once each time the last member stops while jobs are queued", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1, w2] = [await local.chat("lead"), await local.chat("w1", MEMBER), await local.chat("w2", MEMBER)];
  await Promise.all([lead.send(JOB), lead.send(JOB)]);
  await lead.send({ ...JOB, needs: [1] });
  await closeChat(local, w1);
  assert.deepEqual(await readNotices(lead), []);
  await closeChat(local, w2);
  assert.deepEqual([await readNotices(lead), await readNotices(lead)], [[["unattended", ["#1", "#2"]]], []]);

  local.clock.ms++;
  await closeChat(local, await local.chat("w3", MEMBER));
  assert.deepEqual(await readNotices(lead), [["unattended", ["#1", "#2"]]]);
});

Deno.test("a requester gets no notice that repeats its send result, but one for a job unblocked with no worker", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana] = [await local.chat("lead"), await local.chat("ana")];
  await lead.send({ to: ["ana"], request: true });
  await lead.send({ ...JOB, needs: [1] });
  await lead.send(JOB);
  await lead.send({ replyTo: 3, status: "cancelled" });
  await lead.send({ replyTo: 3, status: "open" });
  assert.deepEqual(await readNotices(lead), []);
  await ana.send({ replyTo: 1, status: "done" });
  await lead.inbox();
  assert.deepEqual(await readNotices(lead), [["unattended", ["#2", "#3"]]]);
});

Deno.test("a member that restarts quickly causes no notice to the requester", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  await lead.send(JOB);
  await closeChat(local, worker);
  assert.equal((await superviseRequests(local.mailbox, "lead", 3_000)).hasReported, false);
  local.clock.ms += 2_000;
  await local.chat("worker");
  local.clock.ms += 2_000;
  assert.equal((await superviseRequests(local.mailbox, "lead", 3_000)).hasReported, false);
});

Deno.test("a named chat that stops before it starts is reported once", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana] = [await local.chat("lead"), await local.chat("ana")];
  await lead.send({ to: ["ana"], request: true });
  await closeChat(local, ana);
  assert.deepEqual([await readNotices(lead), await readNotices(lead)], [[["unattended", ["#1"]]], []]);
});

Deno.test("a requester is notified once of a job that running members leave unclaimed for ten minutes", async () => {
  await using local = await openLocalMailbox();
  const [lead, w1] = [await local.chat("lead"), await local.chat("w1", MEMBER), await local.chat("w2", MEMBER)];
  const readNoticesAfter = (minutes) => (local.clock.ms += minutes * MINUTE_MS, readNotices(lead));
  await readNoticesAfter(11);
  await lead.send(JOB);
  assert.deepEqual(await readNoticesAfter(9), []);
  assert.ok((await superviseRequests(local.mailbox, "lead", 3_000)).retryAfterMs <= MINUTE_MS);
  assert.deepEqual([await readNoticesAfter(1), await readNoticesAfter(1)], [[["unattended", ["#1"]]], []]);

  // A member that is working on one job has no start timeout for the next.
  await w1.claim();
  const { id } = await lead.send(JOB);
  assert.deepEqual(await readNoticesAfter(15), []);
  await w1.send({ replyTo: 1, status: "done" });
  await lead.inbox();
  assert.deepEqual([await readNoticesAfter(9), await readNoticesAfter(1)], [[], [["unattended", [`#${id}`]]]]);
});

Deno.test("a waiting requester is notified of a request that a running chat leaves unread for ten minutes", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana] = [await local.chat("lead"), await local.chat("ana"), await local.chat("bob")];
  const wait = async (minutes) => {
    local.clock.ms += minutes * MINUTE_MS;
    const { messages } = await awaitRequests(local.mailbox, { context: lead.context, id: "1" }, {
      for: "all",
      wait: 0.05,
    });
    return messages.filter(({ notice }) => notice).map(({ text }) => text.match(/#\d+/g));
  };
  await lead.send({ to: ["ana"], request: true });
  await lead.send({ to: ["bob"], needs: [1] });
  await lead.send({ to: ["human"], request: true });
  await ana.inbox();
  assert.deepEqual(await wait(12), []);
  await ana.send({ replyTo: 1, status: "done" });
  assert.deepEqual([await wait(9), await wait(1), await wait(1)], [[], [["#2"]], []]);
});

Deno.test("a claim that finds no job reports the number of held jobs", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER), await local.chat("ana")];
  await lead.send({ to: ["ana"], request: true });
  await Promise.all([lead.send({ ...JOB, needs: [1] }), lead.send({ ...JOB, needs: [1] })]);
  assert.equal((await worker.claim()).held_jobs, 2);
  await lead.send({ replyTo: 2, status: "cancelled" });
  assert.equal((await worker.claim()).held_jobs, 1);
  await lead.send({ replyTo: 3, status: "open" });
  await worker.claim();
  assert.equal((await worker.claim()).held_jobs, undefined);
});
