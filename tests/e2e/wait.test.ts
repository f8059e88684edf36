import assert from "node:assert/strict";
import { openTestMailbox, TRANSPORTS } from "../support/chat.ts";
import { getMessageIds, getMessageTexts, startLongPoll, testEachTransport } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

testEachTransport(
  "a wait returns existing or arriving mail, and otherwise times out without an error",
  async (mail) => {
    const [ana, bob] = await mail.chats("ana", "bob");
    await ana.send({ to: "bob", text: "early" });
    assert.deepEqual(getMessageTexts(await bob.inbox({ wait: 40 })), ["early"]);

    const waiting = await startLongPoll(bob, "inbox");
    await ana.send({ to: "human", text: "for someone else" });
    await ana.send({ to: "bob", text: "late" });
    assert.deepEqual(getMessageTexts(await waiting.result), ["late"]);

    const [empty, unanswered] = await Promise.all([
      bob.inbox({ wait: 1 }),
      ana.send({ to: "human", text: "anyone?", wait: 1 }),
    ]);
    assert.deepEqual([empty.messages, unanswered.id, unanswered.reply], [[], 4, undefined]);
  },
);

testEachTransport("a cancelled wait leaves the next message unread", async (mail) => {
  const [ana, bob] = await mail.chats("ana", "bob");
  const reading = await startLongPoll(bob, "inbox");
  await reading.cancel();
  await assert.rejects(reading.result, /abort/i);
  await ana.send({ to: "bob", text: "after the cancel" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["after the cancel"]);

  const asking = await startLongPoll(bob, "send", { to: "ana", text: "question" });
  const [question] = getMessageIds(await ana.inbox({ wait: 40 }));
  await asking.cancel();
  await ana.send({ reply_to: question, text: "late answer" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["late answer"]);
});

testEachTransport("a cancel that arrives after its call has finished undoes nothing", async (mail) => {
  const [ana, bob] = await mail.chats("ana", "bob");
  await ana.send({ to: "bob", text: "first" });
  assert.deepEqual(getMessageTexts(await bob.inbox({ wait: 5 })), ["first"]);
  // Each client has made three requests, numbered from 0: initialize, register and the call above.
  for (const { client } of [ana, bob]) {
    for (const requestId of [0, 1, 2]) {
      await client.notification({ method: "notifications/cancelled", params: { requestId } });
    }
  }
  assert.deepEqual(getMessageTexts(await bob.inbox()), []);

  const waiting = await startLongPoll(bob, "inbox");
  await ana.send({ to: "bob", text: "second" });
  assert.deepEqual(getMessageTexts(await waiting.result), ["second"]);
  assert.deepEqual(getMessageTexts(await bob.inbox({ view: "all" })), ["first", "second"]);
});

testEachTransport("a send's wait skips working statuses, returns the answer and marks only that read", async (mail) => {
  const [ana, bob] = await mail.chats("ana", "bob");
  await bob.send({ to: "ana", text: "old news" });
  const asking = ana.send({ to: "bob", text: "open port 8443", request: true, wait: 40 });
  const [id] = getMessageIds(await bob.inbox({ wait: 40 }));
  await bob.send({ reply_to: id, text: "on it", status: "working" });
  await bob.send({ reply_to: id, text: "it is open", status: "done" });

  const { reply } = await asking;
  assert.deepEqual([reply.from, reply.text, reply.status, reply.reply_to], ["bob", "it is open", "done", id]);
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["old news", "on it"]);
});

testEachTransport("two chats that ask each other concurrently do not deadlock", async (mail) => {
  const [ana, bob] = await mail.chats("ana", "bob");
  // The client times out long before the wait would.
  const sendRequest = (chat, to) => chat.send({ to, text: `for ${to}`, request: true, wait: 50 }, { timeout: 25_000 });

  async function askAndAnswer(chat, other) {
    const asked = await sendRequest(chat, other);
    const [owed] = getMessageIds(await chat.inbox({ view: "open" }));
    await chat.send({ reply_to: owed, text: "answered", status: "done" });
    return asked.id;
  }

  const asked = await Promise.all([askAndAnswer(ana, "bob"), askAndAnswer(bob, "ana")]);
  for (const id of asked) assert.equal((await ana.thread({ id })).messages[0].state, "done");
});

Deno.test("a wait reports progress over every transport, so that the client does not time out", async () => {
  await Promise.all(TRANSPORTS.map(async (transport) => {
    await using sandbox = createSandbox();
    const bob = await (await openTestMailbox(sandbox, transport)).chat("bob");
    const sends = [];
    const onprogress = () => sends.push(bob.send({ to: "bob", text: "progress was reported", key: "once" }));
    assert.deepEqual(getMessageTexts(await bob.inbox({ wait: 40 }, { onprogress })), ["progress was reported"]);
    await Promise.all(sends);
  }));
});
