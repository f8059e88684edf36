import assert from "node:assert/strict";
import { join } from "node:path";
import { assertErrorCode, connectStdioChat, openTestMailbox } from "../support/chat.ts";
import { getMessageTexts, startLongPoll, testEachTransport, testWithMailbox } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const getStatusByName = ({ chats }) => Object.fromEntries(chats.map(({ name, status }) => [name, status]));

testWithMailbox("an invalid or reserved name is refused", async (mail) => {
  const chat = await mail.chat();
  for (const name of ["human", "Human", "", "*", "a/b", "a\nb:", "x".repeat(65)]) {
    await assertErrorCode(chat.register({ name }), /^human$/i.test(name) ? "name_reserved" : "bad_name");
  }
  assert.match((await assertErrorCode(chat.inbox({ chat: "human" }), "not_holder")).message, /register/);
});

testEachTransport(
  "a second live session cannot register a name in use, and gets an available name suggested",
  async (mail) => {
    const backend = await mail.chat("backend", { register: { description: "the API server" } });
    const second = await mail.chat();
    const { message } = await assertErrorCode(second.register({ name: "Backend" }), "name_taken");
    assert.match(message, /the API server/);
    assert.match(message, /takeover/);
    const [free] = message.match(/backend-\w+/i);
    await assertErrorCode(second.inbox({ chat: "Backend" }), "not_holder");

    await second.register({ name: free });
    await second.send({ to: "backend", text: "for the first" });
    await assertErrorCode(second.inbox({ chat: "Backend" }), "not_holder");
    await assertErrorCode(second.send({ chat: "Backend", to: "human", text: "in another's name" }), "not_holder");
    assert.deepEqual(getMessageTexts(await backend.inbox()), ["for the first"]);
  },
);

testEachTransport("a takeover moves the name and its mail, and the previous session is notified", async (mail) => {
  const [ana, old] = await mail.chats("ana", "backend");
  const waiting = await startLongPoll(old, "inbox");
  const successor = await mail.chat("backend", { register: { takeover: true } });
  await ana.send({ to: "backend", text: "for whoever is backend" });

  assert.match((await assertErrorCode(waiting.result, "replaced")).message, /backend/);
  assert.match((await assertErrorCode(old.send({ to: "ana", text: "from the past" }), "replaced")).message, /backend/);
  await old.close();
  assert.deepEqual(getMessageTexts(await successor.inbox()), ["for whoever is backend"]);
  assert.equal(getStatusByName(await ana.listChats()).backend, "active");
});

testWithMailbox("one session registers several names, and unregistering one keeps its mail", async (mail) => {
  const [ana, lead] = await mail.chats("ana", "lead");
  await lead.register({ name: "test runner" });
  await lead.send({ to: "ana", text: "from the first", chat: "lead" });
  await lead.send({ to: "ana", text: "from the second", chat: "Test-Runner" });
  assert.deepEqual((await ana.inbox()).messages.map(({ from }) => from), ["lead", "test-runner"]);

  await ana.send({ to: "test-runner", text: "kept" });
  assert.deepEqual(getMessageTexts(await lead.inbox({ chat: "lead" })), []);
  await lead.register({ name: "test-runner", leave: true });
  await assertErrorCode(lead.inbox({ chat: "test-runner" }), "not_holder");
  assert.equal(getStatusByName(await ana.listChats())["test-runner"], undefined);
  assert.equal(getStatusByName(await ana.listChats({ include_inactive: true }))["test-runner"], "inactive");

  assert.equal((await ana.register({ name: "test-runner" })).unread, 1);
  assert.deepEqual(getMessageTexts(await ana.inbox({ chat: "test-runner" })), ["kept"]);
});

testEachTransport("a closed chat still receives mail, and the send result reports it as away", async (mail) => {
  const [ana, bob] = await Promise.all([mail.chat("ana", { output: "text" }), mail.chat("bob")]);
  await bob.close();
  assert.match(await ana.send({ to: "bob", text: "when you are back" }), /inactive/);
  const back = await mail.chat("bob");
  assert.equal(back.registered.unread, 1);
  assert.deepEqual(getMessageTexts(await back.inbox()), ["when you are back"]);
});

for (const transport of ["stdio", "remote"]) {
  Deno.test(`a killed chat regains its name and mail immediately on restart (${transport})`, async () => {
    await using sandbox = createSandbox();
    const mail = await openTestMailbox(sandbox, transport);
    const [ana, backend] = await mail.chats("ana", "backend");
    await backend.kill();
    await ana.send({ to: "backend", text: "while you were dead" });
    const again = await mail.chat("backend");
    assert.deepEqual([again.registered.name, again.registered.unread], ["backend", 1]);
    assert.deepEqual(getMessageTexts(await again.inbox()), ["while you were dead"]);
  });
}

Deno.test("a name with unread mail is not implicitly assigned to a chat in another directory", async () => {
  await using sandbox = createSandbox();
  const elsewhere = join(sandbox.home, "other");
  await Deno.mkdir(elsewhere);
  const [ana, backend] = await (await openTestMailbox(sandbox, "stdio")).chats("ana", "backend");
  await backend.close();
  await ana.send({ to: "backend", text: "for the first project" });

  const stranger = await connectStdioChat(sandbox, { cwd: elsewhere });
  const { message } = await assertErrorCode(stranger.register({ name: "backend" }), "name_taken");
  assert.ok(message.includes(sandbox.project) && message.includes("takeover"), message);
  assert.equal((await stranger.register({ name: "backend", takeover: true })).unread, 1);
  assert.equal((await ana.listChats()).chats.find(({ name }) => name === "backend").cwd, elsewhere);
});

Deno.test("exactly one of several concurrent registrations of a name succeeds", async () => {
  await using sandbox = createSandbox();
  const chats = await Promise.all(Array.from({ length: 6 }, () => connectStdioChat(sandbox)));
  const outcomes = await Promise.allSettled(chats.map((chat) => chat.register({ name: "backend" })));
  assert.equal(outcomes.filter(({ status }) => status === "fulfilled").length, 1);
  for (const { reason } of outcomes) if (reason) assert.match(reason.message, /takeover/);
});

Deno.test("a client that shares one server among conversations gets a new name for a call without the chat argument", async () => {
  await using sandbox = createSandbox();
  const shared = await connectStdioChat(sandbox, { name: "first", clientName: "opencode" });
  assert.deepEqual((await shared.inbox()).named, { name: "opencode-project", shared: true });
  assert.equal((await shared.inbox({ chat: "first" })).chat, "first");
});
