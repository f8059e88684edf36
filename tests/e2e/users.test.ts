import assert from "node:assert/strict";
import { assertErrorCode, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { callApi, createToken } from "../support/http.ts";
import { getMessageTexts } from "../support/mail.ts";
import { recordNotifications } from "../support/notifications.ts";
import { createSandbox } from "../support/sandbox.ts";
import { createConditionalTest } from "../support/platform.ts";
import { runInTerminal } from "../support/terminal.ts";

const test = createConditionalTest("POSIX", "script");
const ANSWER = /your user's answer to your question #(\d+)/;
const PEERS = /Peers may ask/;

test("the user's reply from a terminal is marked as their answer, for the asking chat only", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, output: "text" })),
  );
  await ana.send({ to: "human", text: "Drop the table?", request: true });
  await runInTerminal(sandbox, ["send", "--reply-to", "1", "--to", "ana,bob", "--status", "done", "Yes, go ahead"]);

  const answer = await ana.inbox({ peek: true });
  assert.equal(answer.match(ANSWER)[1], "1");
  assert.match(answer, /permission rules still apply/);
  assert.doesNotMatch(answer, PEERS);
  assert.doesNotMatch(await bob.inbox(), ANSWER);
  await bob.send({ to: "ana", text: "and the other one too" });
  assert.match(await ana.inbox(), /settles the question.*Peers may ask/);

  await using copy = createSandbox();
  await copy.run(["import"], { input: (await sandbox.run(["export"])).stdout });
  assert.match(await (await connectStdioChat(copy, { name: "ana", output: "text" })).thread({ id: 1 }), ANSWER);
});

test("a script, a client's shell and an unsolicited message are not marked as the user's answer", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, output: "text" })),
  );
  await ana.send({ to: "human", text: "Drop the table?" });
  await ana.send({ to: "bob", text: "Not for the user" });
  await sandbox.run(["send", "--as", "human", "--reply-to", "1", "yes"]);
  for (const client of ["GEMINI_CLI", "COPILOT_CLI", "KIRO_SESSION_ID"]) {
    await runInTerminal(sandbox, ["send", "--reply-to", "1", "yes"], { env: { [client]: "1" } });
  }
  await runInTerminal(sandbox, ["send", "--as", "script", "--reply-to", "1", "yes"]);
  await runInTerminal(sandbox, ["send", "--reply-to", "2", "yes"]);
  await runInTerminal(sandbox, ["send", "--to", "ana", "yes"]);
  await bob.send({ reply_to: 1, text: "yes" });
  const inbox = await ana.inbox();
  assert.equal(inbox.match(/^yes$/gm).length, 8);
  assert.match(inbox, PEERS);
  assert.doesNotMatch(inbox, /user's answer/);
});

test("a teammate's chats ask the teammate, who is notified on their machine and answers there", async () => {
  await using sandbox = createSandbox();
  await using laptop = createSandbox();
  const [owners, teammates] = await Promise.all([recordNotifications(sandbox), recordNotifications(laptop)]);
  const server = await startServer(sandbox);
  const { token } = JSON.parse((await sandbox.run(["token", "create", "bob", "--person", "--json"])).stdout);
  const options = { env: { MCPMESSAGE_URL: server.url, MCPMESSAGE_TOKEN: token } };
  const readUserInbox = async (sandbox, options) =>
    JSON.parse((await sandbox.run(["inbox", "--as", "human", "--json"], options)).stdout).messages;
  const chat = await connectRemoteChat(laptop, server, { name: "bob.api", token });

  const { id, to, notified } = await chat.send({ to: "human", text: "Which port?", request: true });
  assert.deepEqual([to, notified, teammates().map(({ to }) => to), owners()], [["human"], true, [["human"]], []]);
  assert.deepEqual([await readUserInbox(sandbox), (await readUserInbox(laptop, options)).map(({ id }) => id)], [[], [
    id,
  ]]);
  await runInTerminal(laptop, ["send", "--reply-to", String(id), "--status", "done", "8080"], options);
  const [answer] = (await chat.inbox()).messages;
  assert.deepEqual([answer.from, answer.persons_answer_to], ["human", id]);

  const toOwner = await chat.send({ to: "human@owner", text: "May we have more room?" });
  assert.deepEqual([toOwner.to, toOwner.notified, owners().length], [["human@owner"], true, 1]);
  await runInTerminal(sandbox, ["send", "--reply-to", String(toOwner.id), "Yes"]);
  const [reply] = (await chat.inbox()).messages;
  assert.deepEqual([reply.from, reply.persons_answer_to], ["human@owner", undefined]);

  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "for the owner" });
  assert.deepEqual((await ana.send({ to: "Human@Bob", text: "for bob" })).to, ["human@bob"]);
  assert.deepEqual(getMessageTexts({ messages: await readUserInbox(laptop, options) }), ["for bob"]);
  assert.equal((await assertErrorCode(ana.send({ to: "human@cy", text: "nobody" }))).code, "unknown_chat");
  const seen = (await callApi(server, token, "log", {}, { user: "script" })).result;
  assert.ok(!getMessageTexts(seen).includes("for the owner"));

  await using copy = createSandbox();
  const exported = (await sandbox.run(["export"])).stdout;
  const { code, stderr } = await copy.run(["import"], { input: exported });
  assert.equal(code, 0, stderr);
  assert.deepEqual((await copy.run(["export"])).stdout.split("\n").slice(1), exported.split("\n").slice(1));
});

test("a token without --person can neither act as a user nor claim a user's notifications", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const token = await createToken(server, "bob");
  for (
    const [op, args] of [["inbox", {}], ["send", { to: ["human"], text: "yes" }], ["claim_notification", { id: 1 }]]
  ) {
    assert.equal((await callApi(server, token, op, args, { user: "interactive" })).error.code, "forbidden");
  }
});
