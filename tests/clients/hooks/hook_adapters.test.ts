import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { runHook } from "../fakes.ts";

Deno.test("Copilot's hooks resolve the chat of their session, and print nothing when VS Code runs them", async () => {
  await using sandbox = createSandbox();
  await connectStdioChat(sandbox, { clientName: "copilot-cli", name: "api", env: { COPILOT_AGENT_SESSION_ID: "S" } });
  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "api", text: "hello" });
  const input = { hook_event_name: "UserPromptSubmit", session_id: "S", timestamp: "2027-01-01", prompt: "Go on." };
  assert.equal(await runHook(sandbox, ["--client", "copilot"], input), undefined);
  const { additionalContext } = await runHook(sandbox, [], input, { COPILOT_CLI: "1", COPILOT_HOOK_DIR: sandbox.home });
  assert.match(additionalContext, /Chat "api" has 1 unread/);
});

Deno.test("the hooks of Kiro's newer engine get the chat name from a registration", async () => {
  await using sandbox = createSandbox();
  const runKiroHook = (hook_event_name, fields) =>
    runHook(sandbox, ["--client", "kiro", "--wake"], { hook_event_name, session_id: "sess_1", ...fields });
  const kiro = await connectStdioChat(sandbox, { clientName: "kiro", output: "text" });
  const tool_response = await kiro.register({ name: "infra" });
  await runKiroHook("PostToolUse", { tool_name: "mcp_mcpmessage_mcpmessage_register_chat", tool_response });
  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "infra", text: "hello" });
  assert.match((await runKiroHook("Stop")).reason, /Chat "infra" has 1 unread/);
});

Deno.test("every Claude Desktop session type must pass the chat argument", async () => {
  await using sandbox = createSandbox();
  await Promise.all(["claude-ai", "local-agent-mode-mcpmessage"].map(async (clientName) => {
    const chat = await connectStdioChat(sandbox, { clientName, name: clientName });
    assert.equal((await chat.inbox()).named.shared, true);
    assert.equal((await chat.inbox({ chat: clientName })).chat, clientName);
  }));
});

Deno.test("Kiro's hooks give an automatically named chat its directory and its conversation", async () => {
  await using sandbox = createSandbox();
  const cwd = createRepositoryFactory(sandbox).init("shop");
  const call = { session_id: "sess_1", cwd, tool_name: "mcp_mcpmessage_mcpmessage_inbox", tool_input: {} };
  const runKiroHook = (hook_event_name, fields) =>
    runHook(sandbox, ["--client", "kiro", "--wake"], { hook_event_name, ...call, ...fields });
  const kiro = await connectStdioChat(sandbox, { clientName: "kiro", output: "text" });
  await runKiroHook("PreToolUse");
  const tool_response = await kiro.inbox();
  const [, name] = tool_response.match(/^Your name is now (kiro-\w+)\. Your project is shop\.\n/);
  await runKiroHook("PostToolUse", { tool_response });
  await (await connectStdioChat(sandbox, { name: "peer", cwd })).send({ to: name, text: "hello" });
  assert.match((await runKiroHook("Stop")).reason, /has 1 unread/);
});
