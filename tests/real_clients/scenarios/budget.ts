import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../support/chat.ts";
import { IDLE_OBSERVATION_MS, startIdleChatPair } from "../pair.ts";
import { executeScenario } from "../scenario.ts";

const BUDGET = 10;

await executeScenario(async (sandbox) => {
  const [claude, codex] = await startIdleChatPair(sandbox);
  await claude.type("Please ask the other chat");
  let sent = await claude.call("send", { to: "devops", text: "question 0" });
  await claude.endTurn();

  for (let turn = 1; turn <= 2 * BUDGET; turn++) {
    const [chat, other] = turn % 2 ? [codex, "backend"] : [claude, "devops"];
    assert.match(await chat.hear(), /Automatic notice/);
    assert.match(await chat.call("inbox"), new RegExp(`question ${turn - 1}\\b`));
    sent = await chat.call("send", { to: other, text: `question ${turn}` });
    await chat.endTurn();
  }

  assert.match(sent, /not be woken/);
  await sleep(IDLE_OBSERVATION_MS);
  assert.deepEqual([claude.isAsked(), codex.isAsked()], [false, false]);

  await codex.type("Please look at your mail");
  assert.match(await codex.call("inbox"), new RegExp(`question ${2 * BUDGET}\\b`));
  await codex.endTurn();
  await (await connectStdioChat(sandbox, { name: "peer" })).send({ to: "devops", text: "after a prompt" });
  assert.match(await codex.hear(), /Automatic notice/);
});
