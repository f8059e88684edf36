import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { createInterimUsageReader } from "../../../lib/agents/interim_usage.ts";
import { createClaudeCodeParser } from "../../../lib/clients/adapters/claude_code/output_parser.ts";
import { codexRunAdapter } from "../../../lib/clients/adapters/codex/run_adapter.ts";
import { geminiRunAdapter } from "../../../lib/clients/adapters/gemini/run_adapter.ts";
import { createSandbox } from "../../support/sandbox.ts";

function appendLines(path, records, ending = "") {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, records.map((record) => `${JSON.stringify(record)}\n`).join("") + ending, {
    append: true,
  });
}

Deno.test("Claude Code's tokens count once for a response with several content blocks", () => {
  const parser = createClaudeCodeParser();
  const events = [["a", 1], ["a", 1], ["a", 5], ["b", 1]].flatMap(([id, output_tokens]) =>
    parser.parseOutput({ type: "assistant", message: { id, content: [], usage: { input_tokens: 10, output_tokens } } })
  );
  assert.deepEqual(events.map(({ tokens }) => tokens), [11, 4, 11]);
});

Deno.test("Codex's tokens so far come from its rollout file, without those of the conversation's earlier runs", async () => {
  await using sandbox = createSandbox();
  const path = join(sandbox.root, "codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-abc.jsonl");
  const createCount = (input_tokens) => (
    {
      payload: { type: "token_count", info: input_tokens && { total_token_usage: { input_tokens, output_tokens: 1 } } },
    }
  );
  appendLines(path, [createCount(99)]);
  const run = { conversationDirectory: sandbox.root, settingsDirectory: sandbox.home, resume: "abc" };
  const readUsage = createInterimUsageReader(codexRunAdapter, run);
  appendLines(path, [createCount(149), createCount(null)], '{"payload":{"type":"token_count"');
  assert.partialDeepStrictEqual(readUsage("abc"), { event: { scope: "conversation", tokens: 150 }, processTokens: 50 });
  assert.equal(readUsage("unknown"), undefined);
});

Deno.test("Gemini CLI's tokens so far come from its recorded responses, and are unknown without that file", async () => {
  await using sandbox = createSandbox();
  const readUsage = createInterimUsageReader(geminiRunAdapter, { scratchDirectory: sandbox.root });
  assert.equal(readUsage("abc"), undefined);
  const createChunk = (totalTokenCount) => ({ usageMetadata: { totalTokenCount } });
  const responses = [{ response: [createChunk(5), createChunk(30), {}] }, { response: createChunk(7) }];
  appendLines(join(sandbox.root, "responses.jsonl"), responses, '{"response":');
  assert.equal(readUsage("abc").processTokens, 37);
});
