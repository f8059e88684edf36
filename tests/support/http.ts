// Raw requests to a test's HTTP server, for cases that the SDK's client cannot produce.
import assert from "node:assert/strict";
import { createTestContext } from "./call_context.ts";

/** `token` and `session` become headers, and a `body` is posted as JSON. */
export function sendHttpRequest(
  server,
  path,
  { token, session, body, method = body ? "POST" : "GET", headers, signal } = {},
) {
  return fetch(server.url + path, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
      ...(session && { "mcp-session-id": session }),
      ...headers,
    },
  });
}

/** Runs an operation as `--remote` does. Resolves to `{status, result}` or `{status, error}`. */
export async function callApi(server, token, op, args = {}, contextOptions = {}) {
  const body = {
    op,
    args,
    id: crypto.randomUUID(),
    context: createTestContext({ sessionId: "test", ...contextOptions }),
  };
  const response = await sendHttpRequest(server, "/api/call", { token, body });
  return { status: response.status, ...await response.json() };
}

export async function createToken(server, name) {
  const { result, error } = await callApi(server, server.token, "token_create", { name });
  assert.equal(error, undefined);
  return result.token;
}

export const INITIALIZE_REQUEST = {
  jsonrpc: "2.0",
  id: 0,
  method: "initialize",
  params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1.0.0" } },
};

export const createToolCallRequest = (name, args = {}) => ({
  jsonrpc: "2.0",
  id: crypto.randomUUID(),
  method: "tools/call",
  params: { name, arguments: args },
});
