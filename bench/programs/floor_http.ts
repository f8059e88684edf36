// The baseline for HTTP: a bare SDK server that stores one key per send and group-commits concurrent sends.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { addSendMutations, commitWithLock, USES_PRODUCT_KEYS } from "./same_keys.ts";

const kv = await Deno.openKv(`${Deno.env.get("HOME")}/floor.kv`);
const sessions = new Map();
const createDoneResult = () => ({ content: [{ type: "text", text: "Done." }] });

let [batch, committed, sent] = [undefined, undefined, 0];

function storeMessage(message) {
  if (!batch) committed = commitAfter(committed);
  batch ??= kv.atomic();
  // The index of sent mail too, but not the text for search.
  if (USES_PRODUCT_KEYS) addSendMutations(batch, ++sent, message).set(["s", sent % 64, sent], new Uint8Array(1));
  else batch.set([++sent], message);
  return committed.then(createDoneResult);
}

async function commitAfter(previous) {
  await previous;
  await setImmediate();
  const full = batch;
  batch = undefined;
  await (USES_PRODUCT_KEYS ? commitWithLock(full) : full.commit());
}

async function openSession() {
  const server = new McpServer({ name: "floor", version: "1.0.0" });
  server.registerTool("mcpmessage_register_chat", { inputSchema: { name: z.string() } }, createDoneResult);
  server.registerTool("mcpmessage_send", { inputSchema: { to: z.string(), text: z.string() } }, storeMessage);
  const transport = new WebStandardStreamableHTTPServerTransport({
    enableJsonResponse: true,
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const onListen = ({ port }) => console.error(`http://127.0.0.1:${port}`);
Deno.serve({ hostname: "127.0.0.1", port: 0, onListen }, async (request) => {
  const transport = sessions.get(request.headers.get("mcp-session-id")) ?? await openSession();
  return transport.handleRequest(request);
});
