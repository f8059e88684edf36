import assert from "node:assert/strict";
import { isValidToolCall } from "../../lib/mcp/http_exchange.ts";
import { connectHttpChat, startServer } from "../support/chat.ts";
import { createToolCallRequest } from "../support/http.ts";
import { createSandbox } from "../support/sandbox.ts";

Deno.test("a single tool call gets the same response as through the SDK's transport", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const { sessionId } = await connectHttpChat(sandbox, server, { name: "ana" });
  // The SDK's transport handles every batch, and answers a batch of one with a single response.
  async function postMessage(message, headers, isBatch) {
    const call = { jsonrpc: "2.0", id: "call", method: "tools/call", ...message };
    const response = await fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${server.token}`,
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        "mcp-session-id": sessionId,
        "mcp-protocol-version": "2025-11-25",
        ...headers,
      },
      body: JSON.stringify(isBatch ? [call] : call),
    });
    return { status: response.status, type: response.headers.get("content-type"), body: await response.text() };
  }

  const inbox = { params: { name: "mcpmessage_inbox" } };
  const cases = [
    [200, inbox],
    [200, { params: { name: "mcpmessage_send", arguments: { to: "nobody", text: "Hello" } } }],
    [200, { params: { name: "no such tool" } }],
    [200, { params: { name: 5 } }],
    [200, {}],
    [202, { ...inbox, id: undefined }],
    [400, { ...inbox, id: null }],
    [400, { ...inbox, jsonrpc: "1.0" }],
    [400, { ...inbox, result: {} }],
    [400, inbox, { "mcp-protocol-version": "1999-01-01" }],
    [200, inbox, { accept: "text/event-stream, application/json", "content-type": "application/json; charset=utf-8" }],
    [406, inbox, { accept: "application/json" }],
    [415, inbox, { "content-type": "text/plain" }],
  ];
  for (const [status, message, headers] of cases) {
    const response = await postMessage(message, headers, false);
    assert.equal(response.status, status, response.body);
    assert.deepEqual(response, await postMessage(message, headers, true));
  }
});

Deno.test("a tool call takes the direct path with either Accept order, and with or without a version header", () => {
  for (const accept of ["application/json, text/event-stream", "text/event-stream, application/json"]) {
    for (const versionHeader of [{}, { "mcp-protocol-version": "2025-06-18" }]) {
      const headers = { accept, "content-type": "application/json", ...versionHeader };
      const request = new Request("http://127.0.0.1/mcp", { method: "POST", headers });
      assert.ok(isValidToolCall(request, createToolCallRequest("mcpmessage_inbox")), JSON.stringify(headers));
    }
  }
});
