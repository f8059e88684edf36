import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const runAsUser = async (sandbox, ...args) =>
  JSON.parse((await sandbox.run([...args, "--as", "human", "--json"])).stdout);

Deno.test("the user's reply to any message of a thread ends the wait in that thread and marks its parent read", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "May I deploy?", request: true });
  const waiting = ana.send({ reply_to: 1, text: "To production, I mean.", request: true, wait: 40 });
  await runAsUser(sandbox, "inbox", "--after", "1", "--wait", "20");
  await runAsUser(sandbox, "send", "--reply-to", "1", "--status", "done", "Yes");
  const { reply } = await waiting;
  assert.deepEqual([reply.text, reply.reply_to], ["Yes", 1]);
  assert.deepEqual(getMessageTexts(await runAsUser(sandbox, "inbox")), ["To production, I mean."]);
});

Deno.test("the user's message in a thread does not answer a question addressed to another chat", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = [
    await connectStdioChat(sandbox, { name: "ana" }),
    await connectStdioChat(sandbox, { name: "bob" }),
  ];
  await ana.send({ to: "human", text: "I will ask bob." });
  const waiting = ana.send({ to: "bob", reply_to: 1, text: "Is it green?", wait: 40 });
  await bob.inbox({ wait: 20 });
  await runAsUser(sandbox, "send", "--reply-to", "1", "Good");
  await bob.send({ reply_to: 2, text: "Green" });
  assert.equal((await waiting).reply.text, "Green");
});
