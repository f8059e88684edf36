import assert from "node:assert/strict";
import { applyRunEvent, createRunReport } from "../../../lib/agents/run_report.ts";
import { createClaudeCodeParser } from "../../../lib/clients/adapters/claude_code/output_parser.ts";
import { claudeCodeRunAdapter as adapter } from "../../../lib/clients/adapters/claude_code/run_adapter.ts";
import { createConfiguration, listKeptVariables } from "./client_configuration.ts";

// The shapes are those of Claude Code 2.1.361, without the fields that the parser does not read.
const createMessage = (...content) => ({ type: "assistant", message: { model: "opus", content } });
const createText = (text) => createMessage({ type: "text", text });
const createRetry = (error, error_status) => ({ type: "system", subtype: "api_retry", error, error_status });
const createApiError = (error, result, fields) => [
  { type: "assistant", error, message: { model: "<synthetic>", content: [{ type: "text", text: result }] } },
  { type: "result", subtype: "success", is_error: true, result, ...fields },
];
const CONTINUE = { type: "user", isSynthetic: true, message: { content: [{ type: "text", text: "Resume" }] } };

function parseOutputs(...outputs) {
  const parser = createClaudeCodeParser();
  const events = outputs.flat().flatMap(parser.parseOutput).filter(({ type }) => type !== "usage");
  return JSON.parse(JSON.stringify(events));
}

Deno.test("Claude Code's parser returns each text once, with tool calls and continuations", () => {
  assert.deepEqual(
    parseOutputs(
      { type: "system", subtype: "init", session_id: "s" },
      createText("Findings"),
      createMessage({ type: "thinking" }, {
        type: "tool_use",
        name: "Write",
        input: { file_path: "/a", content: "x" },
      }),
      createMessage({ type: "tool_use", name: "mcp__mcpmessage__mcpmessage_read", input: { id: 1 } }),
      CONTINUE,
      createText("Confir"),
      CONTINUE,
      createText("med"),
      { type: "result", is_error: false, result: "med", stop_reason: "end_turn" },
    ),
    [
      { type: "started", conversationId: "s" },
      { type: "text", text: "Findings", isContinuation: false },
      { type: "tool_call", tool: "Write", kind: "edit", target: "/a" },
      { type: "tool_call", tool: "mcp__mcpmessage__mcpmessage_read", kind: "mail" },
      { type: "text", text: "Confir", isContinuation: false },
      { type: "text", text: "med", isContinuation: true },
      { type: "completed" },
    ],
  );
});

Deno.test("Claude Code's parser sums a run's tokens and reports the conversation's cost", () => {
  const usage = { input_tokens: 1, cache_read_input_tokens: 2, output_tokens: 4, service_tier: "standard" };
  assert.deepEqual(createClaudeCodeParser().parseOutput({ type: "result", usage, total_cost_usd: 0.5 }).slice(0, 2), [
    { type: "usage", scope: "run", tokens: 7 },
    { type: "usage", scope: "conversation", costUsd: 0.5 },
  ]);
});

Deno.test("Claude Code's parser counts each response's tokens once, also if the result has none", () => {
  const createBlock = (id, output_tokens) => ({
    type: "assistant",
    message: { id, content: [{ type: "thinking" }], usage: { input_tokens: 10, output_tokens } },
  });
  const result = { type: "result", subtype: "error_during_execution", is_error: true, usage: { input_tokens: 0 } };
  const report = createRunReport();
  const outputs = [createBlock("a", 1), createBlock("a", 1), createBlock("a", 5), createBlock("b", 1), result];
  for (const event of outputs.flatMap(createClaudeCodeParser().parseOutput)) applyRunEvent(report, event);
  assert.equal(report.runUsage.tokens, 26);
});

Deno.test("Claude Code's parser reports a shell call with its command", () => {
  const input = { command: "npm test", description: "Run the tests" };
  assert.deepEqual(parseOutputs(createMessage({ type: "tool_use", name: "Bash", input })), [
    { type: "tool_call", tool: "Bash", kind: "command", target: "npm test" },
  ]);
});

Deno.test("Claude Code's parser takes a key's reset time from its retry delay, and ignores a near limit", () => {
  for (const [retry_delay_ms, isQuotaExhausted] of [[50_000, false], [7_200_000, true]]) {
    const startTime = Date.now();
    const [event] = parseOutputs({ ...createRetry("rate_limit", 429), retry_delay_ms });
    assert.equal(event.isQuotaExhausted, isQuotaExhausted);
    assert.ok(event.resetsAt >= startTime + retry_delay_ms && event.resetsAt <= Date.now() + retry_delay_ms);
  }
  const warning = { type: "rate_limit_event", rate_limit_info: { status: "allowed_warning", resetsAt: 1799402950 } };
  assert.deepEqual(parseOutputs(warning, createApiError("rate_limit", "Rejected", { api_error_status: 429 })), [
    { type: "rate_limited", message: "Rejected" },
  ]);
});

Deno.test("Claude Code's parser reports no reset time for a delay that can be the client's own backoff", () => {
  for (const retry_delay_ms of [undefined, 530, 39_999]) {
    assert.deepEqual(parseOutputs({ ...createRetry("rate_limit", 429), retry_delay_ms }), [
      { type: "rate_limited", message: "HTTP 429 (rate_limit)", willRetry: true },
    ]);
  }
});

