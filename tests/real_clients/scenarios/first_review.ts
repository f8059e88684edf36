// A fresh Claude Code chat gets a review with one call. Prints the tokens that this adds to the chat's context.
import assert from "node:assert/strict";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createClaudeCodeDriver, createCodexDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

const SEND_TOOL_NAME = "mcp__mcpmessage__mcpmessage_send";
const REVIEW_TEXT = "The loop in total.js skips the last item.";

await executeScenario(async (sandbox) => {
  const [lead, reviewer] = [createClaudeCodeDriver(sandbox), createCodexDriver(sandbox)];
  await runSetup(sandbox, "claude-code");
  const cwd = createRepositoryFactory(sandbox).init("project");
  Deno.writeTextFileSync(`${cwd}/total.js`, "for (let i = 0; i < items.length - 1; i++) total += items[i];\n");
  const env = { ...reviewer.env, PATH: Deno.env.get("PATH") };
  const added = await sandbox.run(["agent", "add", "codex", "--env", "MOCK_KEY"], { cwd, env });
  assert.equal(added.code, 0, added.stderr);

  // Claude Code defers tools by default only with Anthropic's own API.
  Object.assign(lead.env, reviewer.env, { ENABLE_TOOL_SEARCH: "true" });
  const run = lead.once("Have codex review my changes.");
  const { tools } = await lead.model.getRequestBody();
  const loadedTools = tools.filter(({ name, defer_loading }) => name.includes("mcpmessage") && !defer_loading);
  assert.deepEqual(loadedTools.map(({ name }) => name), [SEND_TOOL_NAME]);

  const args = { to: "codex", text: "Review my changes", diff: true, request: true, wait: 1800 };
  await lead.model.answer({ tool: "mcpmessage_send", args });
  assert.match(await reviewer.model.hear(), /items\.length - 1/);
  await reviewer.model.endTurn(REVIEW_TEXT);
  const { messages } = await lead.model.getRequestBody();
  const result = JSON.stringify(
    messages.flatMap(({ content }) => content).findLast(({ type }) => type === "tool_result").content,
  );
  assert.ok(result.includes(REVIEW_TEXT), result);
  await lead.model.endTurn();
  await run;

  const call = JSON.stringify({ name: SEND_TOOL_NAME, input: args });
  const tokens = countTokens(JSON.stringify(loadedTools)) + countTokens(call) + countTokens(result);
  console.log(JSON.stringify({ tokens }));
});
