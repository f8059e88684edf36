import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createClaudeCodeDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, once } = createClaudeCodeDriver(sandbox);
  await runSetup(sandbox, "claude-code");
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  const run = once("Have a sub-agent say hello.");
  await model.call("register_chat", { name: "lead" });
  await peer.send({ to: "lead", text: "for the lead alone" });
  const task = {
    description: "Greet",
    prompt: "Greet the peer.",
    subagent_type: "general-purpose",
    run_in_background: false,
  };
  assert.match(await model.answer({ tool: "Agent", args: task }).then(model.hear), /Greet the peer/);
  assert.match(await model.call("inbox"), /Your name is now claude-project\. Pass chat "claude-project"/);
  await model.call("register_chat", { name: "helper" });
  assert.match(await model.call("inbox"), /You are helper\. No unread mail/);
  assert.match(await model.call("send", { to: "peer", text: "text", context: 1 }), /a sub-agent has no transcript/);
  await model.call("send", { to: "peer", text: "from the sub-agent" });
  const { id: requestId } = await peer.send({ to: "helper", text: "a job", request: true });
  assert.match(await model.call("inbox"), /a job/);
  await model.call("send", { reply_to: requestId, status: "working" });
  await model.endTurn();

  const [, subagentId] = /agentId: (\w+)/.exec(await model.hear());
  assert.match(await model.call("inbox"), /for the lead alone/);
  assert.deepEqual((await peer.send({ to: ["lead", "helper"], text: "after the stop" })).inactive, ["helper"]);
  await model.call("send", { to: "peer", text: "from the parent" });
  const messages = (await peer.inbox()).messages.filter(({ status }) => !status);
  assert.deepEqual(messages.map(({ from }) => from), ["helper", "lead"]);
  assert.equal((await peer.inbox({ for: [requestId], wait: 60 })).requests[0].stalled, true);

  // The resumed sub-agent runs in the background, so its model request and the parent's arrive in either order.
  await model.answer({ tool: "SendMessage", args: { to: subagentId, summary: "Resume", message: "Resume the job." } });
  while (!(await model.hear()).includes("Resume the job.")) await model.endTurn();
  await model.answer({ tool: "mcpmessage_inbox", args: {} });
  while (!/You are helper\..*after the stop/s.test(await model.hear())) await model.endTurn();
  while (await Promise.race([run.then(() => false), model.listen().then(() => true)])) await model.endTurn();
});
