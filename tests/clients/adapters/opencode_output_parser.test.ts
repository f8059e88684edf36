import assert from "node:assert/strict";
import { createOpencodeParser } from "../../../lib/clients/adapters/opencode/output_parser.ts";

const formatReport = (value) => `mcpmessage-report ${JSON.stringify(value)}`;
const LOADED = formatReport({ type: "loaded" });
const START = { type: "step_start", sessionID: "ses_1", part: { type: "step-start" } };
const createTextEvent = (value, messageID = "msg_1") => ({
  type: "text",
  part: { type: "text", messageID, text: value },
});
const createFinishEvent = (reason, messageID = "msg_1") => ({
  type: "step_finish",
  part: { reason, messageID, cost: 0.5, tokens: { input: 1, output: 2, reasoning: 3, cache: { read: 4, write: 5 } } },
});
const createToolUseEvent = (tool, input) => ({
  type: "tool_use",
  part: { tool, state: { status: "completed", input } },
});
const createApiErrorEvent = (statusCode, message, responseBody = "") => ({
  type: "error",
  error: { name: "APIError", data: { statusCode, message, responseBody } },
});
const formatRetryReport = (error, delayMs = 2_000) =>
  formatReport({ type: "retry", error, delayMs, retryAt: 1_000 + delayMs });

/** Parses stdout objects and stderr strings, without an exit. */
function parseLines(lines, parser = createOpencodeParser()) {
  return lines.flatMap((line) => typeof line === "string" ? parser.parseLogLine(line) : parser.parseOutput(line));
}

function parseRun(...lines) {
  const parser = createOpencodeParser();
  return [...parseLines(lines, parser), ...parser.parseExit(0)];
}

Deno.test("an opencode run yields every text part, tool call and usage in order", () => {
  const usage = { type: "usage", scope: "request", tokens: 15, costUsd: 0.5 };
  const started = { type: "started", conversationId: "ses_1" };
  const calls = [
    createToolUseEvent("read", { filePath: "/a" }),
    createToolUseEvent("grep", { pattern: "x", path: "src" }),
  ];
  const events = parseRun(
    LOADED,
    START,
    createTextEvent("Findings"),
    ...calls,
    createFinishEvent("tool-calls"),
    START,
    createTextEvent("Confirmed"),
    createFinishEvent("stop"),
  );
  assert.deepEqual(events, [
    started,
    { type: "text", text: "Findings" },
    { type: "tool_call", tool: "read", kind: "read", target: "/a" },
    { type: "tool_call", tool: "grep", kind: "search", target: "x" },
    usage,
    started,
    { type: "text", text: "Confirmed" },
    usage,
    { type: "completed" },
  ]);
});

Deno.test("an opencode run whose last step did not finish with stop is incomplete", () => {
  const cases = [["length", /output token limit/], ["tool-calls", /without an answer/], ["unknown", /"unknown"/]];
  for (const [reason, expected] of cases) {
    assert.match(
      parseRun(LOADED, START, createTextEvent("Half"), createFinishEvent(reason)).at(-1).incompleteReason,
      expected,
    );
  }
});

Deno.test("an opencode run that exits in the middle of a step is not completed", () => {
  assert.equal(parseRun(LOADED, START, createFinishEvent("stop"), START, createTextEvent("Half")).at(-1).type, "text");
});

Deno.test("opencode text after the output limit is a continuation", () => {
  const events = parseRun(
    LOADED,
    START,
    createTextEvent("Ha"),
    createFinishEvent("length"),
    START,
    createTextEvent("lf"),
    createFinishEvent("stop"),
  );
  assert.deepEqual(events.filter(({ type }) => type === "text").at(-1), {
    type: "text",
    text: "lf",
    isContinuation: true,
  });
  assert.deepEqual(events.at(-1), { type: "completed" });
});

Deno.test("an opencode run that is idle completes without an exit", () => {
  assert.deepEqual(parseLines([LOADED, START, createFinishEvent("stop"), formatReport({ type: "idle" })]).at(-1), {
    type: "completed",
  });
});

Deno.test("an opencode run without the plugin fails", () => {
  assert.match(
    parseRun(START, createTextEvent("Fine"), createFinishEvent("stop")).at(-1).message,
    /did not load the plugin/,
  );
});

Deno.test("an opencode run that recovers by compaction completes without the summary text", () => {
  const overflow = { type: "error", error: { name: "ContextOverflowError", data: { message: "Too long" } } };
  const summary = [
    formatReport({ type: "summary", messageId: "msg_2" }),
    createTextEvent("Summary", "msg_2"),
    createFinishEvent("stop", "msg_2"),
  ];
  const events = parseRun(LOADED, overflow, ...summary, START, createTextEvent("Answer"), createFinishEvent("stop"));
  assert.deepEqual(events.filter(({ type }) => type !== "usage" && type !== "started"), [
    { type: "text", text: "Answer" },
    { type: "completed" },
  ]);
});

Deno.test("an opencode error is classified by its status, type or body", () => {
  const createVersion2Error = (type, status) => ({ type: "error", error: { type, status, message: "Refused." } });
  const cases = [
    [createApiErrorEvent(401, "Refused."), "authentication"],
    [createApiErrorEvent(402, "Refused."), "billing"],
    [createApiErrorEvent(400, "Your credit balance is too low"), "billing"],
    [createApiErrorEvent(429, "Refused.", '{"error":{"code":"insufficient_quota"}}'), "billing"],
    [createApiErrorEvent(429, "Refused."), "rate_limited"],
    [createApiErrorEvent(529, "Refused."), "provider_unavailable"],
    [createApiErrorEvent(400, "Refused."), "unknown"],
    [createVersion2Error("provider.auth"), "authentication"],
    [createVersion2Error("provider.quota", 402), "billing"],
    [createVersion2Error("provider.transport"), "network"],
    ["Error: Session not found", "conversation_not_found"],
  ];
  for (const [line, expected] of cases) {
    const [event] = parseRun(LOADED, line);
    assert.deepEqual([event.cause ?? event.type, event.willRetry], [expected, undefined], JSON.stringify(line));
  }
});

Deno.test("an opencode retry keeps the run alive unless a quota is exhausted", () => {
  const limit = { status: 429, message: "Refused." };
  const exhausted = { type: "rate_limited", message: "429 Refused.", isQuotaExhausted: true };
  const unreachable = "Cannot connect to API: Unable to connect.";
  const lines = [
    formatRetryReport({ message: unreachable }),
    formatRetryReport({ status: 529, message: "Busy" }),
    formatRetryReport(limit),
  ];
  assert.deepEqual(
    [...lines, formatRetryReport(limit, 7_200_000), formatRetryReport(limit, 900_000)].flatMap((line) =>
      parseLines([line])
    ),
    [
      { type: "failed", cause: "network", message: unreachable, willRetry: true },
      { type: "failed", cause: "provider_unavailable", message: "529 Busy", willRetry: true },
      { type: "rate_limited", message: "429 Refused.", willRetry: true },
      { ...exhausted, resetsAt: 7_201_000 },
      exhausted,
    ],
  );
});

Deno.test("an opencode retry after a minute of consecutive retry delays ends the run", () => {
  const lines = [32_000, 32_000, 64_000].map((delayMs) =>
    formatRetryReport({ status: 429, message: "Refused." }, delayMs)
  );
  assert.deepEqual(parseLines(lines).map(({ willRetry }) => willRetry), [true, true, undefined]);
});
