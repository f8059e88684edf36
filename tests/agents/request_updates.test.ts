// Agent requests that are corrected, stopped or moved before they complete.
import assert from "node:assert/strict";
import { startFakeClaude } from "../clients/fakes.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";
import {
  agentTest,
  encodeScript,
  HELPER_REQUEST,
  installStubClient,
  isProcessRunning,
  setUpRequesterAndAgent,
} from "./agents.ts";

const tell = { to: "helper", request: true };

agentTest("reopening a request during its run restarts the run with the new text", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await lead.send({ ...tell, text: encodeScript({ until: agents.gate().path }) });
  const { pid } = await agents.started(1);
  const { reply } = await lead.send({ reply_to: 1, status: "open", text: "Start over", wait: 30 });
  assert.deepEqual([reply.status, reply.text, isProcessRunning(pid)], ["done", "re: Start over", false]);
});

agentTest("a follow-up sent before a run starts joins that run and starts no other", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await lead.send({ to: "ana", text: "Build", request: true });
  await lead.send({ ...tell, text: "Rename to bar", needs: [1] });
  assert.equal((await lead.send({ to: "helper", reply_to: 2, text: "No, to baz" })).agents[0].fate, "not_started");
  await ana.send({ reply_to: 1, status: "done" });
  assert.equal((await lead.inbox({ for: [2] })).messages[0].text, "re: No, to baz");
  await agents.idle();
  assert.equal(agents.starts().length, 1);
});

agentTest("stopping a request also ends its follow-ups and the requests that its run sent", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("second");
  const never = encodeScript({ until: agents.gate().path });
  await lead.send({
    ...tell,
    text: encodeScript({ calls: [["send", { ...HELPER_REQUEST, to: "second", text: never }]] }),
  });
  const { pid } = await agents.started(2);
  await lead.send({ reply_to: 1, text: "Also delete the old files" });
  await agents.command(["stop", "1"]);
  await waitUntil(() => !isProcessRunning(pid), "the second agent to end");
  await agents.idle();
  assert.equal(agents.starts().length, 2);
});

agentTest("the reply to a follow-up wakes its sender, and the user's announcement starts no run", async () => {
  await using sandbox = createSandbox();
  const [agents, client] = [installStubClient(sandbox), startFakeClaude(sandbox)];
  await agents.add("helper", ["--group", "fixes"]);
  const lead = await client.server({ name: "lead" });
  const [{ reply }, gate] = [await lead.send({ ...HELPER_REQUEST, text: "one" }), agents.gate()];
  await lead.send({ reply_to: reply.id, text: encodeScript({ until: gate.path }), wait: 0.01 });
  await sandbox.run(["send", "#fixes", "I am off for lunch", "--as", "human"]);
  gate.open();
  await client.woken(1);
  await agents.idle();
  assert.equal(agents.starts().length, 2);
});

agentTest(
  "a request stays open while its agent asks the user, and the result then reaches the requester",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    const question = { to: "human", reply_to: 1, status: "needs_input", text: "May I?" };
    await lead.send({ ...tell, text: encodeScript({ calls: [["send", question]] }) });
    await agents.started(1);
    await agents.idle();
    assert.equal((await lead.inbox({ view: "open" })).requests[0].state, "needs_input");
    await sandbox.run(["send", "--as", "human", "--reply-to", "2", "Yes"]);
    assert.deepEqual((await lead.inbox({ for: [1] })).messages.map(({ status, text }) => [status, text]), [[
      "done",
      "re: Yes",
    ]]);
  },
);

agentTest("starting a run does not reset the project's origin to the one recorded by agent add", async () => {
  await using sandbox = createSandbox();
  const { init, git } = createRepositoryFactory(sandbox);
  const [agents, cwd] = [installStubClient(sandbox), init("shop", "https://example.com/starter")];
  await agents.add("helper", [], { cwd });
  const lead = await connectStdioChat(sandbox, { name: "lead", cwd });
  git(cwd, "remote", "set-url", "origin", "https://example.com/shop");
  await lead.register({ name: "lead" });
  await lead.send({ ...HELPER_REQUEST, text: "one" });
  const resolveProject = async (name, origin) =>
    (await (await connectStdioChat(sandbox, { cwd: init(name, `https://example.com/${origin}`) })).register({ name }))
      .project;
  assert.deepEqual([await resolveProject("clone", "shop"), await resolveProject("blog", "starter")], ["shop", "blog"]);
});

agentTest("an agent for every project runs only in the directory of the request's project", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await agents.add("helper", ["--everywhere", "--group", "fixes"]);
  const { init, worktree, git } = createRepositoryFactory(sandbox);
  const [shop, blog] = [init("shop"), init("blog")];
  const lead = await connectStdioChat(sandbox, { name: "lead", cwd: shop });
  await connectStdioChat(sandbox, { name: "member", cwd: blog, register: { groups: ["fixes"] } });
  assert.equal((await lead.send({ to: "blog/#fixes", text: "Fix", request: true })).agents[0].fate, "not_started");

  const sendAsUser = (cwd, ...args) => sandbox.run(["send", "--as", "human", ...args], { cwd });
  await sendAsUser(blog, "helper", "For the blog", "--needs", "1");
  await sendAsUser(shop, "--reply-to", "2", "--status", "open");
  assert.equal((await agents.started(1)).cwd, blog);

  const tree = worktree(shop, "tree");
  const other = await connectStdioChat(sandbox, { name: "other", cwd: tree });
  const { id } = await other.send({ ...tell, text: "On my branch", needs: [1] });
  git(shop, "worktree", "remove", tree);
  const { reply } = await other.send({ reply_to: id, status: "open", wait: 30 });
  assert.match(reply.text, /the directory that it was asked from is gone/);
});

agentTest("the text that reopens a job is in the next run's prompt once", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--group", "workers"]);
  const { id } = await lead.send({ to: "#workers", request: true, text: "Count them.", wait: 30 });
  await lead.send({ reply_to: id, status: "open", text: "Skip the tests.", wait: 30 });
  assert.equal((await agents.started(2)).prompt.match(/Skip the tests/g).length, 1);
});
