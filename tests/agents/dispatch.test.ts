// An agent starts on every open request that it may take, whichever of the two came first.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import { agentTest, encodeScript, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const getReplyTexts = ({ messages }) => messages.filter(({ notice }) => !notice).map(({ text }) => text);

agentTest("a job that is older than its group's agent starts when the agent is added", async () => {
  await using sandbox = createSandbox();
  const [agents, lead] = [installStubClient(sandbox), await connectStdioChat(sandbox, { name: "lead" })];
  const { id } = await lead.send({ to: "#review", text: "older", request: true });
  await agents.add("helper", ["--group", "review"]);
  assert.deepEqual(getReplyTexts(await lead.inbox({ for: [id], wait: 30 })), ["re: older"]);
});

agentTest("a held request to an agent starts after an export and an import", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(sandbox);
  const dependency = await lead.send({ to: "human", text: "May I?", request: true });
  const { id } = await lead.send({ to: "helper", text: "held", needs: [dependency.id] });
  const [exportFile, db] = [join(sandbox.root, "export.jsonl"), join(sandbox.home, "restored.kv")];
  Deno.writeTextFileSync(exportFile, (await sandbox.run(["export"])).stdout);
  assert.equal((await sandbox.run(["import", exportFile, "--db", db])).code, 0);
  await installStubClient(sandbox).command(["renew", "--db", db]);

  const restored = await connectStdioChat(sandbox, { name: "lead", args: ["--db", db] });
  const answer = ["send", "--reply-to", String(dependency.id), "--status", "done", "--as", "human", "--db", db];
  assert.equal((await sandbox.run(answer)).code, 0);
  assert.deepEqual(getReplyTexts(await restored.inbox({ for: [id], wait: 30 })), ["re: held"]);
});

agentTest("an agent takes over a request when the chat under its name quits", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const chat = await connectStdioChat(sandbox, { name: "helper" });
  const { id } = await lead.send({ to: "helper", text: "left over", request: true });
  assert.equal((await chat.inbox()).messages.length, 1);
  assert.deepEqual(agents.starts(), []);
  await chat.close();
  assert.deepEqual(getReplyTexts(await lead.inbox({ for: [id], wait: 30 })), ["re: left over"]);
});

agentTest("removing an agent closes the request that is held for it", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const dependency = await lead.send({ to: "human", text: "May I?", request: true });
  const { id } = await lead.send({ to: "helper", text: "held", needs: [dependency.id] });
  await agents.command(["remove", "helper"]);
  const { requests, messages, awaited } = await lead.inbox({ for: [id], wait: 30 });
  assert.deepEqual([requests, messages[0].status, awaited], [[{ id, state: "failed" }], "failed", 1]);
});

agentTest("the sent and open views agree that an agent with a live run is working", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const gate = agents.gate();
  await lead.send({ to: "helper", text: encodeScript({ until: gate.path }), request: true });
  await agents.started(1);
  const [{ messages: [sent] }, { requests: [open] }] = [
    await lead.inbox({ view: "sent" }),
    await lead.inbox({ view: "open" }),
  ];
  assert.deepEqual([sent.owed_by, open.state, open.inactive], [
    [{ name: "helper", status: "active" }],
    "working",
    undefined,
  ]);
  gate.open();
});
