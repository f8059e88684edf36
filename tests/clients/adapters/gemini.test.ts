import assert from "node:assert/strict";
import { createGeminiParser } from "../../../lib/clients/adapters/gemini/output_parser.ts";
import { geminiRunAdapter as adapter } from "../../../lib/clients/adapters/gemini/run_adapter.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { createConfiguration, listKeptVariables } from "./client_configuration.ts";

// The shapes are those of Gemini CLI 0.72.0, without the fields that the parser does not read.
const createDelta = (content) => ({ type: "message", role: "assistant", content, delta: true });
const SUCCESS = { type: "result", status: "success", stats: { total_tokens: 7 } };

/** A step is a line of stdout, or a `[parts, finishReason]` that the client adds to its response log. */
function parseSteps(...steps) {
  let log = "";
  const parser = createGeminiParser(() => log);
  const events = steps.flatMap((step) => {
    if (!Array.isArray(step)) return parser.parseOutput(step);
    const candidates = [{ content: { parts: step[0] }, finishReason: step[1] }];
    log += `${JSON.stringify({ method: "generateContentStream", response: [{ candidates }] })}\n`;
    return [];
  });
  return JSON.parse(JSON.stringify(events.filter(({ text }) => text !== "")));
}

const parseError = (message) => parseSteps({ type: "result", status: "error", error: { message } }).at(-1);

Deno.test("Gemini CLI's parser returns each response's text, without thoughts and retried text", () => {
  assert.deepEqual(
    parseSteps(
      { type: "init", session_id: "s" },
      { type: "message", role: "user", content: "Review it." },
      createDelta("Retried"),
      [[{ text: "Retried" }], undefined],
      createDelta("Findings"),
      { type: "tool_use", tool_name: "read_file", parameters: { file_path: "/a" } },
      [[{ text: "Hmm", thought: true }, { text: "Findings" }, { functionCall: {} }], "STOP"],
      { type: "tool_result" },
      { type: "tool_result" },
      createDelta("Confirmed"),
      [[{ text: "Confirmed" }], "STOP"],
      SUCCESS,
    ),
    [
      { type: "started", conversationId: "s" },
      { type: "tool_call", tool: "read_file", kind: "read", target: "/a" },
      { type: "text", text: "Findings" },
      { type: "text", text: "Confirmed" },
      { type: "usage", scope: "run", tokens: 7 },
      { type: "completed" },
    ],
  );
});

Deno.test("Gemini CLI's parser joins the deltas if there is no response log", () => {
  assert.deepEqual(parseSteps(createDelta("Confir"), createDelta("med"), SUCCESS)[0].text, "Confirmed");
});

Deno.test("Gemini CLI's parser marks an answer as incomplete despite a successful result", () => {
  for (
    const [step, reason] of [
      [[[{ text: "Half" }], "MAX_TOKENS"], /output token limit/],
      [[[{ text: "Half" }], "SAFETY"], /SAFETY/],
      [[[{ text: "Half" }], undefined], /cut off/],
      [{ type: "error", severity: "warning", message: "Loop detected, stopping execution" }, /Loop detected/],
    ]
  ) assert.match(parseSteps(createDelta("Half"), step, SUCCESS).at(-1).incompleteReason, reason);
});

Deno.test("Gemini CLI's parser classifies a final error", () => {
  for (
    const [message, cause] of [
      ["[API Error: exception TypeError: fetch failed sending request]", "network"],
      ['[API Error: {"error":{"code":529,"message":"Busy"}}]', "provider_unavailable"],
      ["[API Error: API key not valid. Please pass a valid API key.]", "authentication"],
      ["[API Error: Your prepayment credits are depleted. (Status: RESOURCE_EXHAUSTED)]", "billing"],
    ]
  ) assert.deepEqual(parseError(message), { type: "failed", cause, message });
  assert.equal(parseError("You have exhausted your daily quota on this model.").isQuotaExhausted, true);
  const startTime = Date.now();
  const { resetsAt, isQuotaExhausted } = parseError("Quota exceeded.\nSuggested retry after 7200s.");
  assert.ok(resetsAt >= startTime + 7200_000 && resetsAt <= Date.now() + 7200_000);
  assert.deepEqual([isQuotaExhausted, parseError("Quota exceeded. Please retry in 20.5s.").isQuotaExhausted], [
    true,
    false,
  ]);
});

