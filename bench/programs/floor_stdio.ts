// The baseline for a chat: a bare SDK server with one durable kv.set per call.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { addSendMutations, commitWithLock, USES_PRODUCT_KEYS } from "./same_keys.ts";

const kv = await Deno.openKv(`${Deno.env.get("HOME")}/floor.kv`);
const server = new McpServer({ name: "floor", version: "1.0.0" });
let sent = 0;
server.registerTool("send", { inputSchema: { to: z.string(), text: z.string() } }, async (message) => {
  sent++;
  if (USES_PRODUCT_KEYS) {
    await commitWithLock(addSendMutations(kv.atomic(), performance.timeOrigin + performance.now(), message));
  } else await kv.set([Deno.pid, sent], message);
  return { content: [{ type: "text", text: `Sent ${sent}.` }] };
});
await server.connect(new StdioServerTransport());
