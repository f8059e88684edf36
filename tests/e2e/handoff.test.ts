// `context` on a send, and the `handoff` command, through real processes.
import assert from "node:assert/strict";
import { join } from "node:path";
import { startFakeCodex } from "../clients/fakes.ts";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";

const getFileTexts = ({ files = [] }) => Object.fromEntries(files.map(({ name, data }) => [name, data]));

/** Returns a fake Codex thread whose hook has named a transcript with two prompts. */
async function startCodexWithTranscript(sandbox, cwd = sandbox.project) {
  const codex = startFakeCodex(sandbox);
  const path = join(sandbox.home, ".codex/sessions/rollout.jsonl");
  Deno.mkdirSync(join(path, ".."), { recursive: true });
  const lines = ["Read the code.", "Fix the login."]
    .map((message) => JSON.stringify({ type: "event_msg", payload: { type: "user_message", message } }));
  Deno.writeTextFileSync(path, lines.join("\n"));
  await codex.hook("UserPromptSubmit", { prompt: "Fix the login.", transcript_path: path, cwd });
  return codex;
}

Deno.test("context attaches the caller's transcript with --remote and in its shell, and fails elsewhere", async () => {
  await using sandbox = createSandbox();
  const [server, codex] = await Promise.all([startServer(sandbox), startCodexWithTranscript(sandbox)]);
  const chat = await connectRemoteChat(sandbox, server, { clientName: "codex-mcp-client" });
  const peer = await connectHttpChat(sandbox, server, { name: "peer" });
  const draft = { to: "peer", text: "See my conversation.", context: 1 };
  await chat.send(draft, codex.asThread);
  await assertErrorCode(chat.send(draft, { meta: { threadId: "sub-agent" } }), "no_transcript");
  await assertErrorCode(peer.send({ ...draft, to: "human" }), "no_transcript");

  const args = ["send", "peer", "Text", "--as", "shell", "--context", "1", "--remote", server.url];
  const runSend = (env) => sandbox.run(args, { env: { MCPMESSAGE_TOKEN: server.token, ...env } });
  assert.match((await runSend({ CODEX_THREAD_ID: codex.thread })).stderr, /conversation\.md has the last 1 exchange/);
  assert.match(
    (await runSend({ CODEX_THREAD_ID: codex.thread, CLAUDECODE: "1" })).stderr,
    /needs the shell of a Codex/,
  );
  const { messages } = await peer.inbox();
  assert.equal(messages.length, 2);
  for (const message of messages) {
    assert.deepEqual(message.data.match(/Read the code|Fix the login/g), ["Fix the login"]);
  }
});

Deno.test("handoff sends the conversation, branch and diff once, and is refused in an AI client's shell", async () => {
  await using sandbox = createSandbox();
  const repositories = createRepositoryFactory(sandbox);
  const cwd = repositories.init("project");
  repositories.git(cwd, "switch", "-c", "fix/login");
  Deno.writeTextFileSync(join(cwd, "login.js"), "half done\n");
  const codex = await startCodexWithTranscript(sandbox);
  await codex.server("old");
  const next = await connectStdioChat(sandbox, { name: "next" });
  const lead = await sandbox.run(["send", "old", "Review it.", "--request", "--as", "lead"]);
  assert.equal(lead.code, 0, lead.stderr);

  const args = ["handoff", "old", "next", "Add tests."];
  assert.match((await sandbox.run(args, { env: { CLAUDECODE: "1" } })).stderr, /only the user hands off/);
  const { stdout, stderr } = await sandbox.run(args, { cwd: sandbox.home });
  assert.match(stdout + stderr, /on the branch "fix\/login"[^]*Moved to project\/next: #1\./);
  assert.match(
    (await sandbox.run(args)).stdout,
    /#2 from project\/old to project\/next is still open, so it was not sent again/,
  );
  const { messages: [request, handoff] } = await next.inbox();
  assert.deepEqual([request.from, handoff.from], ["lead", "human"]);
  assert.match(handoff.text, /Add tests\.[^]*last prompt in its conversation:\n```\nFix the login\./);
  const texts = getFileTexts(handoff);
  assert.match(texts["conversation.md"], /Read the code[^]*Fix the login/);
  assert.match(texts["changes.diff"], /\+half done/);
});

Deno.test("handoff reads no directory that only the mailbox names, and reports what it cannot attach", async () => {
  await using sandbox = createSandbox();
  const repositories = createRepositoryFactory(sandbox);
  const [cwd, other] = [repositories.init("project"), repositories.createDirectory("other")];
  await connectStdioChat(sandbox, { name: "next" });
  await Promise.all([
    connectStdioChat(sandbox, { name: "old" }),
    connectStdioChat(sandbox, { name: "plain", cwd: other }),
  ]);
  const runHandoff = (from, cwd) => sandbox.run(["handoff", from, "project/next", "Go on."], { cwd });
  assert.match((await runHandoff("old", other)).stderr, /Run this command on that chat's machine, in ".*project"/);
  assert.match((await runHandoff("old", cwd)).stdout, /named its transcript\.\n.*There are no uncommitted changes\.\n/);
  assert.match((await runHandoff("plain", other)).stdout, /in no git repository, so no diff is attached/);
});

Deno.test("the general help groups the commands by task, and only serve's help has the server's options", async () => {
  await using sandbox = createSandbox();
  const [general, serve] = await Promise.all([["--help"], ["serve", "--help"]].map((args) => sandbox.run(args)));
  assert.match(general.stdout, /Hand out work and follow it:\n {2}send .*\n {2}handoff [^]* ask .*Starts no agent/);
  assert.deepEqual([general, serve].map(({ stdout }) => stdout.includes("--transport")), [false, true]);
});
