// A worker is notified of each job and its related messages, and a token can read exactly those.
import assert from "node:assert/strict";
import { forgetChatByAddress } from "../../../lib/mail/commands/chats/forget_chat.ts";
import { findMessagePart } from "../../../lib/mail/commands/history/find_message_part.ts";
import { readThread } from "../../../lib/mail/commands/history/read_thread.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { beginCall } from "../../../lib/mail/services/identity/actor.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { createTestContext } from "../../support/call_context.ts";
import { getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const MEMBER = { groups: ["workers"] };
const FILE = { text: "", files: [{ name: "spec.txt", bytes: new TextEncoder().encode("the spec") }] };

/** A web chat's token, each of whose calls may come in a new session. */
async function createWebWorker(local) {
  const { token } = await createToken(local.mailbox, "web", MEMBER);
  const principal = { kind: "token", name: "web", hash: hashSha256(token) };
  await local.chat("web", { ...MEMBER, principal, isCommand: true });
  return local.connection({ principal });
}

async function listReadableIds({ mailbox }, { context }, candidates) {
  const isHidden = (error) => error.code === "unknown_message" ? [] : Promise.reject(error);
  return (await Promise.all(candidates.map((id) => findMessagePart(mailbox, context, { id }).then(() => id, isHidden))))
    .flat();
}

const runStopHook = ({ mailbox }) =>
  handleHook(mailbox, createTestContext(), { event: "stop", conversation: "c", wakeBudget: 20 });

Deno.test("a job reports a file on a note or a dependency's reply, and leaves that note unread", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  await lead.send(JOB);
  await lead.send({ ...JOB, needs: [1] });
  const reply = await worker.send({ replyTo: 1, status: "done", ...FILE });
  const note = await lead.send({ replyTo: 2, ...FILE });
  const { messages: [{ needs, notes }], unread } = await worker.claim();
  assert.deepEqual(needs[0].reply, { id: reply.id, text: "", more: true });
  assert.deepEqual([notes, unread], [[{ id: note.id, text: "", more: true }], 1]);
});

Deno.test("a token reads only a claimable job, its notes and its dependencies' replies", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana, web] = [await local.chat("lead"), await local.chat("ana", MEMBER), await createWebWorker(local)];
  const all = [1, 2, 3, 4, 5, 6, 7];
  await lead.send({ to: ["ana"], request: true });
  await lead.send({ ...JOB, needs: [1] });
  await lead.send({ replyTo: 2, ...FILE });
  await lead.send({ replyTo: 2, to: ["ana"] });
  await lead.send({ to: ["#testers"], request: true });
  await ana.send({ replyTo: 1, status: "working" });
  assert.deepEqual(await listReadableIds(local, web, all), []);

  await ana.send({ replyTo: 1, status: "done", ...FILE });
  assert.deepEqual(await listReadableIds(local, web, all), [2, 3, 7]);
  assert.deepEqual(getMessageIds(await readThread(local.mailbox, web.context, { id: 2 })), [2, 3]);
  await ana.claim();
  assert.deepEqual(await listReadableIds(local, web, all), []);
});

Deno.test("a member that answers a job with a status is notified of the remaining queued jobs", async () => {
  for (const status of ["done", "rejected"]) {
    await using local = await openLocalMailbox();
    const [lead, worker] = [await local.chat("lead"), await local.chat("worker", { ...MEMBER, conversation: "c" })];
    await Promise.all([lead.send(JOB), lead.send(JOB)]);
    assert.equal((await runStopHook(local)).jobs, 2);
    await worker.send({ replyTo: 1, status });
    assert.equal((await runStopHook(local))?.jobs, 1);
    assert.equal(await runStopHook(local), undefined);
  }
});

Deno.test("a resumed member is notified again of a job for which its previous process was woken", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", { ...MEMBER, conversation: "c" })];
  await lead.send(JOB);
  await runStopHook(local);
  await closeSession(local.mailbox, worker.context.session.id);
  await local.mailbox.store.transact((tx) =>
    beginCall(tx, local.mailbox, createTestContext({ sessionId: "next", conversation: "c" }))
  );
  local.clock.ms += 60_000;
  assert.equal((await runStopHook(local))?.jobs, 1);
});

Deno.test("a job unblocked after a newer one is shown in the inbox, and its worker is reminded of it", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", { ...MEMBER, conversation: "c" })];
  const ana = await local.chat("ana");
  await lead.send({ to: ["ana"], request: true });
  await lead.send({ ...JOB, needs: [1] });
  await lead.send(JOB);
  assert.deepEqual(
    [getMessageIds(await worker.inbox()), getMessageIds(await worker.claim()), (await runStopHook(local)).owed],
    [[3], [3], 1],
  );
  await worker.send({ replyTo: 3, status: "done" });

  local.clock.ms++;
  await ana.send({ replyTo: 1, status: "done" });
  assert.deepEqual([getMessageIds(await worker.inbox()), getMessageIds(await worker.inbox())], [[2], []]);
  await worker.claim();
  assert.equal((await runStopHook(local))?.owed, 1);
});

Deno.test("a reopened job can be claimed under the name of its forgotten worker", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", MEMBER)];
  await lead.send(JOB);
  await worker.claim();
  await closeSession(local.mailbox, worker.context.session.id);
  await forgetChatByAddress(local.mailbox, local.human.context, "worker", true);
  await lead.send({ replyTo: 1, status: "open" });
  assert.deepEqual(getMessageIds(await (await local.chat("worker", MEMBER)).claim()), [1]);
});

Deno.test("the requester's follow-up to a held request is shown with it, and a token can read it", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana, web] = [await local.chat("lead"), await local.chat("ana"), await createWebWorker(local)];
  await lead.send({ to: ["ana"], request: true });
  await lead.send({ to: ["ana", "web"], needs: [1] });
  const note = await lead.send({ replyTo: 2, text: "keep the old route" });
  await lead.send({ replyTo: note.id, text: "and its test" });
  assert.deepEqual([note.answers.held_by, await listReadableIds(local, web, [note.id])], [[1], []]);

  await ana.send({ replyTo: 1, status: "done" });
  assert.deepEqual((await ana.inbox()).messages.at(-1).notes.map(({ text }) => text), [
    "keep the old route",
    "and its test",
  ]);
  assert.deepEqual(await listReadableIds(local, web, [note.id]), [note.id]);
});
