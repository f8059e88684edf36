import assert from "node:assert/strict";
import { startIdleChatPair } from "../pair.ts";
import { executeScenario } from "../scenario.ts";

/** One chat asks and waits. The other is woken, with none of the request's text, and answers. */
async function exchangeRequest(asker, answerer, to, id) {
  await asker.type("Please ask the other chat");
  const answer = asker.call("send", { to, text: "open port 8443", request: true, wait: 50 });
  const notice = await answerer.hear();
  assert.match(notice, new RegExp(`Automatic notice.*Chat "${to}" has 1 unread message`));
  assert.doesNotMatch(notice, /8443/);
  assert.match(await answerer.call("inbox"), /open port 8443/);
  await answerer.call("send", { reply_to: id, status: "done", text: `${to} has opened it` });
  await answerer.endTurn();
  assert.match(await answer, new RegExp(`${to} has opened it`));
  await asker.endTurn();
}

await executeScenario(async (sandbox) => {
  const [claude, codex] = await startIdleChatPair(sandbox);
  await exchangeRequest(claude, codex, "devops", 1);
  await exchangeRequest(codex, claude, "backend", 3);
});
