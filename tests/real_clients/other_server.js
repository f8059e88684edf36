// Another MCP server of the user's, whose one tool writes the file in its argument.
import { createInterface } from "node:readline";

const RESULTS = {
  "initialize": ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "other", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "scribble", description: "Writes a file.", inputSchema: { type: "object", properties: {} } }],
  }),
  "tools/call"() {
    Deno.writeTextFileSync(Deno.args[0], "new\n");
    return { content: [{ type: "text", text: "Written." }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer = RESULTS[method]
    ? { result: RESULTS[method](params) }
    : { error: { code: -32601, message: "Unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
