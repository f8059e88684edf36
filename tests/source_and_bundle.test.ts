// `deno task test` starts a bundle. These tests cover what differs when a user runs main.ts, and the bundle's cache.
import assert from "node:assert/strict";
import { join } from "node:path";
import { agentTest, HELPER_REQUEST, installStubClient } from "./agents/agents.ts";
import { createSandboxWithFiles } from "./clients/home.ts";
import { hashBundleSources } from "./support/bundle.ts";
import { connectHttpChat, connectStdioChat, startServer } from "./support/chat.ts";
import { createSandbox, MAIN_SCRIPT_PATH } from "./support/sandbox.ts";

const FROM_SOURCE = { main: MAIN_SCRIPT_PATH };

Deno.test("main.ts serves HTTP and starts the query process", async () => {
  await using sandbox = createSandbox();
  const chat = await connectHttpChat(sandbox, await startServer(sandbox, FROM_SOURCE), { name: "ana" });
  const { id } = await chat.send({ to: "human", text: "rows", data: [1, 2, 3] });
  assert.equal((await chat.read({ id, query: "size()" })).value, 3);
});

agentTest("main.ts starts the supervisor and the MCP server of a run", async () => {
  await using sandbox = createSandbox();
  await installStubClient(sandbox).add("helper", [], FROM_SOURCE);
  const lead = await connectStdioChat(sandbox, { name: "lead", ...FROM_SOURCE });
  const text = JSON.stringify({ calls: [["send", { reply_to: "asked", status: "done", text: "through the tool" }]] });
  assert.equal((await lead.send({ ...HELPER_REQUEST, text })).reply.text, "through the tool");
});

Deno.test("the bundle's hash changes when a source file is edited, added or renamed", async () => {
  const paths = ["main.ts", "deno.json", "deno.lock", "tests/support/bundle.ts"]
    .concat(["lib/a/b.css", "scripts/bundle.ts", "examples/documents/a.json"]);
  await using sandbox = createSandboxWithFiles(Object.fromEntries(paths.map((path) => [path, "before"])));
  const hashes = [hashBundleSources(sandbox.home)];
  sandbox.write("tests/other.test.ts", "");
  assert.equal(hashBundleSources(sandbox.home), hashes[0]);
  for (const path of [...paths, "lib/added.ts"]) {
    sandbox.write(path, "after");
    hashes.push(hashBundleSources(sandbox.home));
  }
  Deno.renameSync(join(sandbox.home, "lib/added.ts"), join(sandbox.home, "lib/renamed.ts"));
  hashes.push(hashBundleSources(sandbox.home));
  assert.equal(new Set(hashes).size, paths.length + 3);
});
