import assert from "node:assert/strict";
import { join } from "node:path";
import { PROJECT_ROOT } from "./support/sandbox.ts";
import { createConditionalTest } from "./support/platform.ts";

createConditionalTest("actionlint")("the GitHub workflow passes actionlint", async () => {
  const args = [join(PROJECT_ROOT, ".github", "workflows", "test.yml")];
  const { success, stdout } = await new Deno.Command("actionlint", { args }).output();
  assert.ok(success, new TextDecoder().decode(stdout));
});