Deno.test("Claude Code's parser marks a truncated or refused answer as incomplete, without the error's text", () => {
  for (
    const [error, fields, reason] of [
      ["max_output_tokens", { api_error: "max_output_tokens" }, /output token limit/],
      ["invalid_request", { stop_reason: "refusal" }, /safety filter/],
    ]
  ) {
    const [text, end, ...rest] = parseOutputs(createText("Half"), createApiError(error, "API Error: …", fields));
    assert.deepEqual([text.text, end.type, rest], ["Half", "completed", []]);
    assert.match(end.incompleteReason, reason);
  }
});

Deno.test("Claude Code's parser takes a failure's cause from structured fields", () => {
  for (
    const [error, fields, cause] of [
      ["server_error", { api_error: "connection_failed", api_error_status: null }, "network"],
      ["server_error", { api_error_status: 529 }, "provider_unavailable"],
      ["billing_error", { api_error_status: 400 }, "billing"],
      ["authentication_failed", { api_error_status: 401 }, "authentication"],
      ["invalid_request", { api_error_status: 400 }, "unknown"],
    ]
  ) assert.deepEqual(parseOutputs(createApiError(error, "Text", fields)), [{ type: "failed", cause, message: "Text" }]);
});

Deno.test("Claude Code's parser classifies each retry", () => {
  const events = parseOutputs(
    createRetry("unknown", null),
    createRetry("overloaded", 529),
    createRetry("overloaded", null),
    createRetry("rate_limit", 429),
  );
  assert.ok(events.every(({ willRetry }) => willRetry));
  assert.deepEqual(events.map(({ type, cause }) => cause ?? type), [
    "network",
    "provider_unavailable",
    "provider_unavailable",
    "rate_limited",
  ]);
});

Deno.test("Claude Code's parser reports a plan's limit with its reset time only if the run fails", () => {
  const limit = { type: "rate_limit_event", rate_limit_info: { status: "rejected", resetsAt: 1799402950 } };
  const error = createApiError("rate_limit", "Limit", { api_error: "usage_limit_reached", api_error_status: 429 });
  assert.deepEqual(parseOutputs(limit, error), [
    { type: "rate_limited", message: "Limit", resetsAt: 1799402950_000, isQuotaExhausted: true },
  ]);
  assert.deepEqual(parseOutputs(limit, { type: "result", is_error: false }), [{ type: "completed" }]);
});

Deno.test("Claude Code's parser reports an unknown option as an unsupported version", () => {
  const [{ cause }] = createClaudeCodeParser().parseLogLine("error: unknown option '--permission-prompts=none'");
  assert.equal(cause, "unsupported_version");
});

Deno.test("a Claude Code login overrides the shell's API key unless --env names it", () => {
  const env = { ANTHROPIC_API_KEY: "dummy" };
  for (
    const files of [
      { "/home/settings/.credentials.json": { claudeAiOauth: { accessToken: "dummy" } } },
      { "/home/.claude.json": { oauthAccount: { billingType: "stripe_subscription" } } },
    ]
  ) {
    const configuration = createConfiguration(env, files);
    assert.deepEqual(adapter.getBillingAccount(configuration, []), {
      description: "your Claude subscription",
      overridingVariables: ["ANTHROPIC_API_KEY"],
    });
    assert.match(adapter.getBillingAccount(configuration, ["ANTHROPIC_API_KEY"]).description, /API key/);
  }
  const { description, overridingVariables } = adapter.getBillingAccount(createConfiguration(env), []);
  assert.deepEqual([description, overridingVariables], ["the API key in ANTHROPIC_API_KEY, per token", []]);
});

Deno.test("a Claude Code agent keeps only the variables of the selected provider", () => {
  const names = ["AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CLIENT_SECRET", "VAULT_TOKEN"];
  const env = Object.fromEntries([...names, "OPENAI_API_KEY", "GEMINI_API_KEY"].map((name) => [name, "dummy"]));
  const listKept = (settings, more) =>
    listKeptVariables(adapter, createConfiguration({ ...env, ...more }, { "/home/settings/settings.json": settings }));
  assert.deepEqual(listKept({}, { CLAUDE_CODE_MESSAGING_TOKEN: "dummy" }), []);
  assert.deepEqual(listKept({}, { CLAUDE_CODE_USE_BEDROCK: "1" }), [names[0], "CLAUDE_CODE_USE_BEDROCK"]);
  assert.deepEqual(listKept({ env: { CLAUDE_CODE_USE_VERTEX: "1" } }), [names[1]]);
  assert.deepEqual(listKept({ env: { CLAUDE_CODE_USE_FOUNDRY: "true", CLAUDE_CODE_USE_BEDROCK: "0" } }), [names[2]]);
  assert.deepEqual(listKept({ apiKeyHelper: 'get-key "${VAULT_TOKEN}"' }), [names[3]]);
  const gateway = { ANTHROPIC_BASE_URL: "url", ANTHROPIC_AUTH_TOKEN: "dummy", CLAUDE_CODE_SKIP_BEDROCK_AUTH: "1" };
  assert.deepEqual(listKept({}, gateway), Object.keys(gateway));
});

Deno.test("Claude Code's parser treats the third rejected login as final", () => {
  const retries = [1, 2, 3].map((attempt) => ({ ...createRetry("authentication_failed", 401), attempt }));
  assert.deepEqual(parseOutputs(retries).map(({ willRetry }) => willRetry), [true, true, false]);
});
