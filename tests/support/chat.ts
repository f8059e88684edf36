// Chats for tests: the official SDK client, connected to the real product over stdio, HTTP or --remote.
//
//   await using sandbox = createSandbox();
//   const [ana, bob] = await Promise.all(["ana", "bob"].map((name) => connectStdioChat(sandbox, { name })));
//   const { id } = await ana.send({ to: "bob", text: "hello" });
//   const { messages } = await bob.inbox();
//
// Disposing the sandbox stops every chat and server. Chat options:
//   name        registers this name, with `register` as further arguments
//   output      "json" (the default: calls return parsed results) or "text" (they return the text)
//   clientName  the client's name in `initialize`, such as "claude-code"
//   roots       a function that returns the URIs of the client's roots
//   args, env, cwd   for the process (not over plain HTTP)
//   token       the bearer token (HTTP and --remote); the owner's by default
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { deserializeMessage, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import { startKvServer } from "./kv_server.ts";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { collectLines, forEachLine } from "./lines.ts";
import { withTimeout } from "./timeouts.ts";

export const OWNER_TOKEN = "owner-token-for-tests-0123456789abcdef";
export const TRANSPORTS = ["stdio", "http", "remote", "hosted"];
/** False in benchmarks, which measure the product without the logging of its waits. */
const IS_TEST = Deno.mainModule.endsWith(".test.ts");

/** Starts an HTTP server on the sandbox's mailbox. `token: null` starts it with none. `url` is its origin. */
export async function startServer(sandbox, { args = [], env = {}, token = OWNER_TOKEN, port = 0, ...options } = {}) {
  const child = sandbox.spawn(["--transport", "http", "--port", String(port), ...args], {
    ...options,
    env: { ...(token === null ? {} : { MCPMESSAGE_TOKEN: token }), ...env },
    logsWaits: IS_TEST,
    stdin: "null",
  });
  const stdout = collectLines(child.stdout);
  const stderr = collectLines(child.stderr);
  const address = /http:\/\/[\w.[\]:-]+:\d+/;
  const [url] = (await withTimeout(stderr.find(address), "the server's URL")).match(address);
  return {
    url,
    port: Number(new URL(url).port),
    token,
    child,
    stdout,
    stderr,
    kill: (signal) => killChild(child, signal),
  };
}

/** Connects a chat to a new server process. It also has `child`, `stderr`, `kill`, `write` (raw stdin) and `received`. */
export async function connectStdioChat(
  sandbox,
  { args = [], output = "json", name, register, clientName, roots, ...options } = {},
) {
  const child = sandbox.spawn(
    [...(output === "json" ? ["--output", "json"] : []), ...args],
    { ...options, logsWaits: IS_TEST },
  );
  const stderr = collectLines(child.stderr);
  const transport = createChildTransport(child);
  const chat = await connect(sandbox, transport, { output, name, register, clientName, roots }).catch((error) => {
    error.message += `\n${stderr.text()}`;
    throw error;
  });
  return Object.assign(chat, {
    child,
    stderr,
    write: transport.write,
    received: transport.received,
    /** Signals the process (SIGKILL by default) and resolves to its status. */
    kill: (signal) => killChild(child, signal),
    /** Like `kill` for a process with no call in progress. Keeps a pooled process for reuse. */
    killWhileIdle: () => child.release?.() ?? killChild(child),
    /** Closes stdin, as a client does when it quits, and resolves to the process's status. */
    async close() {
      await chat.client.close();
      return await withTimeout(child.status, "the server to exit");
    },
  });
}

/** Connects a chat over Streamable HTTP. The `fetch` option lets a test route or fail its requests. */
export async function connectHttpChat(
  sandbox,
  server,
  { token = server.token, output = "json", fetch, ...options } = {},
) {
  const url = new URL(output === "json" ? "/mcp?output=json" : "/mcp", server.url);
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch });
  const chat = await connect(sandbox, transport, { output, ...options });
  return Object.assign(chat, {
    sessionId: transport.sessionId,
    /** Ends the session, which releases its names. */
    async close() {
      await transport.terminateSession();
      await chat.client.close();
    },
  });
}

/** Connects a stdio chat whose process uses the mailbox of `server`. */
export function connectRemoteChat(sandbox, server, { token = server.token, args = [], env = {}, ...options } = {}) {
  return connectStdioChat(sandbox, {
    ...options,
    args: ["--remote", server.url, ...args],
    env: { ...(token ? { MCPMESSAGE_TOKEN: token } : {}), ...env },
  });
}

