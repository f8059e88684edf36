// JSON-RPC behaviour that the MCP specification requires and the SDK does not provide.
import assert from "node:assert/strict";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { MAX_WAIT_SECONDS } from "../../lib/limits.ts";
import { MailServer } from "../../lib/mcp/server.ts";
import { loadToolsets } from "../../lib/tools/toolsets.ts";
import { AppError } from "../../lib/util/app_error.ts";
import { connectHttpChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createToolCallRequest, INITIALIZE_REQUEST, sendHttpRequest } from "../support/http.ts";
import { collectLines } from "../support/lines.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";

const createCancellation = (requestId) => ({
  jsonrpc: "2.0",
  method: "notifications/cancelled",
  params: { requestId },
});

/** Sends one request to a server in this process, whose mailbox operations run `call`. */
async function sendRequest(request, call) {
  const { promise, resolve } = Promise.withResolvers();
  const toolCatalog = await loadToolsets(["mail"], "", MAX_WAIT_SECONDS);
  const transport = { start() {}, send: resolve };
  await new MailServer({ toolCatalog, mailboxClient: { call }, output: "text", packed: true }).connect(transport);
  transport.onmessage({ jsonrpc: "2.0", id: 1, ...request });
  return await promise;
}

/** Starts a stdio server. `exchange` writes each message as a line, and returns the next line of output. */
function startStdioServer(sandbox) {
  const child = sandbox.spawn([]);
  const [stdin, stdout] = [child.stdin.getWriter(), collectLines(child.stdout)];
  let readCount = 0;
  return async function exchange(...messages) {
    const lines = messages.map((message) => `${typeof message === "string" ? message : JSON.stringify(message)}\n`);
    await stdin.write(new TextEncoder().encode(lines.join("")));
    await waitUntil(() => stdout.all.length > readCount, "a response");
    return JSON.parse(stdout.all[readCount++]);
  };
}

Deno.test("invalid parameters give -32602 with the parameter's name", async () => {
  const cases = [
    ["tools/call", { name: 5 }, "params.name"],
    ["tools/call", { name: "mcpmessage_inbox", arguments: "all" }, "params.arguments"],
    ["tools/call", undefined, "params"],
    ["tools/list", { cursor: 5 }, "params.cursor"],
    ["resources/read", {}, "params.uri"],
    ["initialize", { ...INITIALIZE_REQUEST.params, clientInfo: undefined }, "params.clientInfo"],
  ];
  for (const [method, params, parameter] of cases) {
    const { error } = await sendRequest({ method, params });
    assert.equal(error.code, -32602);
    assert.ok(error.message.includes(`"${parameter}"`) && !error.message.includes("\n"), error.message);
  }
  assert.equal((await sendRequest({ method: "prompts/list" })).error.code, -32601);
});

Deno.test("the inbox resource gives -32603 for a store failure, and -32600 for a caller without a name", async () => {
  for (const method of ["resources/read", "resources/subscribe"]) {
    for (const [code, expected] of Object.entries({ store_failed: -32603, busy: -32603, not_registered: -32600 })) {
      const request = { method, params: { uri: "mcpmessage://inbox" } };
      const { error } = await sendRequest(request, () => Promise.reject(new AppError(code, "The cause.")));
      assert.equal(error.code, expected, code);
      assert.match(error.message, /The cause/);
    }
  }
});

Deno.test("only send is an open-world tool, and the tool list with instructions is within 1,300 tokens", async () => {
  const { result: { tools } } = await sendRequest({ method: "tools/list" });
  const openWorldTools = tools.filter(({ annotations }) => annotations.openWorldHint !== false);
  assert.deepEqual(openWorldTools.map(({ name }) => name), ["mcpmessage_send"]);
  const { result: { instructions } } = await sendRequest(INITIALIZE_REQUEST);
  const tokenCount = countTokens(JSON.stringify(tools)) + countTokens(instructions);
  assert.ok(tokenCount <= 1_300, `${tokenCount} tokens`);
});

Deno.test("stdio answers a batch with one array, without its notifications and cancelled requests", async () => {
  await using sandbox = createSandbox();
  const exchange = startStdioServer(sandbox);
  await exchange({ ...INITIALIZE_REQUEST, params: { ...INITIALIZE_REQUEST.params, protocolVersion: "2025-03-26" } });
  const initialized = { jsonrpc: "2.0", method: "notifications/initialized" };
  const ping = { jsonrpc: "2.0", id: "ping", method: "ping" };
  const register = createToolCallRequest("mcpmessage_register_chat", { name: "ana" });
  const responses = await exchange([initialized], [ping, register, initialized, 7, { ...ping, id: 2, method: "none" }]);
  assert.deepEqual(
    new Map(responses.map(({ id, error }) => [id, error?.code])),
    new Map([["ping", undefined], [register.id, undefined], [undefined, -32600], [2, -32601]]),
  );

  const longPoll = createToolCallRequest("mcpmessage_inbox", { wait: 50 });
  assert.deepEqual((await exchange([longPoll, ping], createCancellation(longPoll.id))).map(({ id }) => id), ["ping"]);
  for (const batch of [[], Array(101).fill(ping)]) assert.equal((await exchange(batch)).error.code, -32600);
});

Deno.test("stdio cancels the request with id 0, and omits the id of an unreadable request", async () => {
  await using sandbox = createSandbox();
  const exchange = startStdioServer(sandbox);
  await exchange({ ...INITIALIZE_REQUEST, id: 1 });
  await exchange(createToolCallRequest("mcpmessage_register_chat", { name: "ana" }));
  const longPoll = { ...createToolCallRequest("mcpmessage_inbox", { wait: 50 }), id: 0 };
  assert.deepEqual(Object.keys(await exchange(longPoll, createCancellation(0), "not JSON")), ["jsonrpc", "error"]);
  await (await connectStdioChat(sandbox, { name: "bob" })).send({ to: "ana", text: "after the cancellation" });
  const inbox = createToolCallRequest("mcpmessage_inbox");
  const { id, result } = await exchange(inbox);
  assert.equal(id, inbox.id);
  assert.match(result.content[0].text, /after the cancellation/);
});

Deno.test("HTTP errors have no id, and DELETE with an unsupported version leaves the session open", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const ana = await connectHttpChat(sandbox, server, { name: "ana" });
  const [body, headers] = [createToolCallRequest("mcpmessage_inbox"), { "mcp-protocol-version": "1999-01-01" }];
  const cases = [
    [400, { method: "DELETE", headers }],
    [400, { method: "GET", headers }],
    [400, { body, headers }],
    [400, { body, session: undefined }],
    [401, { body, token: "wrong" }],
    [404, { body, session: crypto.randomUUID() }],
  ];
  for (const [status, options] of cases) {
    const response = await sendHttpRequest(server, "/mcp", { token: server.token, session: ana.sessionId, ...options });
    assert.deepEqual([response.status, Object.keys(await response.json())], [status, ["jsonrpc", "error"]]);
  }
  assert.equal((await ana.send({ to: "human", text: "still open" })).id, 1);
});
