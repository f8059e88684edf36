import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createOpencodeDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, once } = createOpencodeDriver(sandbox);
  await runSetup(sandbox, "opencode");
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  const run = once("Say hello to the peer.");
  await model.call("register_chat", { name: "web" });
  assert.match(await model.call("inbox"), /Pass chat "opencode-project" in each call, or your earlier name/);
  await model.call("send", { chat: "web", to: "peer", text: "hello" });
  assert.deepEqual((await peer.inbox()).messages.map(({ from, text }) => [from, text]), [["web", "hello"]]);
  await peer.send({ reply_to: 1, text: "hello yourself" });
  assert.match(await model.call("inbox", { chat: "web" }), /hello yourself/);
  await model.endTurn();
  await run;
});
