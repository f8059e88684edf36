// The faults that doctor finds by running a client's commands, or by comparing them with the current ones.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { checkOutReleasedVersion, testWithReleasedVersion } from "../../support/released_version.ts";
import { PROJECT_ROOT } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";
import { runDoctor, trustCodexHooks } from "../../clients/doctor.ts";
import { startFakeClaude } from "../../clients/fakes.ts";
import { createSandboxWithFiles, runSetup } from "../../clients/home.ts";

function editSettings(sandbox, file, edit) {
  const settings = sandbox.settings(file);
  edit(settings);
  sandbox.write(file, JSON.stringify(settings));
}

testOnPosix(
  "doctor measures hook latency without affecting the mailbox or a running client",
  async () => {
    await using sandbox = createSandboxWithFiles();
    sandbox.write("../bin/codex", '#!/bin/sh\n[ "$1" = --version ] || touch "$HOME/ran"\n', { mode: 0o755 });
    await runSetup(sandbox, "claude-code", "codex", "--approve-all");
    const claude = startFakeClaude(sandbox);
    const { passed, failures } = await runDoctor(sandbox, { env: claude.env });
    assert.equal(failures, "");
    assert.match(passed, /Claude Code: Connected\. Its server starts in \d+ ms, and its hook tells of mail in \d+ ms/);
    assert.deepEqual([existsSync(sandbox.db), existsSync(sandbox.path("ran")), claude.writes], [false, false, []]);
  },
);

Deno.test("a hand-written server entry is started with its own working directory and environment", async () => {
  const entry = {
    command: Deno.execPath(),
    args: ["run", "-A", "main.ts"],
    cwd: PROJECT_ROOT,
    env: { MCPMESSAGE_PROJECT: "a" },
  };
  await using sandbox = createSandboxWithFiles({
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { mcpmessage: entry } }),
  });
  assert.equal((await runDoctor(sandbox)).failures, "");
  editSettings(sandbox, ".cursor/mcp.json", ({ mcpServers }) => mcpServers.mcpmessage.env.MCPMESSAGE_PROJECT = "a/b c");
  assert.match((await runDoctor(sandbox)).failures, /Cursor: The MCP server failed/);
});

Deno.test("a program of another version is reported and never started as a server", async () => {
  const old = 'Deno.args.includes("--version") ? console.log("mcpmessage 0.0.9") : Deno.exit(1);';
  await using sandbox = createSandboxWithFiles({ "old.js": old });
  const mcpmessage = { command: sandbox.deno, args: ["run", sandbox.path("old.js")] };
  sandbox.write(".cursor/mcp.json", JSON.stringify({ mcpServers: { mcpmessage } }));
  const { warnings, failures } = await runDoctor(sandbox);
  assert.equal(failures, "");
  assert.match(warnings, /Cursor: It runs version 0\.0\.9, not /);
});

Deno.test("a server that fails to start is reported with its error output", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "cursor", "--wake-budget", "3");
  editSettings(sandbox, ".cursor/mcp.json", ({ mcpServers }) => mcpServers.mcpmessage.args.push("--colour"));
  assert.match((await runDoctor(sandbox)).failures, /Cursor: .*--colour.*"mcpmessage setup cursor --wake-budget 3"/);
});

testOnPosix("a hook command that its shell parses differently than expected is a failure", async () => {
  const cases = [
    ["AfterTool", (line) => line.replace(" run ", " rn "), /AfterTool hook fails \(.+\)/],
    ["SessionStart", (line) => `${line} ; exit 0`, /SessionStart hook runs, but says nothing of mail/],
    ["SessionStart", (line) => line.replace("mail.kv", () => "$USER-mail.kv"), /says nothing of mail/],
  ];
  for (const [event, spoil, fault] of cases) {
    await using sandbox = createSandboxWithFiles();
    await runSetup(sandbox, "gemini");
    editSettings(sandbox, ".gemini/settings.json", ({ hooks: { [event]: [{ hooks: [hook] }] } }) => {
      hook.command = spoil(hook.command);
    });
    assert.match((await runDoctor(sandbox)).failures, fault);
  }
});

Deno.test("every client that prompts for approval before replying gets the same warning", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "codex", "gemini", "kiro");
  const { warnings } = await runDoctor(sandbox);
  for (const id of ["codex", "gemini", "kiro"]) {
    assert.match(warnings, new RegExp(`must ask.*setup ${id} --approve-all`));
  }
});

Deno.test("doctor reports which hooks Codex skips, with the reason", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "codex");
  assert.match((await runDoctor(sandbox)).warnings, /skips its hooks for SessionStart, .* until you trust them/);
  trustCodexHooks(sandbox);
  const config = sandbox.text(".codex/config.toml").replace(':stop:0:0"]', "$&\nenabled = false");
  sandbox.write(".codex/config.toml", `${config}\n[features]\nhooks = false\n`);
  const { warnings } = await runDoctor(sandbox);
  assert.doesNotMatch(warnings, /until you trust/);
  assert.match(warnings, /enabled: false .* its hooks for Stop do not run/);
  assert.match(warnings, /features\.hooks: false in .*config\.toml/);
});

Deno.test("a server option added by the user does not mark the settings as outdated", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "claude-code", "--no-wake", "--no-edit-check");
  editSettings(sandbox, ".claude.json", ({ mcpServers }) => mcpServers.mcpmessage.args.push("--project", "shop"));
  const { warnings, failures } = await runDoctor(sandbox);
  assert.deepEqual({ warnings, failures }, { warnings: "", failures: "" });
});

testWithReleasedVersion(
  "doctor reports settings from an older setup, and its remediation preserves the options",
  async () => {
    await using sandbox = createSandboxWithFiles();
    const main = checkOutReleasedVersion(sandbox);
    assert.equal((await sandbox.run(["setup", "claude-code", "--no-wake"], { main })).code, 0);
    const advice =
      /An older setup wrote .*\.claude\.json and .*settings\.json.*Run "mcpmessage setup (claude-code --no-wake)"/;
    const { warnings } = await runDoctor(sandbox);
    assert.match(warnings, advice);
    await runSetup(sandbox, ...warnings.match(advice)[1].split(" "));
    assert.equal((await runDoctor(sandbox)).warnings, "");
  },
);
