import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { createCodexDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, once, open } = createCodexDriver(sandbox);
  await runSetup(sandbox, "codex");
  const first = once("Please register");
  await model.call("register_chat", { name: "devops" });
  await model.endTurn();
  await first;

  const session = await open("resume", "--last", "--include-non-interactive");
  await session.type("Good morning");
  await session.endTurn();

  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "devops", text: "after the resume" });
  assert.match(await model.hear(), /Automatic notice.*Chat "devops" has 1 unread message/);
  assert.match(await model.call("inbox"), /after the resume/);
});
