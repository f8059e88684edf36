import assert from "node:assert/strict";
import { createSandboxWithFiles, runSetup } from "../home.ts";

Deno.test("setup codex keeps #:schema on the first line, and --remove restores the file", async () => {
  const path = ".codex/config.toml";
  const original = "#:schema ./config.schema.json\r\n# About tui\r\n[tui]\r\nanimations = false";
  await using sandbox = createSandboxWithFiles({ [path]: original });
  await runSetup(sandbox, "codex");
  assert.match(sandbox.text(path), /^#:schema \S+\r\nthread_unload_delay_secs = 0 .*\r\n# About tui\r\n\[tui\]\r\n/);
  await runSetup(sandbox, "codex", "--remove");
  assert.equal(sandbox.text(path), original);
});
