// Codex is idle after the user interrupts its turn.
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { createCodexDriver, runSetup, spawnClient } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, open, env } = createCodexDriver(sandbox);
  await runSetup(sandbox, "codex");
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  const waitForActivity = (expected) =>
    waitUntil(
      async () => (await peer.listChats()).chats.some(({ activity }) => activity === expected),
      `the chat to be ${expected}`,
    );

  await (await open()).type("Check your mail.");
  await model.call("inbox");
  await waitForActivity("busy");
  await spawnClient(sandbox, "tmux", ["-S", `${sandbox.root}/tmux`, "send-keys", "Escape"], env).output();
  await waitForActivity("idle");
});
