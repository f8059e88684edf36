import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runDoctor } from "../../clients/doctor.ts";
import { CLIENT_DRIVERS, runSetup, writeFile } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

const withFields = (fields) => (text) => JSON.stringify({ ...JSON.parse(text), ...fields });
const SWITCHES = {
  "claude-code": [".claude/settings.json", withFields({ disableAllHooks: true })],
  codex: [".codex/config.toml", (text) => `${text}\n[features]\nhooks = false\n`],
  copilot: [".copilot/hooks/mcpmessage.json", withFields({ disableAllHooks: true })],
  gemini: [".gemini/settings.json", withFields({ hooksConfig: { enabled: false } })],
};

await executeScenario(async (sandbox) => {
  const [id] = Deno.args;
  const { model, once } = CLIENT_DRIVERS[id](sandbox);
  await runSetup(sandbox, id);
  const [name, turnOff] = SWITCHES[id];
  const file = join(sandbox.home, name);
  writeFile(file, turnOff(Deno.readTextFileSync(file)));

  const run = once("Hello.");
  await model.endTurn();
  await run;
  // A hook that runs records the transcript's path.
  assert.equal(existsSync(join(sandbox.home, ".mcpmessage/transcripts")), false);
  assert.match((await runDoctor(sandbox)).warnings, /hooks for mail do not run/);
});
