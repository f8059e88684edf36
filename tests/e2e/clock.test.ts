import assert from "node:assert/strict";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createFakeClock, HOUR_MS, MINUTE_MS } from "../support/clock.ts";
import { getMessageIds, getMessageTexts, startLongPoll } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";

const getChatStatus = async (chat, name) =>
  (await chat.listChats({ include_inactive: true })).chats.find((entry) => entry.name === name).status;

async function connectTwoChats(sandbox) {
  const clock = createFakeClock(sandbox);
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, ...clock.options })),
  );
  return { clock, ana, bob };
}

Deno.test("a clock jump in either direction changes neither the message order nor the duration of a wait", async () => {
  await using sandbox = createSandbox();
  const { clock, ana, bob } = await connectTwoChats(sandbox);
  for (const shift of [0, -24 * HOUR_MS, 365 * 24 * HOUR_MS, 0]) {
    const waiting = await startLongPoll(bob, "inbox");
    clock.shift(shift);
    await ana.send({ to: "bob", text: `at ${shift}` });
    assert.deepEqual(getMessageTexts(await waiting.result), [`at ${shift}`]);
  }
  assert.deepEqual(getMessageIds(await bob.inbox({ view: "all" })), [1, 2, 3, 4]);

  const short = await startLongPoll(bob, "inbox", { wait: 1 });
  clock.shift(-HOUR_MS);
  assert.deepEqual(getMessageTexts(await short.result), []);
});

Deno.test("a heartbeat written while the clock was wrong does not keep a silent chat active", async () => {
  await using sandbox = createSandbox();
  const { clock, ana, bob } = await connectTwoChats(sandbox);
  clock.shift(365 * 24 * HOUR_MS);
  await bob.inbox();
  clock.shift(0);
  await bob.inbox();
  clock.shift(HOUR_MS);
  assert.equal(await getChatStatus(ana, "bob"), "idle");
});

testOnPosix(
  "after an overnight suspend a local chat is idle and keeps its name and wait, and an idempotency key has expired",
  async () => {
    await using sandbox = createSandbox();
    const { clock, ana, bob } = await connectTwoChats(sandbox);
    const draft = { to: "human", text: "nightly report", key: "report" };
    await ana.send(draft);
    const waiting = await startLongPoll(bob, "inbox");
    // A wait polls once more after it starts. This call completes after that poll.
    await bob.inbox({ peek: true });

    for (const { child } of [ana, bob]) child.kill("SIGSTOP");
    clock.shift(23 * HOUR_MS);
    for (const { child } of [ana, bob]) child.kill("SIGCONT");
    assert.equal(await getChatStatus(ana, "bob"), "idle");
    await assertErrorCode(ana.register({ name: "bob" }), "name_taken");
    assert.equal((await ana.send(draft)).id, 1);
    await ana.send({ to: "*", text: "good morning" });
    assert.deepEqual(getMessageTexts(await waiting.result), ["good morning"]);
    await bob.inbox();
    assert.equal(await getChatStatus(ana, "bob"), "active");

    clock.shift(25 * HOUR_MS);
    assert.equal((await ana.send(draft)).id, 3);
  },
);

Deno.test("a silent HTTP chat keeps its name for 30 minutes, and gets an error if it has lost it since", async () => {
  await using sandbox = createSandbox();
  const clock = createFakeClock(sandbox);
  const server = await startServer(sandbox, clock.options);
  // An open notification stream would count as a heartbeat.
  const fetchWithoutStream = (url, init) =>
    init.method === "GET" ? new Response(null, { status: 405 }) : fetch(url, init);
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectHttpChat(sandbox, server, { name, fetch: fetchWithoutStream })),
  );
  clock.shift(28 * MINUTE_MS);
  await assertErrorCode(ana.register({ name: "bob" }), "name_taken");

  clock.shift(32 * MINUTE_MS);
  assert.equal(await getChatStatus(ana, "bob"), "inactive");
  await ana.register({ name: "bob" });
  assert.match((await assertErrorCode(bob.inbox(), "replaced")).message, /bob/);
});

Deno.test("a chat resumes after a suspend with its name and the mail that arrived meanwhile", async () => {
  await using sandbox = createSandbox();
  const clock = createFakeClock(sandbox);
  const server = await startServer(sandbox, clock.options);
  const ana = await connectStdioChat(sandbox, { name: "ana", ...clock.options });
  const sleepers = [
    await connectHttpChat(sandbox, server, { name: "bob" }),
    await connectRemoteChat(sandbox, server, { name: "cy", ...clock.options }),
  ];
  clock.shift(9 * HOUR_MS);
  await ana.send({ to: ["bob", "cy"], text: "overnight" });
  for (const chat of sleepers) {
    assert.deepEqual(getMessageTexts(await chat.inbox()), ["overnight"]);
    assert.equal(await getChatStatus(ana, chat.name), "active");
  }
});
