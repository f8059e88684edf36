import assert from "node:assert/strict";
import { normalizeCommandPath } from "../../support/platform.ts";
import { ALL_CLIENTS, createSandboxWithFiles, runSetup } from "../home.ts";

const listClientTitles = (said) => said.match(/(?<=\n\n)[\w ]+(?=\n {2})/g);

Deno.test("a client is detected by its own files, not by a directory that another program also creates", async () => {
  const cases = [
    [{ ".gemini/antigravity-cli/history.jsonl": "", ".gemini/GEMINI.md": "" }, ["Antigravity CLI"]],
    [{ ".gemini/projects.json": "{}" }, ["Gemini CLI"]],
    [{ "../bin/agy": "", ".gemini/tmp/project/logs.json": "" }, ["Gemini CLI", "Antigravity CLI"]],
    [{ ".copilot/config.json": "{}" }, ["GitHub Copilot CLI"]],
    [{ ".copilot/ide/1.lock": "", "../bin/copilot": "", ".cursor/argv.json": "" }, ["Cursor"]],
  ];
  await Promise.all(cases.map(async ([files, found]) => {
    await using sandbox = createSandboxWithFiles(files);
    assert.deepEqual(listClientTitles(await runSetup(sandbox, "--dry-run")), found);
  }));
});

Deno.test("settings of an uninstalled client do not count as connected, and --remove finds them", async () => {
  await using sandbox = createSandboxWithFiles({ ".gemini/antigravity-cli/history.jsonl": "" });
  const before = sandbox.snapshot();
  await runSetup(sandbox, "gemini");
  const { stdout } = await sandbox.run(["doctor"]);
  assert.match(stdout, /warning +Gemini CLI: It is set up, but .* not found.*setup gemini --remove/);
  assert.match(stdout, /warning +Antigravity CLI: It is not connected/);
  assert.doesNotMatch(stdout, /Connected/);
  await runSetup(sandbox, "--remove");
  assert.deepEqual(sandbox.snapshot(), before);
});

Deno.test("Antigravity gets a server, named hooks beside the user's, and approvals", async () => {
  await using sandbox = createSandboxWithFiles({
    ".gemini/config/hooks.json": '{"lint": {"Stop": [{"command": "make lint"}]}}',
  });
  await runSetup(sandbox, "antigravity", "--approve-all");
  assert.ok(
    sandbox.settings(".gemini/config/mcp_config.json").mcpServers.mcpmessage.args.includes(
      normalizeCommandPath(sandbox.db),
    ),
  );
  const { lint, mcpmessage } = sandbox.settings(".gemini/config/hooks.json");
  assert.deepEqual(lint, { Stop: [{ command: "make lint" }] });
  assert.match(mcpmessage.Stop[0].command, / hook --client antigravity /);
  const { allow } = sandbox.settings(".gemini/antigravity-cli/settings.json").permissions;
  assert.ok(allow.includes("mcp(mcpmessage/mcpmessage_send)"));
});

Deno.test("Kiro's newer engine gets a separate hooks file, which new options replace", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "kiro");
  const before = sandbox.settings(".kiro/hooks/mcpmessage.json");
  await runSetup(sandbox, "kiro", "--no-wake");
  const { version, hooks } = sandbox.settings(".kiro/hooks/mcpmessage.json");
  assert.equal(version, "v1");
  assert.equal(hooks.length, before.hooks.length);
  for (const event of ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"]) {
    assert.match(hooks.find(({ trigger }) => trigger === event).action.command, / --client kiro --db \S+$/);
  }
});

Deno.test("Cursor continues a turn as often as the budget allows", async () => {
  await using sandbox = createSandboxWithFiles();
  const listLoopLimits = () => sandbox.settings(".cursor/hooks.json").hooks.stop.map(({ loop_limit }) => loop_limit);
  await runSetup(sandbox, "cursor");
  assert.deepEqual(listLoopLimits(), [10]);
  await runSetup(sandbox, "cursor", "--wake-budget", "25");
  assert.deepEqual(listLoopLimits(), [25]);
});

Deno.test("a server gets a long maximum wait only if its client's timeout is raised above it", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, ...ALL_CLIENTS);
  const readServerEntry = (file, table = "mcpServers") => sandbox.settings(file)[table].mcpmessage;
  const getMaxWait = ({ command, args = [] }) => [command, args].flat().find((word) => word.startsWith("--max-wait"));
  const raised = [
    readServerEntry(".claude.json"),
    readServerEntry(".codex/config.toml", "mcp_servers"),
    readServerEntry(".copilot/mcp-config.json"),
    readServerEntry(".gemini/settings.json"),
    readServerEntry(".config/opencode/opencode.json", "mcp"),
  ];
  for (const server of raised) {
    assert.deepEqual([getMaxWait(server), server.timeout ?? server.tool_timeout_sec * 1000], [
      "--max-wait=1800",
      1_860_000,
    ]);
  }
  for (const file of [".cursor/mcp.json", ".kiro/settings/mcp.json"]) {
    assert.equal(getMaxWait(readServerEntry(file)), undefined);
  }
});

Deno.test("doctor warns of a client timeout that is shorter than the maximum wait", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "codex");
  sandbox.write(".codex/config.toml", sandbox.text(".codex/config.toml").replace("= 1860.0", "= 120"));
  assert.match((await sandbox.run(["doctor"])).stdout, /warning +Codex: .*1800 s.*tool_timeout_sec.*setup codex/);
});

Deno.test("--no-edit-check omits the edit hooks and removes existing ones", async () => {
  await using sandbox = createSandboxWithFiles({
    "../bin/codex": "",
    "../bin/gemini": "",
    ".copilot/config.json": "{}",
  });
  const clients = ["claude-code", "codex", "copilot", "gemini", "--approve-all"];
  await runSetup(sandbox, ...clients, "--no-edit-check");
  const without = sandbox.snapshot();
  const { stdout } = await sandbox.run(["doctor"]);
  assert.doesNotMatch(stdout, /failure|no hook for|older setup/);
  await runSetup(sandbox, ...clients);
  const checked = Object.values(sandbox.snapshot()).filter((text) =>
    /"matcher": "[^"]*(Write|apply_patch|write_file)/.test(text)
  );
  assert.equal(checked.length, 4);
  await runSetup(sandbox, ...clients, "--no-edit-check");
  assert.deepEqual(sandbox.snapshot(), without);
});

Deno.test("opencode gets its plugin only on request, and setup updates it until --remove", async () => {
  await using sandbox = createSandboxWithFiles();
  const plugin = ".config/opencode/plugins/mcpmessage.js";
  assert.match(await runSetup(sandbox, "opencode"), /--opencode-plugin .*offline/);
  assert.ok(!(plugin in sandbox.snapshot()));
  assert.match(await runSetup(sandbox, "opencode", "--opencode-plugin"), /mail can start a turn in an idle chat/);
  const text = sandbox.text(plugin);
  sandbox.write(plugin, "// An older one.\n");
  await runSetup(sandbox, "opencode");
  assert.equal(sandbox.text(plugin), text);
  await runSetup(sandbox, "--remove");
  assert.deepEqual(sandbox.snapshot(), {});
});
