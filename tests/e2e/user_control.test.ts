import assert from "node:assert/strict";
import { agentTest, encodeScript, setUpRequesterAndAgent } from "../agents/agents.ts";
import { connectStdioChat } from "../support/chat.ts";
import { recordNotifications } from "../support/notifications.ts";
import { testOnPosix } from "../support/platform.ts";
import { createSandbox } from "../support/sandbox.ts";
import { runInTerminal } from "../support/terminal.ts";
import { waitUntil } from "../support/timeouts.ts";

const summarizeNotifications = (list) => list().map(({ from, status, reply_to }) => [from, status, reply_to]);

testOnPosix("a terminal cancels a chat's request and ends its wait, and an AI client's shell cannot", async () => {
  await using sandbox = createSandbox();
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  await lead.send({ to: "#workers", text: "Build it", request: true });
  const waiting = lead.inbox({ for: [1], wait: 50 });
  const args = ["send", "--as", "human", "--reply-to", "1", "--status", "cancelled", "Not needed"];
  await assert.rejects(runInTerminal(sandbox, args, { env: { CLAUDECODE: "1" } }), /Only the sender of request #1/);
  await runInTerminal(sandbox, args);
  const { requests, messages } = await waiting;
  assert.deepEqual([requests[0].state, messages[0].from, messages[0].text], ["cancelled", "human", "Not needed"]);
});

testOnPosix(
  "the last chat to quit notifies the user of a stopped requester's request that it leaves open",
  async () => {
    await using sandbox = createSandbox();
    const list = await recordNotifications(sandbox);
    const [lead, worker] = await Promise.all(["lead", "worker"].map((name) => connectStdioChat(sandbox, { name })));
    await lead.send({ to: "worker", text: "Deploy", request: true });
    await worker.send({ reply_to: 1, status: "working" });
    await lead.kill();
    await worker.close();
    await waitUntil(() => list().length > 0, "the notification");
    assert.deepEqual(summarizeNotifications(list), [["worker", "stalled", 1]]);
  },
);

testOnPosix("a script that fails a stopped requester's job notifies the user itself", async () => {
  await using sandbox = createSandbox();
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  await lead.send({ to: "#ci", text: "Build it", request: true });
  await lead.close();
  const list = await recordNotifications(sandbox);
  await sandbox.run(["send", "--as", "runner", "--groups", "ci", "--reply-to", "1", "--status", "failed", "No disk"]);
  await waitUntil(() => list().length > 0, "the notification");
  assert.deepEqual(summarizeNotifications(list), [["runner", "failed", 1]]);
});

agentTest("the supervisor notifies the user of a run that fails after its requester has quit", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const list = await recordNotifications(sandbox);
  const gate = agents.gate();
  await lead.send({ to: "helper", request: true, text: encodeScript({ until: gate.path, error: "No disk" }) });
  await agents.started(1);
  await lead.close();
  gate.open();
  await waitUntil(() => list().length > 0, "the notification");
  assert.deepEqual(summarizeNotifications(list), [["helper", "failed", 1]]);
});