/** Opens the sandbox's mailbox over `transport`, one of `TRANSPORTS`, so that one test can run over each. */
export async function openTestMailbox(sandbox, transport) {
  if (transport === "hosted") return await openHostedMailbox(sandbox);
  const server = transport === "stdio" ? undefined : await startServer(sandbox);
  const start = transport === "http" ? connectHttpChat : connectRemoteChat;
  const chat = (name, options) =>
    server ? start(sandbox, server, { name, ...options }) : connectStdioChat(sandbox, { name, ...options });
  return { transport, server, chat, chats: (...names) => Promise.all(names.map((name) => chat(name))) };
}

/** Starts two instances on a KV Connect database. New HTTP chats connect to them round-robin. */
async function openHostedMailbox(sandbox) {
  Object.assign(sandbox.env, (await startKvServer(sandbox)).env);
  const servers = await Promise.all([startServer(sandbox), startServer(sandbox)]);
  let count = 0;
  const chat = (name, options) => connectHttpChat(sandbox, servers[count++ % 2], { name, ...options });
  return {
    transport: "hosted",
    server: servers[0],
    chat,
    chats: (...names) => Promise.all(names.map((name) => chat(name))),
  };
}

async function connect(sandbox, transport, { output, name, register, clientName = "test", roots }) {
  const client = new Client(
    { name: clientName, version: "1.0.0" },
    roots && { capabilities: { roots: { listChanged: true } } },
  );
  if (roots) {
    client.setRequestHandler(ListRootsRequestSchema, async () => ({ roots: (await roots()).map((uri) => ({ uri })) }));
  }
  sandbox.defer(() => client.close());
  await client.connect(transport);

  /** Returns the SDK's result. `options` are its request options (`signal`, `onprogress`); `meta` is sent as `_meta`. */
  function raw(tool, args = {}, { meta, ...options } = {}) {
    return client.callTool({ name: tool, arguments: args, ...(meta && { _meta: meta }) }, undefined, options);
  }

  /** Calls a tool by its full name. An error result is thrown, with its `code` and `refused: true`. */
  async function call(tool, args, options) {
    const result = await raw(tool, args, options);
    assert.equal(result.content.length, 1, "a result is one text block");
    const { text } = result.content[0];
    if (!result.isError) return output === "json" ? JSON.parse(text) : text;
    const { code, message } = output === "json" ? JSON.parse(text).error : { message: text };
    throw Object.assign(new Error(message), { code, refused: true });
  }

  const tool = (suffix) => (args, options) => call(`mcpmessage_${suffix}`, args, options);
  const chat = {
    client,
    box: sandbox,
    name,
    raw,
    call,
    register: tool("register_chat"),
    listChats: tool("list_chats"),
    send: tool("send"),
    inbox: tool("inbox"),
    thread: tool("thread"),
    read: tool("read"),
  };
  if (name !== undefined) chat.registered = await chat.register({ name, ...register });
  return chat;
}

/** Asserts that `call` fails, with `code` if one is given. Returns the error (`code`, `message`). */
export async function assertErrorCode(call, code) {
  const outcome = await call.then((result) => ({ result }), (error) => ({ error }));
  assert.ok(outcome.error, `Expected a refusal, got ${JSON.stringify(outcome.result)?.slice(0, 500)}`);
  if (!outcome.error.refused) throw outcome.error;
  assert.notEqual(outcome.error.code, "internal", outcome.error.message);
  if (code) assert.equal(outcome.error.code, code, outcome.error.message);
  return outcome.error;
}

function killChild(child, signal = "SIGKILL") {
  child.kill(signal);
  return withTimeout(child.status, `the process to end on ${signal}`);
}

/** The SDK's stdio transport would pass this process's variables to the child, and it hides the streams. */
function createChildTransport(child) {
  const stdin = child.stdin.getWriter();
  const encoder = new TextEncoder();
  const transport = {
    /** Responses to requests sent with `write`. The SDK's client assigns the ids of its own requests. */
    received: [],
    write: (input) => stdin.write(typeof input === "string" ? encoder.encode(input) : input),
    send: (message) => transport.write(serializeMessage(message)),
    close: () => stdin.close().catch(() => {}),
    start() {
      forEachLine(child.stdout, (line) => {
        // Non-JSON output on stdout throws here and fails the test run: stdout is reserved for the protocol.
        const message = JSON.parse(line);
        if (!message.method && typeof message.id !== "number") transport.received.push(message);
        else transport.onmessage?.(deserializeMessage(line));
      }).then(() => transport.onclose?.());
      return Promise.resolve();
    },
  };
  return transport;
}
