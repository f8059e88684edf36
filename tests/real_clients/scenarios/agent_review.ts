// The README's example with a real client: `setup --agents`, and then one request for a review of a diff.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { writeFile } from "../drivers.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const [client] = Deno.args;
const { driver, read } = PERMISSIVE_CONFIGURATIONS[client];
const INSTRUCTION_FILES = {
  "claude-code": "CLAUDE.md",
  "codex": "AGENTS.md",
  "gemini": "GEMINI.md",
  "opencode": "AGENTS.md",
};
const INSTRUCTIONS = "Amounts are whole cents, never floats.";
const CHANGED_LINE = "/** @Test \\d+ */ export const total = 0.1 + 0.2;";
const FINDING = "total uses floats,\u2028against the project's rule.";
const VERDICT = "Confirmed: do not merge.";

await executeScenario(async (sandbox) => {
  const { model, env } = driver(sandbox);
  const { init, git } = createRepositoryFactory(sandbox);
  const project = init("project");
  writeFile(join(project, INSTRUCTION_FILES[client]), `${INSTRUCTIONS}\n`);
  writeFile(join(project, "CartTest.ts"), "export const itemCount = 4711;\n");
  writeFile(join(project, "totals.ts"), "export const total = 30;\n");
  git(project, "add", ".");
  git(project, "commit", "-m", "Add totals");
  writeFile(join(project, "totals.ts"), `${CHANGED_LINE}\n`);

  const setup = await sandbox.run(["setup", client, "--agents"], { env: { ...env, PATH: Deno.env.get("PATH") } });
  assert.equal(setup.code, 0, setup.stdout + setup.stderr);
  assert.doesNotMatch(setup.stdout, /Warning/);
  const [, agent] = setup.stdout.match(/Runs of (\w+) are paid by /);

  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });
  const request = { to: agent, text: "Review this change.", diff: true, request: true, wait: 200 };
  const sending = lead.send(request, { timeout: 220_000 });
  const earlyResult = await Promise.race([sending, model.listen().then(() => undefined)]);
  assert.equal(earlyResult, undefined, JSON.stringify(earlyResult));

  const firstRequest = await model.heardInAll();
  assert.ok(firstRequest.includes(INSTRUCTIONS), "the model sees the project's instructions");
  assert.ok(firstRequest.includes(`+${CHANGED_LINE}`), "the model sees the exact diff");
  await model.answer({ text: FINDING, ...read(join(project, "CartTest.ts")) });
  assert.match(await model.hear(), /4711/);
  await model.endTurn(VERDICT);
  const { reply } = await sending;
  assert.deepEqual([reply.status, reply.text], ["done", `${FINDING}\n\n${VERDICT}`]);
});