Deno.test("Gemini CLI's parser classifies an unknown error by the exit code", () => {
  const parser = createGeminiParser(() => "");
  parser.parseOutput({ type: "result", status: "error", error: { message: "No." } });
  assert.deepEqual(
    [145, 173, 17, 1].flatMap(parser.parseExit).map(({ type, cause, message }) => [cause ?? type, message]),
    ["authentication", "rate_limited", "provider_unavailable", "unknown"].map((cause) => [cause, "No."]),
  );
});

Deno.test("Gemini CLI's parser classifies retries and startup errors in the log", () => {
  for (
    const [line, cause, willRetry] of [
      ["Attempt 1 failed with status 529. Retrying with backoff... _ApiError", "provider_unavailable", true],
      ["Attempt 2 failed. Retrying with backoff... Error: exception TypeError: fetch failed", "network", true],
      ["Attempt 1 failed: Slow down.. Retrying after 5120ms...", "rate_limited", true],
      ["Unknown arguments: admin-policy, adminPolicy", "unsupported_version"],
      ['Error resuming session: Invalid session identifier "s".', "conversation_not_found"],
      ["Error authenticating: IneligibleTierError: This client is no longer supported", "authentication"],
    ]
  ) {
    const [event] = createGeminiParser(() => "").parseLogLine(line);
    assert.deepEqual([event.cause ?? event.type, event.willRetry], [cause, willRetry]);
  }
});

Deno.test("Gemini CLI has a run problem without a login, or with a personal one", async () => {
  const files = {
    "/home/settings/settings.json": { security: { auth: { selectedType: "oauth-personal" } } },
    "/home/settings/google_accounts.json": { active: "ann@gmail.com" },
  };
  const findProblem = (...args) => adapter.findRunProblem(createConfiguration(...args));
  assert.match(await findProblem({}), /no login.*GEMINI_API_KEY/);
  assert.match(await findProblem({ GEMINI_API_KEY: "dummy" }, files), /has a personal Google login.*\/auth/);
  assert.equal(await findProblem({ GOOGLE_CLOUD_PROJECT: "licensed" }, files), undefined);
  assert.equal(await findProblem({ GEMINI_API_KEY: "dummy" }), undefined);
});

Deno.test("a Gemini CLI agent on Vertex AI keeps its variables and no other client's key", () => {
  const env = { GOOGLE_GENAI_USE_VERTEXAI: "true", GOOGLE_CLOUD_PROJECT: "p", GOOGLE_APPLICATION_CREDENTIALS: "/a" };
  const configuration = createConfiguration({ ...env, ANTHROPIC_API_KEY: "dummy", GEMINI_CLI_IDE_AUTH_TOKEN: "dummy" });
  assert.deepEqual(listKeptVariables(adapter, configuration), Object.keys(env));
  assert.match(adapter.getBillingAccount(configuration, []).description, /Vertex AI/);
});

Deno.test("without a response log, Gemini CLI's tokens so far are those of the transcript's messages since the launch", async () => {
  await using sandbox = createSandbox();
  const { home } = sandbox;
  const run = { settingsDirectory: home, scratchDirectory: home, conversationDirectory: home };
  const formatMessage = (id, offsetMs, total) =>
    JSON.stringify({ id, timestamp: new Date(Date.now() + offsetMs), tokens: { total } });
  const lines = [["earlier", -60_000, 100], ["a", 60_000, 1], ["a", 60_000, 3], ["b", 60_000, 4]]
    .map((fields) => formatMessage(...fields));
  Deno.writeTextFileSync(`${home}/responses.jsonl`, "");
  Deno.mkdirSync(`${home}/tmp/shop/chats`, { recursive: true });
  Deno.writeTextFileSync(`${home}/tmp/shop/chats/session-2027-6aa8e2f2.jsonl`, `${lines.join("\n")}\n{"tokens":`);
  assert.deepEqual(adapter.readUsage(run, "6aa8e2f2-b6c1"), { type: "usage", scope: "run", tokens: 7 });
});
