import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { CLIENT_DRIVERS, runSetup } from "../drivers.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const [id] = Deno.args;
  const { model, once } = CLIENT_DRIVERS[id](sandbox);
  const runToolCall = () => model.answer(BUILTIN_TOOLS[id].look(sandbox.project)).then(model.hear);
  await runSetup(sandbox, id);
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  const run = once("Work for a long time.");
  await model.call("register_chat", { name: "backend" });
  assert.doesNotMatch(await runToolCall(), /\[mcpmessage\]/);
  await peer.send({ to: "backend", text: "open port 8443", request: true });
  assert.match(await runToolCall(), /Automatic notice.*Chat "backend" has 1 unread message/);
  assert.doesNotMatch(await runToolCall(), /\[mcpmessage\]/);
  await model.call("send", { reply_to: 1, status: "done", text: "It is open." });
  await model.call("inbox");
  await model.endTurn();
  await run;
});
