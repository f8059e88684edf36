import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createSandbox, PROJECT_ROOT } from "../support/sandbox.ts";
import { createConditionalTest } from "../support/platform.ts";
import {
  createErrorResponse,
  createTextResponse,
  createToolUseResponse,
  startMockMessagesApi,
} from "./messages_api.ts";

const EXAMPLES = join(PROJECT_ROOT, "examples", "documents");
const LIST = ["list_documents", {}];
const read = (document_id, query) => ["read_document", { document_id, ...query && { query } }];

/** Runs `ask` against a script. The result also holds the API's `requests`. */
async function runAsk(sandbox, script, { args = [], env, documents = ["--documents", EXAMPLES], counting } = {}) {
  const { requests, url } = startMockMessagesApi(sandbox, script, { counting });
  const result = await sandbox.run(["ask", "What is due?", ...documents, ...args], {
    env: { ANTHROPIC_API_KEY: "test-key", ANTHROPIC_BASE_URL: url, ...env },
  });
  assert.doesNotMatch(result.stderr, /^\s+at /m);
  return { ...result, requests };
}

const getLastToolResults = (request) => request.messages.at(-1).content;

Deno.test("the answer is followed by the usage of all turns, and no mailbox is created", async () => {
  await using sandbox = createSandbox();
  const script = [
    createToolUseResponse(LIST),
    createToolUseResponse(read("invoice.json")),
    createTextResponse("It is due on 30 April."),
  ];
  const { code, stdout, requests } = await runAsk(sandbox, script, { documents: [] });
  assert.equal(code, 0);
  const input = requests.reduce((sum, request) => sum + request.input_tokens, 0);
  const counts = `input_tokens: ${input}\noutput_tokens: 21\ntokens_saved_by_compression: \\d+\n`;
  assert.match(stdout, new RegExp(`^It is due on 30 April.\n\n${counts}$`));
  assert.equal(requests[0].model, "claude-haiku-5-5");
  assert.deepEqual(requests[0].tools.map(({ name }) => name).sort(), ["list_documents", "read_document"]);
  assert.match(getLastToolResults(requests[1])[0].content, /contract[^]*invoice[^]*report/);
  assert.match(getLastToolResults(requests[2])[0].content, /2026-04-30/);
  assert.equal(existsSync(sandbox.db), false);
});

Deno.test("the saving is the additional cost of the same turns without compression", async () => {
  await using sandbox = createSandbox();
  const script = [
    createToolUseResponse(read("invoice.json")),
    createToolUseResponse(read("report.json", ".transactions | limit(50)")),
    createTextResponse("Done."),
  ];
  const packed = JSON.parse((await runAsk(sandbox, script, { args: ["--json"] })).stdout);
  const plain = JSON.parse((await runAsk(sandbox, script, { args: ["--json", "--no-compression"] })).stdout);
  assert.ok(packed.tokens_saved_by_compression > 0);
  assert.equal(packed.tokens_saved_by_compression, plain.input_tokens - packed.input_tokens);
  assert.equal(packed.estimated, false);
  assert.equal(plain.tokens_saved_by_compression, 0);
});

Deno.test("a saving that the API cannot count is marked as an estimate", async () => {
  await using sandbox = createSandbox();
  const script = [createToolUseResponse(read("report.json", ".transactions | limit(50)")), createTextResponse("Done.")];
  const { code, stdout } = await runAsk(sandbox, script, { counting: false });
  assert.equal(code, 0);
  assert.match(stdout, /tokens_saved_by_compression: [1-9]\d* \(estimate\)\n$/);
});

Deno.test("parallel calls are answered in one message, and failed ones as errors", async () => {
  await using sandbox = createSandbox();
  const step = createToolUseResponse(read("report.json", ".transactions | size()"), read("../deno.json"), [
    "no_such_tool",
    {},
  ], LIST);
  const { code, requests } = await runAsk(sandbox, [step, createTextResponse("420")], {
    args: ["--model", "claude-test"],
  });
  assert.equal(code, 0);
  assert.equal(requests[1].model, "claude-test");
  assert.deepEqual(requests[1].messages[1], { role: "assistant", content: step.content });
  const results = getLastToolResults(requests[1]);
  assert.deepEqual(results.map((result) => result.tool_use_id), step.content.map(({ id }) => id));
  assert.deepEqual(results.map((result) => result.is_error), [false, true, true, false]);
  assert.match(results[0].content, /\b420\b/);
});

Deno.test("a truncated response is shown, and its tool call is not run", async () => {
  await using sandbox = createSandbox();
  const cut = {
    content: [...createTextResponse("The total is").content, ...createToolUseResponse(LIST).content],
    stop_reason: "max_tokens",
  };
  const { code, stdout, stderr, requests } = await runAsk(sandbox, [cut], { args: ["--max-tokens", "9"] });
  assert.equal(code, 1);
  assert.match(stdout, /^The total is\n\ninput_tokens: /);
  assert.match(stderr, /cut off at 9 tokens\. Raise --max-tokens/);
  assert.deepEqual(requests.map((request) => request.max_tokens), [9]);
});

