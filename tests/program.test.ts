import assert from "node:assert/strict";
import { join } from "node:path";
import { SMALL_HEAP_FLAGS } from "../lib/program.ts";
import { createSandbox } from "./support/sandbox.ts";

Deno.test("a chat's flags let it share compiled code with any other Deno process", async () => {
  await using sandbox = createSandbox();
  const main = join(sandbox.root, "tag.js");
  Deno.writeTextFileSync(main, 'console.log(String(process.getBuiltinModule("node:v8").cachedDataVersionTag()));');
  const readCacheTag = async (...denoArgs) => (await sandbox.run([], { main, denoArgs })).stdout;
  const plain = await readCacheTag();
  assert.equal(await readCacheTag(...SMALL_HEAP_FLAGS), plain);
  assert.notEqual(await readCacheTag("--v8-flags=--heap-growing-percent=30"), plain);
});
