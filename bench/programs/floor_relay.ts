// The baseline for delivery latency: bare SDK servers with one durable kv.set to store a message and one to mark it read.
// The text is passed with the change notification between them, so that nothing is read from KV.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { addReadMutations, addSendMutations, commitWithLock, USES_PRODUCT_KEYS } from "./same_keys.ts";

const directory = `${Deno.env.get("HOME")}/bell`;
Deno.mkdirSync(directory, { recursive: true });
const notificationFile = Deno.openSync(`${directory}/bell`, { read: true, write: true, create: true });
const kv = await Deno.openKv(`${Deno.env.get("HOME")}/floor.kv`);
const server = new McpServer({ name: "floor", version: "1.0.0" });
const createTextResult = (text) => ({ content: [{ type: "text", text }] });
const buffer = new Uint8Array(4096);
let count = 0;
let events;

server.registerTool("send", { inputSchema: { to: z.string(), text: z.string() } }, async (message) => {
  await (USES_PRODUCT_KEYS
    ? commitWithLock(addSendMutations(kv.atomic(), ++count, message))
    : kv.set(["message", ++count], message));
  notificationFile.seekSync(0, Deno.SeekMode.Start);
  notificationFile.writeSync(new TextEncoder().encode(message.text));
  return createTextResult(`Sent ${count}.`);
});

server.registerTool("watch", {}, () => {
  events = Deno.watchFs(directory, { recursive: false })[Symbol.asyncIterator]();
  return createTextResult("Watching.");
});

server.registerTool("inbox", {}, async () => {
  while ((await events.next()).value.kind !== "modify");
  await (USES_PRODUCT_KEYS ? commitWithLock(addReadMutations(kv.atomic(), ++count)) : kv.set(["read", ++count], true));
  notificationFile.seekSync(0, Deno.SeekMode.Start);
  return createTextResult(new TextDecoder().decode(buffer.subarray(0, notificationFile.readSync(buffer))));
});
await server.connect(new StdioServerTransport());
