import assert from "node:assert/strict";
import { awaitReply } from "../../../lib/mail/commands/inbox/await_reply.ts";
import { createRange } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

Deno.test("a member who rejected a job cannot claim it once it has been cancelled", async () => {
  await using local = await openLocalMailbox();
  const [one] = await Promise.all(["one", "two"].map((name) => local.chat(name, { groups: ["workers"] })));
  const { id } = await local.human.send({ to: ["#workers"], request: true });
  await one.send({ replyTo: id, status: "rejected" });
  await local.human.send({ replyTo: id, status: "cancelled" });
  await assert.rejects(one.send({ replyTo: id, status: "working" }), { code: "request_closed", message: /cancelled/ });
  assert.equal((await one.inbox({ view: "open" })).owed, 0);
});

Deno.test("a request whose record is nearly full can still be cancelled", async () => {
  await using local = await openLocalMailbox();
  const to = createRange(200).map((n) => String(n).padStart(40, "n"));
  await Promise.all(to.map((name) => local.chat(name)));
  for (let chars = 17_900; chars <= 18_600; chars += 100) {
    const { id } = await local.human.send({ to, request: true, text: "語".repeat(chars) });
    const { answers } = await local.human.send({ replyTo: id, status: "cancelled" });
    assert.equal(answers.state, "cancelled");
  }
});

for (const reports of [1, 250]) {
  Deno.test(`a wait that first polls after ${reports} working statuses and a done returns the done`, async () => {
    await using local = await openLocalMailbox();
    const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
    const sent = await ana.send({ to: ["bob"], request: true });
    await Promise.all(createRange(reports).map(() => bob.send({ replyTo: sent.id, status: "working" })));
    const done = await bob.send({ replyTo: sent.id, status: "done" });
    const { reply } = await awaitReply(local.mailbox, { context: ana.context, id: "1" }, sent, 5);
    assert.deepEqual([reply.id, reply.status], [done.id, "done"]);
  });
}

for (const later of [0, 199, 450]) {
  Deno.test(`a wait returns a reply with status working that closes the request, before ${later} others`, async () => {
    await using local = await openLocalMailbox();
    const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
    const sent = await ana.send({ to: ["bob"], request: true });
    await bob.send({ replyTo: sent.id, status: "working" });
    const last = await bob.send({ replyTo: sent.id, status: "done", statusLabel: "working" });
    await Promise.all(createRange(later).map(() => bob.send({ to: ["*"] })));
    const { reply, unread } = await awaitReply(local.mailbox, { context: ana.context, id: "1" }, sent, 1);
    assert.deepEqual([reply?.id, unread], [last.id, later + 1]);
  });
}
