import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createCodexDriver, runSetup } from "../drivers.ts";
import { IDLE_OBSERVATION_MS, startIdleChat } from "../pair.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const driver = createCodexDriver(sandbox);
  await runSetup(sandbox, "codex");
  const [devops, peer] = await Promise.all([
    startIdleChat(driver, "devops"),
    connectStdioChat(sandbox, { name: "peer" }),
  ]);
  await devops.type("/quit");
  // This times out before Codex would end the thread without the setting that setup adds.
  await waitUntil(async () => (await peer.listChats()).chats.every(({ name }) => name !== "devops"), "the chat to end");
  await peer.send({ to: "devops", text: "work", request: true });
  await sleep(IDLE_OBSERVATION_MS);
  assert.equal(devops.isAsked(), false);
});
