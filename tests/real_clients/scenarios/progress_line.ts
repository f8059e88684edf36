// Claude Code's terminal interface shows what an agent is doing while its call waits.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { encodeScript, installStubClient } from "../../agents/agents.ts";
import { createClaudeCodeDriver, createTmuxTerminal, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const { model, env } = createClaudeCodeDriver(sandbox);
  await runSetup(sandbox, "claude-code");
  const agents = installStubClient(sandbox);
  await agents.add("helper");
  const gate = agents.gate();
  skipFirstRunDialogs(sandbox);

  const { runTmux, shows } = createTmuxTerminal(sandbox, "Claude Code", env);
  const command = ["claude", "--permission-mode", "default", "Have the helper review this."];
  await runTmux("new-session", "-d", "-x", "160", "-y", "50", ...command);
  await model.call("register_chat", { name: "lead" }).catch(async (error) =>
    assert.fail(`${error.message}\n${await runTmux("capture-pane", "-p")}`)
  );
  const uses = [["Read", { file_path: join(sandbox.project, "src/cart.ts") }]];
  const text = encodeScript({ uses, until: gate.path });
  await model.answer({ tool: "mcpmessage_send", args: { to: "helper", text, request: true, wait: 120 } });
  console.log(await shows(/helper, \d+ s: reading src\/cart\.ts/));

  gate.open();
  assert.match(await model.hear(), /done/);
  assert.doesNotMatch(await model.heardInAll(), /reading src\/cart\.ts/);
});

function skipFirstRunDialogs({ home, project }) {
  const path = join(home, ".claude.json");
  const settings = {
    ...existsSync(path) && JSON.parse(Deno.readTextFileSync(path)),
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: ["dummy"] },
    projects: { [project]: { hasTrustDialogAccepted: true } },
  };
  Deno.writeTextFileSync(path, JSON.stringify(settings));
}
