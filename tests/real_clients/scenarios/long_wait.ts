import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../support/chat.ts";
import { CLIENT_DRIVERS, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const [id, seconds] = Deno.args;
  const { model, once } = CLIENT_DRIVERS[id](sandbox);
  await runSetup(sandbox, id);
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  const run = once("Wait for the peer.");
  await model.call("register_chat", { name: "lead" });
  await model.answer({ tool: "mcpmessage_inbox", args: { wait: 1800 } });
  await sleep(seconds * 1000);
  assert.equal(model.isAsked(), false);
  await peer.send({ to: "lead", text: "at long last" });
  assert.match(await model.hear(), /at long last/);
  await model.endTurn();
  await run;
});
