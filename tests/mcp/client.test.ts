import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioServer } from "../../lib/mcp/client.ts";
import { createSandbox } from "../support/sandbox.ts";

/** A server whose tools show its environment, reject the call, or end the process. */
const SERVER = `
  import { createInterface } from "node:readline";
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line);
    const answer = (fields) => console.log(JSON.stringify({ jsonrpc: "2.0", id, ...fields }));
    if (method === "initialize") {
      const serverInfo = { name: "test", version: "1" };
      answer({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo, instructions: "Hi" } });
    } else if (method === "tools/list") answer({ result: { tools: [{ name: "env", inputSchema: { type: "object" } }] } });
    else if (params?.name === "env") answer({ result: { content: [{ type: "text", text: JSON.stringify(Deno.env.toObject()) }] } });
    else if (params?.name === "crash") Deno.exit(1);
    else if (id !== undefined) answer({ error: { code: -32602, message: "No such tool" } });
  }`;

async function connect(sandbox, source, env = {}) {
  const file = join(sandbox.project, "server.js");
  await Deno.writeTextFile(file, source);
  const server = await connectStdioServer({
    command: [Deno.execPath(), "run", "-A", file],
    env: { DENO_DIR: sandbox.home, ...env },
  });
  sandbox.defer(server.close);
  return server;
}

Deno.test("the server gets exactly the environment that it is given", async () => {
  await using sandbox = createSandbox();
  const server = await connect(sandbox, SERVER, { ONLY: "this" });
  assert.equal(server.instructions, "Hi");
  assert.deepEqual((await server.listTools()).map(({ name }) => name), ["env"]);
  // With no Node on its PATH, the child's Deno sets these two itself.
  const { PATH, DENO_NODE_SHIM_ACTIVE: _, ...env } = JSON.parse((await server.callTool("env", {})).text);
  assert.deepEqual(env, { DENO_DIR: sandbox.home, ONLY: "this" });
  assert.ok(!PATH?.includes(Deno.env.get("PATH")));
});

Deno.test("a rejected call returns an error result, and a stopped server throws an AppError", async () => {
  await using sandbox = createSandbox();
  const server = await connect(sandbox, SERVER);
  const rejected = await server.callTool("missing", {});
  assert.equal(rejected.isError, true);
  assert.match(rejected.text, /No such tool/);
  await assert.rejects(server.callTool("crash", {}), { code: "server_failed" });
});

Deno.test("a server that cannot start is reported with its output", async () => {
  await using sandbox = createSandbox();
  await assert.rejects(connect(sandbox, `console.error("no mailbox"); Deno.exit(1)`), /failed: no mailbox/);
  await assert.rejects(connectStdioServer({ command: [join(sandbox.root, "missing")], env: {} }), {
    code: "server_failed",
  });
});
