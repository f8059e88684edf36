import assert from "node:assert/strict";
import { redactJsonSecrets } from "../../lib/agents/secrets.ts";
import { createSandbox } from "../support/sandbox.ts";
import { agentTest, encodeScript, HELPER_REQUEST, setUpRequesterAndAgent } from "./agents.ts";

Deno.test("a secret is redacted in each string of a JSON value, and other values are unchanged", () => {
  const key = 'sk-"0123456789"';
  assert.deepEqual(
    redactJsonSecrets({ text: `It is ${key}.`, data: { rows: [[key, 7]] }, wait: 5 }, { env: { API_KEY: key } }),
    { text: "It is $API_KEY.", data: { rows: [["$API_KEY", 7]] }, wait: 5 },
  );
});

agentTest("a secret in a message that a run sends is replaced with its variable's name", async () => {
  await using sandbox = createSandbox();
  const key = "sk-0123456789abcdef";
  const { lead } = await setUpRequesterAndAgent(sandbox, ["--env", "SHOP_KEY"], { env: { SHOP_KEY: key } });
  const calls = [["send", { reply_to: 1, status: "done", text: `It is ${key}.` }]];
  assert.equal((await lead.send({ ...HELPER_REQUEST, text: encodeScript({ calls }) })).reply.text, "It is $SHOP_KEY.");
});
