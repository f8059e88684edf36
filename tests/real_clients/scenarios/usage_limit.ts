// Claude Code is busy during its turn. When its model's API then answers 429, the chat is blocked and its work is stalled.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createClaudeCodeDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, open } = createClaudeCodeDriver(sandbox);
  await runSetup(sandbox, "claude-code");
  const cwd = createRepositoryFactory(sandbox).init("project");
  Deno.writeTextFileSync(`${cwd}/.git/HEAD`, "ref: refs/heads/fix/login\n");
  const peer = await connectStdioChat(sandbox, { name: "peer", cwd });
  const getView = async () => (await peer.listChats()).chats.find(({ name }) => name === "claude-login");

  const session = open();
  await session.type("Check your mail.");
  await model.call("inbox");
  assert.partialDeepStrictEqual(await getView(), { activity: "busy", branch: "fix/login" });
  await session.endTurn();
  assert.partialDeepStrictEqual(await getView(), { activity: "idle", wakes: true });

  const { id } = await peer.send({ to: "claude-login", text: "Fix the login.", request: true });
  await model.call("inbox");
  model.failWith({ code: 429, headers: { "x-should-retry": "false" }, type: "rate_limit_error", message: "Limit" });
  await model.answer({ tool: "mcpmessage_send", args: { reply_to: id, status: "working" } });
  await waitUntil(async () => (await getView()).activity === "blocked", "the chat to be blocked");
  assert.partialDeepStrictEqual(await getView(), { api_error: "usage_limit", wakes: false });
  const { requests } = await peer.inbox({ for: [id], wait: 40 });
  assert.partialDeepStrictEqual(requests, [{ stalled: true, blocked: ["claude-login"] }]);
  assert.partialDeepStrictEqual(await peer.send({ to: "*", text: "Status?" }), { blocked: ["claude-login"] });

  model.failWith();
  await session.type("Go on.");
  await model.hear();
  assert.equal((await getView()).activity, "busy");
});
