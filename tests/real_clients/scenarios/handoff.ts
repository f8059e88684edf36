// Claude Code hits a 429 in the middle of a task. One handoff gets Codex its last prompt, its diff and its open request.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createClaudeCodeDriver, createCodexDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const [claude, codex] = [createClaudeCodeDriver(sandbox), createCodexDriver(sandbox)];
  await runSetup(sandbox, "claude-code");
  const repositories = createRepositoryFactory(sandbox);
  const cwd = repositories.init("project");
  repositories.git(cwd, "switch", "-c", "fix/login");
  const env = { ...codex.env, PATH: Deno.env.get("PATH") };
  const added = await sandbox.run(["agent", "add", "codex", "--env", "MOCK_KEY"], { cwd, env });
  assert.equal(added.code, 0, added.stderr);
  const peer = await connectStdioChat(sandbox, { name: "peer", cwd: repositories.worktree(cwd, "peer") });

  await claude.open().type("Limit the login to five attempts.");
  await claude.model.call("register_chat", { name: "login" });
  const { id } = await peer.send({ to: "login", text: "Which status does a locked account get?", request: true });
  const { id: noteId } = await peer.send({ to: "human", text: "TOOL_RESULT_TEXT" });
  await claude.model.call("inbox");
  assert.match(await claude.model.call("thread", { id: noteId }), /TOOL_RESULT_TEXT/);
  Deno.writeTextFileSync(`${cwd}/login.js`, "const MAX_ATTEMPTS = 5;\n");
  claude.model.failWith({ code: 429, headers: { "x-should-retry": "false" }, type: "rate_limit_error" });
  await claude.model.answer({ tool: "mcpmessage_send", args: { reply_to: id, status: "working" } });
  await waitUntil(
    async () => (await peer.listChats()).chats.some(({ activity }) => activity === "blocked"),
    "the chat to be blocked",
  );

  const handoff = await sandbox.run(["handoff", "login", "codex"], { cwd: sandbox.home, env });
  assert.equal(handoff.code, 0, handoff.stderr);
  console.log(handoff.stdout);
  const prompt = await codex.model.hear();
  const expectedTexts = [
    ...["Limit the login to five attempts.", "+const MAX_ATTEMPTS = 5;", 'on the branch "fix/login"'],
    ...["Which status does a locked account get?", `You work in "${cwd}"`],
  ];
  for (const text of expectedTexts) assert.ok(prompt.includes(text), `${text} is missing from: ${prompt}`);
  assert.doesNotMatch(prompt, /TOOL_RESULT_TEXT|API Error/);
  await codex.model.endTurn("The limit is complete.");

  const requestPrompt = await codex.model.hear();
  assert.match(requestPrompt, /Which status does a locked account get\?[^]*The limit is complete\./);
  assert.ok(requestPrompt.includes(`You work in "${cwd}"`));
  await codex.model.endTurn("It gets 423.");
  const messages = [];
  await waitUntil(async () => {
    const inbox = await peer.inbox({ for: [id], wait: 40 });
    messages.push(...inbox.messages);
    return inbox.requests[0].state === "done";
  }, "the request to be done");
  assert.partialDeepStrictEqual(messages.at(-1), { from: "codex", text: "It gets 423." });
});
