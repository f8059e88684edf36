import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runDoctor } from "../../clients/doctor.ts";
import { createCodexDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, open } = createCodexDriver(sandbox);
  const own = '\n[hooks]\nSessionStart = [{ hooks = [{ type = "command", command = "echo from the user" }] }]\n';
  Deno.writeTextFileSync(join(sandbox.home, ".codex/config.toml"), own, { append: true });
  await runSetup(sandbox, "codex");
  assert.equal(existsSync(join(sandbox.home, ".codex/hooks.json")), false);
  const asUser = { env: { PATH: Deno.env.get("PATH") } };
  assert.match((await runDoctor(sandbox, asUser)).warnings, /until you trust them/);

  const session = await open();
  await session.type("Hello.");
  assert.match(await model.hear(), /from the user/);
  assert.ok(existsSync(join(sandbox.home, ".mcpmessage/transcripts")), "the mcpmessage hook has run");
  await session.endTurn();
  assert.match((await runDoctor(sandbox, asUser)).passed, /Codex: Connected/);
});
