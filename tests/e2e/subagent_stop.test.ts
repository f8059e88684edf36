import assert from "node:assert/strict";
import { createSandboxWithFiles } from "../clients/home.ts";
import { getMessageIds, getMessageTexts, startLongPoll, testEachTransport, testWithMailbox } from "../support/mail.ts";

/** Makes calls on `connection` as Claude Code does for `subagentId`, which is "" for the parent chat. */
function createSubagent(connection, subagentId) {
  const wrapTool = (toolName) => async (args) => {
    const callId = crypto.randomUUID();
    await connection.call("mcpmessage_attach", { call: callId, agent: subagentId });
    return connection[toolName](args, { meta: { "claudecode/toolUseId": callId } });
  };
  return {
    ...Object.fromEntries(["register", "send", "inbox"].map((toolName) => [toolName, wrapTool(toolName)])),
    runStopHook: () => connection.call("mcpmessage_attach", { stopped_agent: subagentId }),
  };
}

testEachTransport("a claimed job stalls when its sub-agent stops, even if the parent has no name", async (mail) => {
  const [requester, connection] = await Promise.all([mail.chat("requester"), mail.chat()]);
  const worker = createSubagent(connection, "a1");
  await worker.register({ name: "worker", groups: ["builders"] });
  const { id: jobId } = await requester.send({ to: "#builders", text: "build", request: true });
  assert.deepEqual(getMessageIds(await worker.inbox({ claim: true })), [jobId]);
  const longPoll = await startLongPoll(requester, "inbox", { for: [jobId] });
  await worker.runStopHook();
  const { requests: [request], messages: [message] } = await longPoll.result;
  assert.deepEqual([request.stalled, message.from, message.status], [true, "worker", "stalled"]);

  await worker.send({ reply_to: jobId, status: "done", text: "built after the resume" });
  assert.deepEqual(getMessageTexts(await requester.inbox()), ["built after the resume"]);
});

testEachTransport("a sub-agent's stop releases only its own names, which it reacquires on resume", async (mail) => {
  const [peer, connection] = await Promise.all([mail.chat("peer"), mail.chat()]);
  const [parent, first, second] = ["", "a1", "a2"].map((subagentId) => createSubagent(connection, subagentId));
  await first.register({ name: "first" });
  await second.register({ name: "second" });
  await first.runStopHook();
  await parent.register({ name: "parent" });
  await parent.runStopHook();
  const recipients = ["parent", "first", "second"];
  assert.deepEqual((await peer.send({ to: recipients, text: "while stopped" })).inactive, ["first"]);

  const inbox = await first.inbox();
  assert.deepEqual([inbox.chat, getMessageTexts(inbox)], ["first", ["while stopped"]]);
  assert.equal((await parent.inbox()).chat, "parent");
  await first.runStopHook();
  assert.deepEqual((await peer.send({ to: recipients, text: "stopped again" })).inactive, ["first"]);
});

testWithMailbox("a resumed sub-agent does not reacquire a name that its parent has registered", async (mail) => {
  const connection = await mail.chat();
  const [parent, worker] = ["", "a1"].map((subagentId) => createSubagent(connection, subagentId));
  await worker.register({ name: "worker" });
  await worker.runStopHook();
  await parent.register({ name: "worker" });
  assert.equal((await worker.inbox()).named.shared, true);
  await worker.runStopHook();
  assert.equal((await parent.inbox()).chat, "worker");
});

Deno.test("setup installs the SubagentStop hook, doctor reports its absence, and --remove deletes it", async () => {
  await using sandbox = createSandboxWithFiles({ ".claude/settings.json": '{ "model": "opus" }' });
  const readSettings = () => sandbox.settings(".claude/settings.json");
  await sandbox.run(["setup", "claude-code"]);
  const settings = readSettings();
  const [{ hooks: [{ tool, input }] }] = settings.hooks.SubagentStop;
  assert.deepEqual([tool, input], ["mcpmessage_attach", { stopped_agent: "${agent_id}" }]);
  await sandbox.run(["setup", "claude-code", "--remove"]);
  assert.deepEqual(readSettings(), { model: "opus" });

  await sandbox.run(["setup", "claude-code"]);
  delete settings.hooks.SubagentStop;
  Deno.writeTextFileSync(`${sandbox.home}/.claude/settings.json`, JSON.stringify(settings));
  assert.match((await sandbox.run(["doctor"])).stdout, /setup claude-code/);
});
