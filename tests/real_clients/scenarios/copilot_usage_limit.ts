// Copilot CLI is blocked after its model's API answers 429.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createCopilotDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, once } = createCopilotDriver(sandbox);
  await runSetup(sandbox, "copilot");
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  // A second hook of the same event keeps the client running until the chat list has been read.
  const file = join(sandbox.home, ".copilot/hooks/mcpmessage.json");
  const settings = JSON.parse(Deno.readTextFileSync(file));
  const reached = Promise.withResolvers();
  const { addr } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
    reached.resolve();
    return new Promise(() => {});
  });
  const command = `node -e "fetch('http://127.0.0.1:${addr.port}')"`;
  settings.hooks.ErrorOccurred.push({ type: "command", command, timeoutSec: 60 });
  Deno.writeTextFileSync(file, JSON.stringify(settings));

  once("Check your mail.").catch(() => {});
  await model.hear();
  model.failWith({ code: 429, headers: { "retry-after": "7200" }, message: "Limit" });
  await model.answer({ tool: "mcpmessage_inbox", args: {} });
  await reached.promise;
  const { chats } = await peer.listChats();
  assert.partialDeepStrictEqual(chats, [{ name: "copilot-project", activity: "blocked", api_error: "usage_limit" }]);
});
