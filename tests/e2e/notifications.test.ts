import assert from "node:assert/strict";
import { join } from "node:path";
import { NOTIFICATION_THROTTLE_MS } from "../../lib/limits.ts";
import {
  connectHttpChat,
  connectRemoteChat,
  connectStdioChat,
  openTestMailbox,
  startServer,
  TRANSPORTS,
} from "../support/chat.ts";
import { createFakeClock } from "../support/clock.ts";
import { callApi, createToken } from "../support/http.ts";
import { createRange, getMessageIds } from "../support/mail.ts";
import { readDesktopNotifications, recordNotifications, setNotifyCommand } from "../support/notifications.ts";
import { createSandbox } from "../support/sandbox.ts";
import { createConditionalTest, createFakeOsOptions } from "../support/platform.ts";
import { waitUntil } from "../support/timeouts.ts";

const test = createConditionalTest("POSIX");
const QUESTION = { to: "human", text: "Drop the table? $(touch pwned)", request: true };
const runAsUser = (sandbox, ...args) => sandbox.run([...args, "--as", "human", "--json"]);

test("setup enables and disables desktop notifications, also for running chats, and reports it", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana", output: "text" });
  async function sendQuestion() {
    await runAsUser(sandbox, "inbox");
    return await ana.send(QUESTION);
  }
  assert.match((await sandbox.run(["setup", "cursor", "--dry-run"])).stdout, /Notifications are on/);
  assert.match(await sendQuestion(), /the user, who was not notified/);

  await runAsUser(sandbox, "inbox");
  assert.match((await sandbox.run(["setup", "cursor"])).stdout, /Notifications are on.*--no-notify/);
  assert.match(await sendQuestion(), /the user, who was notified/);
  assert.equal(Deno.statSync(join(sandbox.home, ".mcpmessage", "notify.json")).mode & 0o777, 0o600);

  assert.match((await sandbox.run(["setup", "cursor", "--no-notify"])).stdout, /Notifications are off/);
  assert.match(await sendQuestion(), /not notified/);
  const [shown, ...others] = readDesktopNotifications(sandbox);
  assert.deepEqual(others, []);
  assert.match(shown, /ana needs you/);
  assert.doesNotMatch(shown.split(" | ")[0], /Drop/);
  assert.equal((await sandbox.run(["setup", "cursor", "--no-notify", "--notify", "true"])).code, 2);
});

for (const os of ["darwin", "windows"]) {
  test(`on simulated ${os}, the notifier program receives the question's text outside its arguments`, async () => {
    await using sandbox = createSandbox();
    await sandbox.run(["setup", "cursor"]);
    const { stdout } = await sandbox.run(
      ["send", "--as", "ana", "--to", "human", "--request", QUESTION.text],
      createFakeOsOptions(sandbox, os),
    );
    assert.match(stdout, /who was notified/);
    const [args, ...words] = readDesktopNotifications(sandbox)[0].split(" | ");
    assert.deepEqual(words, ["ana needs you", QUESTION.text]);
    assert.match(args, os === "darwin" ? /displayNotification/ : /ToastNotification/);
    assert.doesNotMatch(args, /Drop/);
  });
}

for (const transport of TRANSPORTS) {
  test(`the user's notification command receives a question before its sender waits (${transport})`, async () => {
    await using sandbox = createSandbox();
    const { chat } = await openTestMailbox(sandbox, transport);
    const kept = await recordNotifications(sandbox);
    await sandbox.run(["setup", "cursor"]);
    const ana = await chat("ana");
    const asking = ana.send({ ...QUESTION, data: { rows: 12 }, wait: 40 });
    const [{ id, from, text, data, request }] = await waitUntil(() => kept().length > 0 && kept(), "the notification");
    assert.deepEqual([from, text, data, request], ["ana", QUESTION.text, { rows: 12 }, true]);
    await runAsUser(sandbox, "send", "--reply-to", String(id), "--status", "done", "No");
    const { notified, reply } = await asking;
    assert.deepEqual([notified, reply.text, kept().length, readDesktopNotifications(sandbox)], [true, "No", 1, []]);
  });
}

test("a burst from many chats produces one notification until it is read or expires", async () => {
  await using sandbox = createSandbox();
  const [kept, clock] = [await recordNotifications(sandbox), createFakeClock(sandbox)];
  const chats = await Promise.all(
    ["ana", "bob", "cy"].map((name) => connectStdioChat(sandbox, { name, ...clock.options })),
  );
  const sent = await Promise.all(chats.flatMap((chat) => createRange(4).map(() => chat.send(QUESTION))));
  assert.deepEqual([sent.every(({ notified }) => notified), kept().length], [true, 1]);

  clock.shift(NOTIFICATION_THROTTLE_MS);
  await chats[0].send(QUESTION);
  await runAsUser(sandbox, "inbox");
  await chats[0].send(QUESTION);
  assert.deepEqual(kept().slice(1).map(({ id, others_waiting }) => [id, others_waiting]), [[13, 12], [14, 0]]);
});

