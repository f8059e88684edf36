// The output in this file was recorded from Codex 0.182.0, or taken from the messages in its source.
import assert from "node:assert/strict";
import { createCodexParser } from "../../../lib/clients/adapters/codex/output_parser.ts";

const NOW = new Date(2027, 0, 8, 8, 0).getTime();

function parseOutputs(...outputs) {
  const parser = createCodexParser(() => NOW);
  return outputs.flatMap((output) => parser.parseOutput(output));
}

const parseFailure = (message) => parseOutputs({ type: "error", message }, { type: "turn.failed", error: { message } });
const createItemOutputs = (item) => [{ type: "item.started", item }, { type: "item.completed", item }];

Deno.test("a Codex turn yields each message, each tool call once, its usage and its end", () => {
  const events = parseOutputs(
    { type: "thread.started", thread_id: "t1" },
    { type: "item.completed", item: { id: "w", type: "error", severity: "warning", message: "Unknown model." } },
    { type: "turn.started" },
    { type: "item.completed", item: { id: "0", type: "agent_message", text: "Findings" } },
    ...createItemOutputs({ id: "1", type: "tool_call", tool: "exec" }),
    ...createItemOutputs({ id: "2", type: "command_execution", command: "/bin/bash -c ls", aggregated_output: "a" }),
    { type: "item.completed", item: { id: "3", type: "file_change", changes: [{ path: "/p/a" }, { path: "/p/b" }] } },
    ...createItemOutputs({ id: "4", type: "mcp_tool_call", server: "mcpmessage_agent", tool: "mcpmessage_read" }),
    { type: "item.completed", item: { id: "5", type: "reasoning", text: "Thinking" } },
    { type: "item.completed", item: { id: "6", type: "agent_message", text: "Confirmed" } },
    { type: "turn.completed", usage: { input_tokens: 20, cached_input_tokens: 5, output_tokens: 3 } },
  );
  assert.deepEqual(events, [
    { type: "started", conversationId: "t1" },
    { type: "text", text: "Findings" },
    { type: "tool_call", tool: "command_execution", kind: "command", target: "/bin/bash -c ls" },
    { type: "tool_call", tool: "file_change", kind: "edit", target: "/p/a" },
    { type: "tool_call", tool: "file_change", kind: "edit", target: "/p/b" },
    { type: "tool_call", tool: "mcpmessage_read", kind: "mail" },
    { type: "text", text: "Confirmed" },
    { type: "usage", scope: "conversation", tokens: 23 },
    { type: "completed" },
  ]);
});

Deno.test("an incomplete Codex response completes the turn with its reason", () => {
  assert.deepEqual(parseFailure("Incomplete response returned, reason: max_output_tokens"), [
    { type: "completed", incompleteReason: "it reached its output token limit" },
  ]);
  const filtered = "stream disconnected before completion: Incomplete response returned, reason: content_filter";
  assert.match(parseFailure(filtered)[0].incompleteReason, /content_filter/);
});

Deno.test("a failed Codex turn yields one event with its cause", () => {
  const expectedCauses = {
    "unexpected status 529 <unknown status code>: Overloaded, url: http://127.0.0.1/v1": "provider_unavailable",
    "We’re currently experiencing high demand, which may cause temporary errors.": "provider_unavailable",
    "Selected model is at capacity. Please try a different model.": "provider_unavailable",
    "stream disconnected before completion: error sending request": "network",
    "unexpected status 401 Unauthorized: Wrong key., url: http://127.0.0.1/v1": "authentication",
    "Your access token could not be refreshed. Please log out and sign in again.": "authentication",
    "Quota exceeded. Check your plan and billing details.": "billing",
    "Your workspace is out of credits. Add credits to continue.": "billing",
    '{"detail":"The \'x\' model requires a newer version of Codex."}': "unsupported_version",
    "Codex ran out of room in the model's context window.": "unknown",
  };
  for (const [message, cause] of Object.entries(expectedCauses)) {
    assert.deepEqual(parseFailure(message), [{ type: "failed", cause, message }]);
  }
});

Deno.test("a missing provider variable is reported with the --env option", () => {
  assert.match(parseFailure("Missing environment variable: `AZURE_KEY`.")[0].remediation, /--env AZURE_KEY/);
});

Deno.test("a Reconnecting error is a retry with the cause in its parentheses", () => {
  const events = parseOutputs(
    ...[
      "Reconnecting... waiting for network (Connection failed: error sending request)",
      "Reconnecting... 1/5 (unexpected status 529 <unknown status code>: Overloaded)",
      "Reconnecting... 2/5 (exceeded retry limit, last status: 429 Too Many Requests)",
    ].map((message) => ({ type: "error", message })),
  );
  assert.deepEqual(events.map(({ type, cause, willRetry }) => [cause ?? type, willRetry]), [
    ["network", true],
    ["provider_unavailable", true],
    ["rate_limited", true],
  ]);
});

Deno.test("a Codex limit has its reset time, and a usage limit or a distant reset exhausts the quota", () => {
  const formatRetryMessage = (time) =>
    "exceeded retry limit, last status: 429 Too Many Requests. " +
    `Try again at ${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC.`;
  const cases = [
    ["You’ve hit your usage limit. Visit … or try again at 1:12 PM.", new Date(2027, 0, 8, 13, 12).getTime(), true],
    ["You’ve hit your usage limit. Try again at Jan 11th, 2027 8:01 AM.", new Date(2027, 0, 11, 8, 1).getTime(), true],
    ["You’ve hit your usage limit. Try again later.", undefined, true],
    [formatRetryMessage(NOW + 2_000), NOW + 2_000, false],
    [formatRetryMessage(NOW + 7_200_000), NOW + 7_200_000, true],
  ];
  for (const [message, resetsAt, isQuotaExhausted] of cases) {
    assert.deepEqual(parseFailure(message), [{ type: "rate_limited", message, resetsAt, isQuotaExhausted }]);
  }
});

Deno.test("a permission profile that requirements replace fails the run", () => {
  const message = "Configured value for `permission_profile` is disallowed by requirements; falling back";
  const [event] = parseOutputs({ type: "item.completed", item: { id: "0", type: "error", message } });
  assert.equal(event.cause, "sandbox_unavailable");
});

Deno.test("only a fatal line of Codex's stderr fails the run", () => {
  const listCauses = (line) => createCodexParser().parseLogLine(line).map(({ cause }) => cause);
  assert.deepEqual(listCauses("error: unexpected argument '--ignore-rules' found"), ["unsupported_version"]);
  assert.deepEqual(listCauses("Error: thread/resume failed: no rollout found for thread id 1"), [
    "conversation_not_found",
  ]);
  assert.deepEqual(listCauses("2027-01-08T08:00:00Z ERROR codex_core: thread not found"), []);
});
