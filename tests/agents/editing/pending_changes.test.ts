import assert from "node:assert/strict";
import { join } from "node:path";
import { applyChange } from "../../../lib/agents/worktree/apply.ts";
import { deleteChange, loadChange } from "../../../lib/agents/worktree/change_store.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { recordNotifications } from "../../support/notifications.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { agentTest, encodeScript } from "../agents.ts";
import { setUpBuilder } from "./fixture.ts";

const writeScript = (files) => ({ turns: [{ write: files }] });
const getState = async (lead, id) => (await lead.inbox({ for: [id], wait: 0 })).requests[0].state;

agentTest("a request that takes a job's pending change over also settles that job", async () => {
  await using sandbox = createSandbox();
  const { lead, read, send, awaitReply } = await setUpBuilder(sandbox, ["--group", "workers"]);
  const listNotifications = await recordNotifications(sandbox);
  const id = await send(writeScript({ ".envrc": "", "b.txt": "b\n" }), { to: "#workers" });
  const pending = await awaitReply(id);
  assert.equal(await getState(lead, id), "needs_input");
  await waitUntil(() => listNotifications().some(({ id }) => id === pending.id), "the user to be notified");

  const revision = await send(writeScript({ "c.txt": "c\n" }), { reply_to: pending.id });
  const revised = await awaitReply(revision);
  assert.deepEqual([revised.changes.state, revised.changes.files], ["pending", 3]);
  await waitUntil(async () => await getState(lead, id) === "needs_input", "the job to wait for the user again");

  const lastRevision = await send(writeScript({ ".envrc": null }), { reply_to: revised.id });
  for (const requestId of [id, revision, lastRevision]) {
    await waitUntil(async () => await getState(lead, requestId) === "done", `#${requestId} to be done`);
  }
  assert.deepEqual([read("b.txt"), read("c.txt"), read(".envrc")], ["b\n", "c\n", undefined]);
});

agentTest("mail does not apply an unmodified pending change, even by way of a question", async () => {
  await using sandbox = createSandbox();
  const { agents, lead, read, send, awaitReply } = await setUpBuilder(sandbox);
  const other = await connectStdioChat(sandbox, { name: "other", register: { editing: ["b.txt"] } });
  const id = await send(writeScript({ "b.txt": "b\n" }));
  const pending = await awaitReply(id);
  await other.register({ name: "other", editing: [] });
  const calls = [["send", { reply_to: "asked", status: "needs_input", text: "Go on?" }]];
  await lead.send({ reply_to: pending.id, text: encodeScript({ calls }) });
  const question = await awaitReply(id);
  await agents.idle();
  await lead.send({ reply_to: question.id, text: "Yes." });
  assert.match((await awaitReply(id)).text, /Not applied, because it already waits for the user/);
  assert.equal(read("b.txt"), undefined);
});

agentTest("a request is not done while its pending change cannot be taken over", async () => {
  await using sandbox = createSandbox();
  const { lead, send, awaitReply } = await setUpBuilder(sandbox, ["--no-apply"]);
  const id = await send(writeScript({ "b.txt": "b\n" }));
  const pending = await awaitReply(id);
  deleteChange(join(sandbox.home, ".mcpmessage"), pending.changes.id);
  await lead.send({ reply_to: pending.id, text: "Is it done?" });
  const reply = await awaitReply(id);
  assert.equal(reply.status, "needs_input");
  assert.match(reply.text, new RegExp(`The changes of #${pending.id} still wait for the user`));
});

agentTest("a plain follow-up's pending change is applied or discarded by the id in its reply", async () => {
  await using sandbox = createSandbox();
  const { lead, read, send, awaitReply } = await setUpBuilder(sandbox);
  const done = await awaitReply(await send(writeScript({ "b.txt": "b\n" })));
  const runCommand = async (action, id) => (await sandbox.run([action, String(id)])).stdout;
  const followUp = (text) =>
    lead.send({ reply_to: done.id, text: encodeScript(writeScript({ ".envrc": text })), wait: 60 });

  const first = await followUp("first");
  assert.match(first.reply.text, new RegExp(`"mcpmessage apply ${first.id}"`));
  assert.match(await runCommand("revert", first.id), /^Discarded /);
  assert.match(await runCommand("revert", first.id), /are not applied/);

  const second = await followUp("second");
  assert.match(await runCommand("apply", second.id), /^Applied /);
  assert.deepEqual([read("b.txt"), read(".envrc")], ["b\n", "second"]);
});

agentTest("revert takes out a pending change whose apply was killed after the write", async () => {
  await using sandbox = createSandbox();
  const { read, send, awaitReply } = await setUpBuilder(sandbox, ["--no-apply"]);
  const id = await send(writeScript({ "b.txt": "b\n" }));
  const { changes } = await awaitReply(id);
  const stateDirectory = join(sandbox.home, ".mcpmessage");
  await applyChange(loadChange(stateDirectory, changes.id), { stateDirectory, id: changes.id, env: sandbox.env });
  assert.match((await sandbox.run(["revert", String(id)])).stdout, /^Reverted /);
  assert.deepEqual([(await awaitReply(id)).status, read("b.txt")], ["failed", undefined]);
});

agentTest(
  "apply refuses a failed change with conflict markers, and the next run is told that its edits are missing",
  async () => {
    await using sandbox = createSandbox();
    const { agents, read, send, awaitReply } = await setUpBuilder(sandbox);
    const marked = "<<<<<<< checkout\n1\n=======\n2\n>>>>>>> agent's change\n";
    const id = await send({ turns: [{ write: { "b.txt": marked }, exit: 3 }] });
    const failed = await awaitReply(id);
    assert.match((await sandbox.run(["apply", String(id)])).stderr, /the agent has left a conflict in b\.txt/);
    assert.equal(read("b.txt"), undefined);
    await awaitReply(await send({}, { reply_to: failed.id }));
    assert.match(agents.starts()[1].prompt, /Your earlier edits are missing from your directory unless/);
  },
);
