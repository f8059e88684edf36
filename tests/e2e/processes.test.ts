import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../support/chat.ts";
import {
  createRange,
  drainInbox,
  getMessageIds,
  getMessageTexts,
  readFullText,
  readInboxHistory,
} from "../support/mail.ts";
import { createSeededRandom } from "../support/random.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

Deno.test("32 processes on a new mailbox lose, duplicate and reorder no message", async () => {
  await using sandbox = createSandbox();
  const chats = await Promise.all(createRange(32).map((n) => connectStdioChat(sandbox, { name: `chat-${n}` })));
  const EACH = 20;
  const sent = [];

  async function write(chat, index) {
    for (const n of createRange(EACH)) {
      const draft = { to: chats[(index + n) % chats.length].name, text: `${chat.name} says ${n}` };
      sent.push({ ...draft, id: (await chat.send(draft)).id });
    }
  }

  async function read(chat) {
    const messages = [];
    while (messages.length < EACH) {
      const page = await chat.inbox({ wait: 50 });
      assert.notDeepEqual(page.messages, [], `${chat.name} has only ${messages.length} messages`);
      messages.push(...page.messages);
    }
    return messages;
  }

  const [received] = await Promise.all([Promise.all(chats.map(read)), ...chats.map(write)]);
  sent.sort((a, b) => a.id - b.id);
  assert.deepEqual(sent.map(({ id }) => id), createRange(32 * EACH));
  for (const [index, chat] of chats.entries()) {
    const got = received[index].map(({ id, to: [to], text }) => ({ id, to, text }));
    assert.deepEqual(got, sent.filter(({ to }) => to === chat.name));
    assert.deepEqual(getMessageIds(await chat.inbox()), []);
    assert.equal(chat.stderr.text(), "");
  }
});

Deno.test("writers killed at random leave every acknowledged message, no partial one and no blocked process", async () => {
  await using sandbox = createSandbox();
  const random = createSeededRandom(9);
  const [first, second] = await Promise.all([
    connectStdioChat(sandbox, { name: "first" }),
    connectStdioChat(sandbox, { name: "second" }),
  ]);
  // Every fourth text is too long for one value of the store.
  const createBody = (label) => `${label}|${"é".repeat(label.endsWith("/3") ? 100_000 : 20)}|${label}`;
  const acknowledged = new Map();

  await Promise.all(
    createRange(3).map(async (slot) => {
      for (const life of createRange(5)) {
        const writer = await connectStdioChat(sandbox, { name: `writer-${slot}` });
        const started = Promise.withResolvers();
        const writing = (async () => {
          for (let n = 0;; n++) {
            const label = `${slot}/${life}/${n}/${n % 4}`;
            acknowledged.set((await writer.send({ to: ["first", "second"], text: createBody(label) })).id, label);
            started.resolve();
          }
        })().catch((error) => error);
        await Promise.race([started.promise, writing]);
        await sleep(random.below(40));
        await writer.kill();
        const error = await writing;
        assert.ok(!error.refused, error.message);
      }
    }),
  );

  const last = await first.send({ to: "second", text: "nobody is blocked" });
  const { messages } = await drainInbox(first);
  assert.deepEqual(getMessageIds({ messages }), createRange(last.id - 1));
  assert.deepEqual(getMessageIds(await drainInbox(second)), createRange(last.id));
  const labels = messages.map(({ text }) => text.split("|")[0]);
  assert.equal(new Set(labels).size, labels.length);
  for (const [id, label] of acknowledged) assert.equal(labels[id - 1], label);
  for (const { id, text, text_chars } of messages) {
    assert.ok(
      (text_chars ? await readFullText(first, id) : text) === createBody(labels[id - 1]),
      `message ${id} is partial`,
    );
  }
});

testOnPosix(
  "a suspended writer causes a clear error in other writers, whose failed writes are never stored",
  async () => {
    await using sandbox = createSandbox();
    const [busy, ana, bob] = await Promise.all(
      ["busy", "ana", "bob"].map((name) => connectStdioChat(sandbox, { name })),
    );
    using lock = await Deno.open(`${sandbox.db}.run/lock`, { write: true });
    let writing = true;
    const writes = (async () => {
      while (writing) await busy.send({ to: "human", text: "busy" });
    })();

    await waitUntil(async () => {
      busy.child.kill("SIGSTOP");
      await sleep(5);
      if (!await lock.tryLock(true)) return true;
      await lock.unlock();
      busy.child.kill("SIGCONT");
    }, "the writer to be stopped while it holds the lock");
    writing = false;

    const blocked = await withTimeout(ana.send({ to: "bob", text: "blocked" }).catch((error) => error), "the error");
    assert.ok(blocked.refused, JSON.stringify(blocked));
    assert.match(blocked.message, /nothing was stored/i);
    assert.match(blocked.message, /stopped|suspended/i);

    busy.child.kill("SIGCONT");
    await writes.catch((error) => assert.ok(error.refused, error.message));
    await ana.send({ to: "bob", text: "afterwards" });
    await ana.close();
    assert.deepEqual(getMessageTexts(await readInboxHistory(bob)), ["afterwards"]);
  },
);