test("a failure of the user's request notifies, and progress on it does not", async () => {
  await using sandbox = createSandbox();
  const kept = await recordNotifications(sandbox);
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await runAsUser(sandbox, "send", "--to", "ana", "--request", "Deploy");
  assert.equal((await ana.send({ reply_to: 1, status: "working", text: "on it" })).notified, false);
  assert.equal((await ana.send({ to: "ana", text: "a note to myself" })).notified, undefined);
  assert.equal((await ana.send({ reply_to: 1, status: "failed", text: "no disk" })).notified, true);
  assert.deepEqual(kept().map(({ status }) => status), ["failed"]);
});

test("a notifier that fails, hangs or is misconfigured loses no mail, and the send result reports it", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const notified = async () => (await ana.send({ ...QUESTION, text: "x".repeat(20_000) })).notified;
  for (const command of ["echo not the protocol; exit 3", "no-such-program"]) {
    await setNotifyCommand(sandbox, command);
    assert.equal(await notified(), false, command);
  }
  Deno.writeTextFileSync(join(sandbox.home, ".mcpmessage", "notify.json"), "{");
  assert.equal(await notified(), false);
  await setNotifyCommand(sandbox, 'echo started >> "$HOME/notifications"; while [ -d "$HOME" ]; do sleep 0.1; done');
  assert.deepEqual([await notified(), await notified(), readDesktopNotifications(sandbox)], [false, false, [
    "started",
  ]]);
  assert.deepEqual(getMessageIds(await ana.thread({ id: 5 })), [5]);
  assert.deepEqual(JSON.parse((await runAsUser(sandbox, "inbox", "--peek")).stdout).unread, 5);
});

test("a question for the owner notifies on the server, and never on a teammate's machine", async () => {
  await using sandbox = createSandbox();
  await using laptop = createSandbox();
  const [owners, teammates] = await Promise.all([recordNotifications(sandbox), recordNotifications(laptop)]);
  const server = await startServer(sandbox);
  const token = await createToken(server, "bob");
  for (
    const chat of [
      await connectRemoteChat(laptop, server, { name: "bob", token }),
      await connectHttpChat(sandbox, server, { name: "bob.web", token }),
    ]
  ) {
    assert.equal((await chat.send(QUESTION)).notified, true);
    await runAsUser(sandbox, "inbox");
  }
  assert.deepEqual([owners().map(({ from }) => from), teammates()], [["bob", "bob.web"], []]);
});

test("a running chat notifies its user once of mail whose sender could not notify", async () => {
  await using sandbox = createSandbox();
  await using laptop = createSandbox();
  const kept = await recordNotifications(laptop);
  const server = await startServer(sandbox);
  const { token } = (await callApi(server, server.token, "token_create", { name: "bob", person: true })).result;
  const [web, ana] = await Promise.all([
    connectHttpChat(sandbox, server, { name: "bob.web", token }),
    connectHttpChat(sandbox, server, { name: "ana" }),
    ...["bob.one", "bob.two"].map((name) => connectRemoteChat(laptop, server, { name, token })),
  ]);
  await ana.send(QUESTION);
  const first = await web.send(QUESTION);
  await waitUntil(() => kept().length > 0, "the notification");
  await callApi(server, token, "inbox", {}, { user: "script" });
  const second = await ana.send({ ...QUESTION, to: "human@bob" });
  await waitUntil(() => kept().length > 1, "the next notification");
  assert.deepEqual([first.notified, kept().map(({ id }) => id)], [false, [first.id, second.id]]);
});

for (const transport of ["stdio", "remote"]) {
  /** A chat on the user's machine that has started on the user's request. A server runs on a separate machine. */
  const startWorkingChat = async (sandbox, serverSandbox) => {
    const server = transport === "remote" && await startServer(serverSandbox);
    const start = (name) => server ? connectRemoteChat(sandbox, server, { name }) : connectStdioChat(sandbox, { name });
    const [kept, worker] = [await recordNotifications(sandbox), await start("worker")];
    await runAsUser(server ? serverSandbox : sandbox, "send", "--to", "worker", "--request", "Deploy");
    await worker.send({ reply_to: 1, status: "working" });
    return { start, worker, stalls: () => kept().map(({ from, status, reply_to }) => [from, status, reply_to]) };
  };

  test(`the last chat to quit notifies the user of the request that it leaves open (${transport})`, async () => {
    await using serverSandbox = createSandbox();
    await using sandbox = createSandbox();
    const { worker, stalls } = await startWorkingChat(sandbox, serverSandbox);
    await worker.close();
    await waitUntil(() => stalls().length > 0, "the notification");
    assert.deepEqual(stalls(), [["worker", "stalled", 1]]);
  });

  test(`another chat notifies the user when the worker on the user's request is killed (${transport})`, async () => {
    await using serverSandbox = createSandbox();
    await using sandbox = createSandbox();
    const { start, worker, stalls } = await startWorkingChat(sandbox, serverSandbox);
    await Promise.all(["ana", "bob"].map(start));
    await worker.kill();
    await waitUntil(() => stalls().length > 0, "the notification");
    assert.deepEqual(stalls(), [["worker", "stalled", 1]]);
  });
}
