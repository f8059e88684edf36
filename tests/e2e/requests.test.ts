import assert from "node:assert/strict";
import { assertErrorCode } from "../support/chat.ts";
import { getMessageIds, testEachTransport, testWithMailbox } from "../support/mail.ts";

const listPendingIds = async (chat) => getMessageIds(await chat.inbox({ view: "open" }));
const findSentMessage = async (chat, id) =>
  (await chat.inbox({ view: "sent" })).messages.find((message) => message.id === id);

testEachTransport("a request is pending until a status anywhere in its thread closes it", async (mail) => {
  const [ana, bob] = await mail.chats("ana", "bob");
  const { id } = await ana.send({ to: "bob", text: "open a port", request: true });
  assert.deepEqual((await findSentMessage(ana, id)).read_by, []);
  await bob.inbox();
  const { state, read_by, owed_by } = await findSentMessage(ana, id);
  assert.deepEqual([state, read_by, owed_by], ["open", ["bob"], [{ name: "bob", status: "active" }]]);

  await bob.send({ reply_to: id, text: "hm" });
  assert.equal((await findSentMessage(ana, id)).state, "open");
  await bob.send({ reply_to: id, text: "on it", status: "working" });
  assert.equal((await findSentMessage(ana, id)).state, "working");
  const question = await bob.send({ reply_to: id, text: "which?", status: "needs_input" });
  assert.equal((await findSentMessage(ana, id)).state, "needs_input");
  const answer = await ana.send({ reply_to: question.id, text: "8443" });
  assert.deepEqual([await listPendingIds(bob), await listPendingIds(ana)], [[id], []]);

  const unknown = await assertErrorCode(
    bob.send({ reply_to: answer.id, text: "fertig", status: "erledigt" }),
    "bad_status",
  );
  assert.match(unknown.message, /needs_input.*done.*failed.*rejected/s);
  await bob.send({ reply_to: answer.id, text: "it is open", status: "done" });
  assert.deepEqual([await listPendingIds(bob), (await findSentMessage(ana, id)).state], [[], "done"]);
  await assertErrorCode(bob.send({ reply_to: id, text: "or not", status: "failed" }), "request_closed");
  assert.deepEqual(getMessageIds(await ana.thread({ id })), [1, 2, 3, 4, 5, 6], "refused replies are not stored");
});

testWithMailbox("only the sender cancels or reopens a request, and only a recipient closes it", async (mail) => {
  const [ana, bob, cy] = await mail.chats("ana", "bob", "cy");
  const { id } = await ana.send({ to: "bob", text: "review this", request: true });
  await assertErrorCode(bob.send({ reply_to: id, text: "never mind", status: "cancelled" }), "bad_status");
  await assertErrorCode(cy.send({ reply_to: id, text: "not mine", status: "done" }), "bad_status");
  await ana.send({ reply_to: id, text: "never mind", status: "cancelled" });
  assert.deepEqual([await listPendingIds(bob), (await findSentMessage(ana, id)).state], [[], "cancelled"]);

  await assertErrorCode(bob.send({ reply_to: id, text: "but I want to", status: "open" }), "bad_status");
  await ana.send({ reply_to: id, text: "after all", status: "open" });
  assert.deepEqual(await listPendingIds(bob), [id]);
  await bob.send({ reply_to: id, text: "it does not build", status: "failed" });
  assert.deepEqual([await listPendingIds(bob), (await findSentMessage(ana, id)).state], [[], "failed"]);
  assert.match(
    (await assertErrorCode(bob.send({ to: "ana", text: "which one?", status: "done" }), "bad_arguments")).message,
    /reply_to/,
  );
});

testWithMailbox("a request to several chats is pending for each, across a restart", async (mail) => {
  const [ana, bob, cy] = await mail.chats("ana", "bob", "cy");
  const { id } = await ana.send({ to: ["bob", "cy"], text: "update your branch", request: true });
  await bob.send({ reply_to: id, text: "updated", status: "done" });
  await cy.inbox();
  await cy.close();
  assert.deepEqual(await listPendingIds(bob), []);
  assert.deepEqual((await findSentMessage(ana, id)).owed_by, [{ name: "cy", status: "inactive" }]);

  const cleared = await mail.chat("cy", { output: "text" });
  assert.match(cleared.registered, /1 (open )?request/);
  assert.match(await cleared.inbox(), /1 (open )?request/);
  await cleared.send({ reply_to: id, text: "updated", status: "done" });
  assert.equal((await findSentMessage(ana, id)).state, "done");
});
