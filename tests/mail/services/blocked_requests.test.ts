// Each way in which a request can end or become blocked is reported to the chat that waits for it.
import assert from "node:assert/strict";
import { purgeNamespace } from "../../../lib/mail/backup/purge.ts";
import { forgetChatByAddress } from "../../../lib/mail/commands/chats/forget_chat.ts";
import { awaitReply } from "../../../lib/mail/commands/inbox/await_reply.ts";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { hasUrgentMailSince } from "../../../lib/mail/model/wake_policy.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { getCounters } from "../../../lib/mail/storage/counters.ts";
import { getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const TASK = { to: ["ana"], request: true };
const listStates = ({ requests }) => requests.map(({ id, state }) => [id, state]);
const waitForRequests = ({ mailbox }, { context }, requestIds, wait = 5) =>
  awaitRequests(mailbox, { context, id: "1" }, { for: requestIds, wait });
const waitForReply = ({ mailbox }, { context }, sent) => awaitReply(mailbox, { context, id: "1" }, sent, 5);

async function isDueAWake({ mailbox }, chat) {
  const counters = await mailbox.store.read((reader) => getCounters(reader, chat));
  return hasUrgentMailSince(counters, counters.lastNotifiedId);
}

/** Runs a step once the wait has found no mail and has subscribed. */
async function runDuringWait({ mailbox: { store } }, wait, step) {
  const [{ listen }, listening] = [store, Promise.withResolvers()];
  store.listen = (...args) => (listening.resolve(), listen(...args));
  const result = wait();
  await Promise.race([listening.promise, result.then(() => assert.fail("It did not wait."))]);
  store.listen = listen;
  await step();
  return await result;
}

/** #3 depends on #2, which depends on #1. */
async function createDependencyChain(local, options) {
  const [lead, ana] = [await local.chat("lead", options), await local.chat("ana")];
  await lead.send(TASK);
  await lead.send({ ...TASK, needs: [1] });
  return { lead, ana, last: await lead.send({ ...TASK, needs: [2] }) };
}

for (const [who, isCommand] of [["chat", false], ["script", true]]) {
  Deno.test(`a ${who}'s wait for the last of a chain ends when the first fails, and does not restart`, async () => {
    await using local = await openLocalMailbox();
    const { lead, ana } = await createDependencyChain(local, { isCommand });
    const ended = await runDuringWait(
      local,
      () => waitForRequests(local, lead, [3]),
      () => ana.send({ replyTo: 1, status: "failed" }),
    );
    for (const { timed_out, requests } of [ended, await waitForRequests(local, lead, [3])]) {
      assert.equal(timed_out, undefined);
      assert.deepEqual(requests.map(({ id, blocked_by }) => [id, blocked_by]), [[2, [1]], [3, undefined]]);
    }
  });

  Deno.test(`a ${who}'s wait for a reply ends when a failed dependency blocks the request`, async () => {
    await using local = await openLocalMailbox();
    const { lead, ana } = await createDependencyChain(local, { isCommand });
    const second = await lead.send({ ...TASK, needs: [1] });
    const failFirstRequest = () => ana.send({ replyTo: 1, status: "failed" });
    const { timed_out, request } = await runDuringWait(
      local,
      () => waitForReply(local, lead, second),
      failFirstRequest,
    );
    assert.deepEqual([timed_out, request.blocked_by], [undefined, [1]]);
  });
}

Deno.test("a wait for a reply ends when another request of the chat needs input or is blocked by a failure", async () => {
  await using local = await openLocalMailbox();
  const { lead, ana, last } = await createDependencyChain(local);
  for (const [status, interruption] of [["needs_input", 4], ["failed", 6]]) {
    const ended = await runDuringWait(
      local,
      () => waitForReply(local, lead, last),
      () => ana.send({ replyTo: 1, status }),
    );
    assert.equal(ended.interrupted_by, interruption);
    await lead.inbox();
  }
});

Deno.test("a requester is woken when a dependency's last assignee completes and another's failure blocks the dependent", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana, bob] = [await local.chat("lead"), await local.chat("ana"), await local.chat("bob")];
  await lead.send({ ...TASK, to: ["ana", "bob"] });
  await lead.send({ ...TASK, needs: [1] });
  await ana.send({ replyTo: 1, status: "failed" });
  await lead.inbox();
  assert.equal((await waitForRequests(local, lead, "all", 0.001)).timed_out, true);
  await bob.send({ replyTo: 1, status: "done" });
  assert.ok(await isDueAWake(local, "lead"));
});

Deno.test("closing a request in a reply to another chat notifies the requester without that reply's text", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana] = [await local.chat("lead"), await local.chat("ana")];
  await Promise.all([lead.send(TASK), lead.send(TASK)]);
  assert.equal((await waitForRequests(local, lead, "all", 0.001)).timed_out, true);
  await ana.send({ replyTo: 1, to: ["human"], status: "done", text: "private" });
  assert.equal(await isDueAWake(local, "lead"), false);

  const question = await ana.send({ replyTo: 2, to: ["human"] });
  const answer = await local.human.send({ replyTo: question.id });
  await ana.send({ replyTo: answer.id, status: "failed", text: "private" });
  assert.ok(await isDueAWake(local, "lead"));
  const result = await waitForRequests(local, lead, "all");
  assert.deepEqual(listStates(result), [[1, "done"], [2, "failed"]]);
  assert.deepEqual(result.messages.map(({ notice, status }) => [notice, status]), [[true, "done"], [true, "failed"]]);
  assert.doesNotMatch(JSON.stringify(result), /private/);
});

Deno.test("a request is not reopened for a forgotten chat", async () => {
  await using local = await openLocalMailbox();
  const [lead, ana] = [await local.chat("lead"), await local.chat("ana"), await local.chat("bob")];
  await lead.send(TASK);
  await lead.send({ ...TASK, to: ["ana", "bob"] });
  await closeSession(local.mailbox, ana.context.session.id);
  await forgetChatByAddress(local.mailbox, local.human.context, "ana", true);

  await assert.rejects(lead.send({ replyTo: 1, status: "open" }), { code: "unknown_chat", message: /forgotten/ });
  assert.deepEqual((await lead.send({ replyTo: 2, status: "open" })).answers.owed_by, ["bob"]);
  assert.equal((await local.chat("ana")).registered.owed, 0);
});

Deno.test("a purge notifies the requester of each request that depended on a deleted one", async () => {
  await using local = await openLocalMailbox();
  const [lead, bob] = [await local.chat("lead"), await local.chat("bob"), await local.chat("ana")];
  await bob.send(TASK);
  await lead.send({ ...TASK, needs: [1] });
  await closeSession(local.mailbox, bob.context.session.id);
  await purgeNamespace(local.mailbox, "bob", true);

  assert.ok(await isDueAWake(local, "lead"));
  const inbox = await lead.inbox();
  assert.deepEqual([getMessageIds(inbox), inbox.messages[0].reply_to, inbox.messages[0].status], [[3], 2, "held"]);
});