Deno.test("a refusal or an empty answer is a failure with its own code", async () => {
  await using sandbox = createSandbox();
  for (const [stop_reason, expected] of [["refusal", "model_refused"], ["end_turn", "no_answer"]]) {
    const { code, stdout } = await runAsk(sandbox, [{ content: [], stop_reason }], { args: ["--json"] });
    assert.equal(code, 1);
    assert.equal(JSON.parse(stdout).error.code, expected);
  }
});

Deno.test("a model that never answers is stopped at the turn limit", async () => {
  await using sandbox = createSandbox();
  const { code, stdout, stderr, requests } = await runAsk(sandbox, Array(9).fill(createToolUseResponse(LIST)), {
    args: ["--max-turns", "3"],
  });
  assert.equal(code, 1);
  assert.equal(requests.length, 3);
  assert.match(stdout, /output_tokens: 21/);
  assert.match(stderr, /No answer after 3 turns/);
});

Deno.test("a short rate limit is retried, and a long one is reported with the tokens used", async () => {
  await using sandbox = createSandbox();
  const retried = await runAsk(sandbox, [
    createErrorResponse(429, "Slow down"),
    createErrorResponse(529, "Overloaded"),
    createTextResponse("Fine."),
  ]);
  assert.equal(retried.code, 0);
  assert.match(retried.stdout, /^Fine\./);
  const refused = await runAsk(sandbox, [
    createToolUseResponse(LIST),
    createErrorResponse(429, "Slow down", { "retry-after": "3600" }),
  ]);
  assert.equal(refused.code, 1);
  assert.match(refused.stdout, /output_tokens: 7/);
  assert.match(refused.stderr, /Slow down.*try again in 3600 s/);
});

Deno.test("a rejected key or model names the setting to check", async () => {
  await using sandbox = createSandbox();
  assert.match(
    (await runAsk(sandbox, [createErrorResponse(401, "invalid x-api-key")])).stderr,
    /Check ANTHROPIC_API_KEY/,
  );
  assert.match((await runAsk(sandbox, [createErrorResponse(404, "model: nope")])).stderr, /Check --model/);
});

Deno.test("the API key is validated before the directory, and the directory before any request", async () => {
  await using sandbox = createSandbox();
  const documents = ["--documents", join(sandbox.root, "missing")];
  for (
    const [key, cause] of [["", /is not set/], ["secret\nvalue", /not printable ASCII/], ["test-key", /directory/]]
  ) {
    const { code, stderr, requests } = await runAsk(sandbox, [], { documents, env: { ANTHROPIC_API_KEY: key } });
    assert.deepEqual([code, requests.length], [1, 0]);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /secret/);
  }
});

Deno.test("the API key is read from .env in any editor's format, unless the environment sets one", async () => {
  await using sandbox = createSandbox();
  const readUsedKey = async (env) =>
    (await runAsk(sandbox, [createTextResponse("Hi")], { env })).requests[0].headers.get("authorization");
  for (
    const text of ["\ufeffANTHROPIC_API_KEY=from-file\r\n", '# Keys\n\nexport ANTHROPIC_API_KEY="from-file" # a\n']
  ) {
    await Deno.writeTextFile(join(sandbox.project, ".env"), text);
    assert.equal(await readUsedKey({ ANTHROPIC_API_KEY: "" }), "Bearer from-file");
  }
  assert.equal(await readUsedKey({}), "Bearer test-key");
});

createConditionalTest("Linux", "pgrep")("the server's process does not get the key", async () => {
  await using sandbox = createSandbox();
  let serverEnvironment;
  const { url } = startMockMessagesApi(sandbox, [async () => {
    const { stdout } = await new Deno.Command("pgrep", { args: ["-P", String(child.pid)] }).output();
    serverEnvironment = await Deno.readTextFile(`/proc/${parseInt(new TextDecoder().decode(stdout))}/environ`);
    return createTextResponse("Hi");
  }]);
  const env = { ANTHROPIC_API_KEY: "test-key", ANTHROPIC_BASE_URL: url };
  const child = sandbox.spawn(["ask", "Hi"], { env, stdin: "null", isFresh: true });
  assert.equal((await child.output()).code, 0);
  assert.ok(serverEnvironment.includes(`HOME=${sandbox.home}`));
  assert.doesNotMatch(serverEnvironment, /test-key/);
});

Deno.test("control characters in an answer do not reach the terminal", async () => {
  await using sandbox = createSandbox();
  const { stdout } = await runAsk(sandbox, [createTextResponse("a\x1b[2Jb")]);
  assert.ok(stdout.startsWith("a\\u001b[2Jb\n"));
});
