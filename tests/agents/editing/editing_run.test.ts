import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createConditionalTest } from "../../support/platform.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { agentTest, encodeScript } from "../agents.ts";
import { setUpBuilder } from "./fixture.ts";

const checkTest = createConditionalTest("Linux", "ps", "bwrap");
const listFileNames = (reply) => reply.files.map(({ name }) => name);
const readFile = async (lead, { id }, file) => JSON.stringify(await lead.read({ id, file }));

agentTest("an editing run works on a copy of uncommitted work, and its change is merged with later edits", async () => {
  await using sandbox = createSandbox();
  const { agents, lead, root, write, read, send, awaitReply, listWorktrees } = await setUpBuilder(sandbox);
  write("new.txt", "uncommitted\n");
  const gate = agents.gate();
  const id = await send({ turns: [{ append: { "a.txt": "agent\n", "new.txt": "agent\n" }, until: gate.path }] });
  const start = await agents.started(1);
  assert.ok(!start.cwd.startsWith(root));
  write("a.txt", "user\n2\n3\n4\n5\n");
  gate.open();

  const reply = await awaitReply(id);
  assert.equal(reply.status, "done");
  assert.deepEqual(reply.changes, { state: "applied", files: 2, insertions: 2, deletions: 0, id: reply.changes.id });
  assert.equal(reply.text, "ok\n\nApplied: a.txt, new.txt (+2 -0).");
  assert.match(await readFile(lead, reply, "changes.diff"), /\+agent/);
  assert.deepEqual([read("a.txt"), read("new.txt")], ["user\n2\n3\n4\n5\nagent\n", "uncommitted\nagent\n"]);

  write("new.txt", "rewritten\n");
  const followUp = await send({ turns: [{ append: { "new.txt": "again\n" } }] }, { reply_to: reply.id });
  assert.equal((await awaitReply(followUp)).status, "done");
  assert.equal(read("new.txt"), "rewritten\nagain\n");
  assert.deepEqual([agents.starts()[1].resumed, agents.starts()[1].cwd], [start.session_id, start.cwd]);

  assert.match((await sandbox.run(["revert", String(followUp)])).stdout, /^Reverted the changes of #\d+ in /);
  assert.equal(read("new.txt"), "rewritten\n");
  const conflicting = await sandbox.run(["revert", String(reply.id)]);
  assert.match(conflicting.stderr, /Nothing was changed: later edits conflict in new\.txt/);
  assert.equal(read("a.txt"), "user\n2\n3\n4\n5\nagent\n");
  await waitUntil(() => listWorktrees().length === 0, "the worktrees to be removed");
});

agentTest("four jobs that append to one file run side by side, and every line arrives", async () => {
  await using sandbox = createSandbox();
  const { agents, read, send, awaitReply } = await setUpBuilder(sandbox, ["--max-parallel", "4"]);
  const gate = agents.gate();
  const lines = ["w", "x", "y", "z"];
  const ids = [];
  for (const line of lines) ids.push(await send({ turns: [{ append: { "a.txt": `${line}\n` }, until: gate.path }] }));
  await agents.started(4);
  gate.open();
  for (const id of ids) assert.equal((await awaitReply(id)).changes.state, "applied");
  assert.deepEqual(read("a.txt").trim().split("\n").sort(), ["1", "2", "3", "4", "5", ...lines]);
});

agentTest("a failed or cancelled run changes nothing, and its diff can be applied", async () => {
  await using sandbox = createSandbox();
  const { agents, lead, read, send, awaitReply } = await setUpBuilder(sandbox);
  const id = await send({ turns: [{ write: { "b.txt": "half\n" }, exit: 3 }] });
  const failed = await awaitReply(id);
  assert.deepEqual([failed.status, failed.changes.state, read("b.txt")], ["failed", "discarded", undefined]);
  assert.deepEqual(listFileNames(failed), ["changes.diff"]);
  assert.equal((await sandbox.run(["apply", String(id)])).code, 0);
  assert.equal(read("b.txt"), "half\n");

  const cancelledId = await send({ turns: [{ write: { "c.txt": "half\n" }, until: agents.gate().path }] });
  await agents.started(2);
  await lead.send({ reply_to: cancelledId, status: "cancelled" });
  const report = await waitUntil(
    async () => (await lead.thread({ id: cancelledId })).messages.find(({ changes }) => changes),
    "the partial diff",
  );
  assert.deepEqual([report.changes.state, read("c.txt")], ["discarded", undefined]);
});

agentTest("an editing run cannot report done before its change is merged", async () => {
  await using sandbox = createSandbox();
  const { read, send, awaitReply } = await setUpBuilder(sandbox);
  const calls = [["send", { reply_to: "asked", status: "done", text: "early" }]];
  const reply = await awaitReply(await send({ turns: [{ write: { "b.txt": "b\n" }, calls }] }));
  assert.match(reply.text, /^Nothing was sent: .*End your turn/);
  assert.deepEqual([reply.changes.state, read("b.txt")], ["applied", "b\n"]);
});

agentTest("the edits before an agent's question are kept for the run that the answer starts", async () => {
  await using sandbox = createSandbox();
  const { agents, lead, read, send, awaitReply } = await setUpBuilder(sandbox);
  const calls = [["send", { reply_to: "asked", status: "needs_input", text: "Go on?" }]];
  const id = await send({ turns: [{ write: { "b.txt": "b\n" }, calls }] });
  const question = await awaitReply(id);
  await agents.idle();
  assert.equal(read("b.txt"), undefined);
  await lead.send({ reply_to: question.id, text: "yes" });
  assert.equal((await awaitReply(id)).status, "done");
  assert.equal(read("b.txt"), "b\n");
});

agentTest("a guarded or declared file makes a change pending until the user applies it", async () => {
  await using sandbox = createSandbox();
  const { lead, git, read, send, awaitReply } = await setUpBuilder(sandbox);
  git("config", "core.hooksPath", "scripts/hooks");
  const id = await send({ turns: [{ write: { "scripts/hooks/pre-commit": "exit 0\n", "b.txt": "b\n" } }] });
  const dependentId = await send({ turns: [{ append: { "b.txt": "dependent\n" } }] }, { needs: [id] });
  const pending = await awaitReply(id);
  assert.deepEqual([pending.status, pending.changes.state, pending.to], ["needs_input", "pending", ["lead", "human"]]);
  assert.match(pending.text, new RegExp(`Not applied, because "scripts/hooks/pre-commit".*mcpmessage apply ${id}`));

  await lead.send({ reply_to: pending.id, text: "Apply it." });
  assert.equal((await awaitReply(id)).changes.state, "pending");
  assert.match((await sandbox.run(["apply", String(id)], { env: { CLAUDECODE: "1" } })).stderr, /only the user/);
  assert.equal(read("b.txt"), undefined);

  const results = await Promise.all([1, 2].map(() => sandbox.run(["apply", String(id)])));
  assert.deepEqual(results.map(({ stdout }) => /^Applied/.test(stdout)).sort(), [false, true]);
  assert.equal((await awaitReply(id)).status, "done");
  assert.equal((await awaitReply(dependentId)).status, "done");
  assert.equal(read("b.txt"), "b\ndependent\n");

  await connectStdioChat(sandbox, { name: "other", register: { editing: ["a.txt"] } });
  const declaredId = await send({ turns: [{ write: { "a.txt": "agent\n" } }] });
  assert.match((await awaitReply(declaredId)).text, /Not applied, because other is editing "a.txt"/);
  await lead.send({ reply_to: declaredId, status: "cancelled" });
  const { messages } = await lead.thread({ id: declaredId });
  assert.deepEqual(messages.flatMap(({ changes }) => changes?.state ?? []), ["discarded"]);
  assert.equal(read("a.txt"), "1\n2\n3\n4\n5\n");
});

agentTest("--no-apply leaves a change pending, and outside git its agent is refused", async () => {
  await using sandbox = createSandbox();
  const { agents, root, read, send, awaitReply } = await setUpBuilder(sandbox, ["--no-apply"]);
  const pending = await awaitReply(await send({ turns: [{ write: { "b.txt": "b\n" } }] }));
  assert.deepEqual([pending.changes.state, read("b.txt")], ["pending", undefined]);
  await agents.add("anywhere", ["--edit", "--no-apply", "--everywhere"]);
  await agents.idle();
  Deno.removeSync(`${root}/.git`, { recursive: true });
  const outside = await connectStdioChat(sandbox, { name: "outside" });
  const { reply } = await outside.send({ to: "anywhere", request: true, text: encodeScript({}), wait: 30 });
  assert.match(reply.text, /not started, because .*needs a git repository/);
});

checkTest("a failing check and a rejection resume the author, within the same rounds", async () => {
  await using sandbox = createSandbox();
  const options = ["--check", "echo log > artifact; ! grep BROKEN b.txt", "--reviewer", "critic"];
  const { agents, lead, read, send, awaitReply } = await setUpBuilder(sandbox, options);
  const createTurns = (...texts) => texts.map((text) => ({ write: { "b.txt": `${text}\n` } }));
  const reviews = [{ say: "Say please.\nVERDICT: REJECT" }, { say: "Fine.\n**VERDICT: APPROVE**" }];
  const reply = await awaitReply(await send({ turns: createTurns("BROKEN", "rude", "please"), reviews }));
  assert.deepEqual([reply.status, reply.changes.check, reply.changes.review], ["done", "passed", "approved"]);
  assert.match(reply.text, /Applied: b.txt \(\+1 -0\)\. Check passed\. Approved by critic\.$/);
  assert.deepEqual([read("b.txt"), read("artifact")], ["please\n", undefined]);
  const prompts = agents.starts().map(({ prompt }) => prompt);
  assert.match(prompts[1], /the check .* failed[^]*BROKEN/);
  assert.match(prompts[2], /\+rude/);
  assert.match(prompts[3], /Say please/);

  const unapproved = await awaitReply(await send({ turns: createTurns("x"), reviews: [{ say: "Looks good to me." }] }));
  assert.match(unapproved.text, /^critic has not approved the change after 3 rounds/);
  assert.match(await readFile(lead, unapproved, "review.md"), /Looks good/);
  const unreviewed = await awaitReply(await send({ turns: createTurns("y"), reviews: [{ exit: 1 }] }));
  assert.deepEqual([unreviewed.status, unreviewed.changes.review], ["needs_input", "unavailable"]);
  assert.equal(read("b.txt"), "please\n");
});

checkTest("of two jobs that pass alone and fail together, only one is applied", async () => {
  await using sandbox = createSandbox();
  const check = "echo counted; ! { test -e x.txt && test -e y.txt; } && ! test -e broken";
  const { agents, write, read, send, awaitReply } = await setUpBuilder(sandbox, [
    "--check",
    check,
    "--max-rounds",
    "1",
  ]);
  const gate = agents.gate();
  const ids = [];
  for (const name of ["x.txt", "y.txt"]) ids.push(await send({ turns: [{ write: { [name]: "" }, until: gate.path }] }));
  await agents.started(2);
  gate.open();
  const replies = [await awaitReply(ids[0]), await awaitReply(ids[1])];
  assert.deepEqual(replies.map(({ status }) => status).sort(), ["done", "failed"]);
  assert.deepEqual([read("x.txt"), read("y.txt")], replies.map(({ status }) => status === "done" ? "" : undefined));
  const failed = replies.find(({ status }) => status === "failed");
  assert.deepEqual(listFileNames(failed), ["changes.diff", "check.log"]);
  assert.match(failed.text, /^The check still fails after 1 round\. The end of its output:\n```\ncounted/);

  write("broken", "");
  assert.match(
    (await awaitReply(await send({ turns: [{ write: { "z": "" } }] }))).text,
    /fails without the change too/,
  );
});

agentTest("agent add refuses a check without a sandbox, and doctor names a missing reviewer", async () => {
  await using sandbox = createSandbox();
  const { agents } = await setUpBuilder(sandbox, ["--reviewer", "critic"]);
  await agents.command(["remove", "critic"]);
  assert.match((await sandbox.run(["doctor"])).stdout, /Every change of builder will wait for you\. No agent "critic"/);
  if (Deno.build.os !== "linux") return;
  await Deno.remove(`${sandbox.root}/tools/bwrap`).catch(() => {});
  const { stderr } = await sandbox.run([
    "agent",
    "add",
    "checked",
    "--client",
    "claude-code",
    "--edit",
    "--check",
    "true",
  ]);
  assert.match(stderr, /Nothing was added.*bubblewrap/);
});

agentTest("after its supervisor is killed, a run's worktree is removed and its partial diff is reported", async () => {
  await using sandbox = createSandbox();
  const { agents, lead, read, send, awaitReply, listWorktrees } = await setUpBuilder(sandbox);
  const id = await send({ turns: [{ write: { "b.txt": "half\n" }, until: agents.gate().path }] });
  Deno.kill((await agents.started(1)).host, "SIGKILL");
  await agents.idle();
  assert.equal((await awaitReply(await send({ turns: [{}] }))).changes.state, "none");
  const report = (await lead.thread({ id })).messages.find(({ changes }) => changes);
  assert.match(report.text, /^This agent's run was killed\. Nothing was applied\. The diff has b.txt/);
  assert.equal(read("b.txt"), undefined);
  await waitUntil(() => listWorktrees().length === 0, "the worktrees to be removed");
});

checkTest(
  "a reply names the ignored files of every round, and a follow-up's reviewer is sent to the request",
  async () => {
    await using sandbox = createSandbox();
    const options = ["--check", "test -e b.txt", "--reviewer", "critic"];
    const { agents, send, awaitReply } = await setUpBuilder(sandbox, options, { ".gitignore": "*.log\n" });
    const id = await send({ turns: [{ write: { "a.txt": "", "notes.log": "" } }, { write: { "b.txt": "" } }] });
    const reply = await awaitReply(id);
    assert.match(reply.text, /Left out, because git does not track them: notes\.log\.$/);
    await awaitReply(await send({ turns: [{ write: { "c.txt": "" } }] }, { reply_to: reply.id }));
    assert.match(
      agents.starts().at(-1).prompt,
      new RegExp(`read the original request with mcpmessage_thread, id ${id}`),
    );
  },
);

agentTest("an agent that an editing run asks reads that run's worktree, without a slot of its own", async () => {
  await using sandbox = createSandbox();
  const { agents, send, awaitReply } = await setUpBuilder(sandbox);
  await agents.add("adviser");
  await agents.command(["limits", "--max-runs", "1"]);
  const calls = [["send", { to: "adviser", request: true, text: "Any advice?", wait: 30 }]];
  const reply = await awaitReply(await send({ turns: [{ write: { "b.txt": "b\n" }, calls }] }));
  assert.match(reply.text, /re: Any advice\?[^]*Applied: b\.txt/);
  assert.equal(agents.starts()[1].cwd, agents.starts()[0].cwd);
});
