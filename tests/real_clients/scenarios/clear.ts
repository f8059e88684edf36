import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createClaudeCodeDriver, runSetup } from "../drivers.ts";
import { startIdleChat } from "../pair.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const driver = createClaudeCodeDriver(sandbox);
  await runSetup(sandbox, "claude-code");
  const claude = await startIdleChat(driver, "backend");
  await claude.compact();
  await claude.type("Who are you?");
  assert.match(await claude.hear(), /already registered for mail as "backend"/);
  await claude.endTurn();
  await claude.clear();

  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "backend", text: "after the clearing" });
  const told = await claude.hear();
  assert.doesNotMatch(told, /Who are you/);
  assert.match(told, /already registered for mail as "backend"/);
  assert.match(told, /Automatic notice/);
  assert.match(await claude.call("inbox"), /after the clearing/);
});
