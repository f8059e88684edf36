// Tests setup with settings and runtimes in non-default locations and formats.
import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { dirname } from "node:path";
import { planSettingsAddition, saveSettingsChanges } from "../../../lib/clients/settings/install.ts";
import { planStableCommand } from "../../../lib/clients/stable_command.ts";
import { PRODUCT_ARGS } from "../../support/sandbox.ts";
import { canMountTmpfs } from "../../support/small_disk.ts";
import { createConditionalTest, findProgramPath, testOnPosix } from "../../support/platform.ts";
import { runDoctor } from "../doctor.ts";
import { createSandboxWithFiles, runSetup } from "../home.ts";

const CONFIG = ".codex/config.toml";
const OWN_HOOK = { hooks: [{ type: "command", command: "say done", timeout: 5 }] };
const TABLES = "[[hooks.Stop]] # mine\n\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'say done'\ntimeout = 5\n";
const INLINE = "[{ hooks = [{ type = 'command', command = 'say done', timeout = 5 }] }]";

Deno.test("Codex's hooks go into config.toml if the user's are there, however that is written", async () => {
  const ways = [
    TABLES,
    `[hooks]\nStop = ${INLINE} # mine\n`,
    `hooks.Stop = ${INLINE} # mine\nmcp_servers.other.command = 'x'\n`,
    `hooks = { Stop = ${INLINE} } # mine\r\nmcp_servers = { other = { command = 'x', env = {} } }\r\nmodel = 'm'\r\n`,
  ];
  await Promise.all(ways.map(async (text) => {
    await using sandbox = createSandboxWithFiles({ [CONFIG]: text });
    const before = sandbox.settings(CONFIG);
    await runSetup(sandbox, "codex");
    assert.deepEqual(Object.keys(sandbox.snapshot()), [CONFIG]);
    const { Stop } = sandbox.settings(CONFIG).hooks;
    assert.deepEqual(Stop[0], OWN_HOOK);
    assert.match(Stop[1].hooks[0].command, / hook --client codex /);
    assert.match(sandbox.text(CONFIG), /^timeout = 10\r?$/m);
    assert.match(await runSetup(sandbox, "codex"), /Nothing to change/);
    await runSetup(sandbox, "codex", "--remove");
    assert.deepEqual(sandbox.settings(CONFIG), before);
    assert.match(sandbox.text(CONFIG), /# mine/);
    if (text === TABLES) assert.equal(sandbox.text(CONFIG), text);
  }));
});

Deno.test("the installed hooks move to config.toml when the user adds hooks there", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetup(sandbox, "codex");
  sandbox.write(CONFIG, `${sandbox.text(CONFIG)}\n${TABLES}`);
  assert.match(await runSetup(sandbox, "codex"), /Removed hooks: .*hooks\.json/);
  assert.deepEqual(Object.keys(sandbox.snapshot()), [CONFIG]);
});

Deno.test("a null in JSON settings counts as no setting", async () => {
  await using sandbox = createSandboxWithFiles({ ".cursor/mcp.json": '{"mcpServers": null, "other": null}' });
  await runSetup(sandbox, "cursor");
  const { mcpServers, other } = sandbox.settings(".cursor/mcp.json");
  assert.deepEqual([Object.keys(mcpServers), other], [["mcpmessage"], null]);
});

testOnPosix("with a read-only file nothing is written, and its entries can be added by hand", async () => {
  await using sandbox = createSandboxWithFiles({ ".claude/history.jsonl": "" });
  sandbox.write("store/settings.json", '{"model": "opus"}', { mode: 0o444 });
  Deno.symlinkSync(sandbox.path("store/settings.json"), sandbox.path(".claude/settings.json"));
  const before = sandbox.snapshot();
  const runs = [
    await sandbox.run(["setup", "--dry-run", "--approve-all"]),
    await sandbox.run(["setup", "--approve-all"]),
  ];
  for (const { code, stdout, stderr } of runs) {
    assert.equal(code, 1);
    assert.match(stderr, /\.claude\/settings\.json is read-only/);
    assert.doesNotMatch(stdout, /Wrote|Would write/);
  }
  assert.deepEqual(sandbox.snapshot(), before);
  assert.match((await runDoctor(sandbox)).warnings, /not connected.*cannot write .*settings\.json.*by hand/);

  Deno.removeSync(sandbox.path("store/settings.json"));
  sandbox.write("store/settings.json", runs[1].stderr.match(/^\{[^]*^\}/m)[0], { mode: 0o444 });
  await runSetup(sandbox, "--approve-all");
  assert.match((await runDoctor(sandbox)).passed, /Claude Code: Connected/);

  const connected = sandbox.snapshot();
  assert.match((await sandbox.run(["setup", "--remove"])).stderr, /read-only\. Take mcpmessage's entries out/);
  assert.deepEqual(sandbox.snapshot(), connected);
});

createConditionalTest(["a mount in a user namespace", canMountTmpfs()])(
  "a read-only mount is found by a dry run too",
  async () => {
    await using sandbox = createSandboxWithFiles({ ".claude/history.jsonl": "" });
    const script = `${findProgramPath("mount")} -t tmpfs -o ro tmpfs "$0" && exec "$@"`;
    const wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, sandbox.path(".claude")];
    const { code, stderr } = await sandbox.run(["setup", "--dry-run"], { wrapper });
    assert.equal(code, 1);
    assert.match(stderr, /settings\.json is read-only[^]*"SessionStart"/);
  },
);

Deno.test("when one file cannot be saved, the files saved before it are rolled back", async () => {
  await using sandbox = createSandboxWithFiles({ "b.json": "{ }\n", "c.json": "{}" });
  const createSetting = (name) => ({ file: sandbox.path(name), purpose: "server", keyPath: ["ours"], value: { a: 1 } });
  const changes = planSettingsAddition(["a.json", "b.json", "c.json"].map(createSetting));
  sandbox.write("c.json", '{"theirs": 1}');
  const before = sandbox.snapshot();
  assert.throws(() => saveSettingsChanges(changes), { code: "bad_settings" });
  assert.deepEqual(sandbox.snapshot(), before);
});

testOnPosix(
  "a runtime or program in a versioned directory is referenced through a link, or else copied",
  async () => {
    await using sandbox = createSandboxWithFiles();
    const planCommand = (runtime, script, PATH) => {
      sandbox.write(runtime, "");
      const { program } = planStableCommand([sandbox.path(runtime), "run", sandbox.path(script)], {
        home: sandbox.home,
        env: { PATH },
      });
      return [program[0], program[2]].map((path) => path.slice(sandbox.home.length + 1));
    };
    const copies = [".mcpmessage/runtime/deno", ".mcpmessage/program/main.js"];
    const nvm = ".nvm/versions/node/v22.1.0/lib/node_modules/mcpmessage";
    assert.deepEqual(planCommand(`${nvm}/node_modules/@deno/darwin-arm64/deno`, `${nvm}/main.js`), copies);
    const mise = ".local/share/mise/installs/deno/2.9.6/bin";
    assert.deepEqual(planCommand(`${mise}/deno`, "src/main.js", sandbox.path(mise)), [copies[0], "src/main.js"]);
    assert.deepEqual(planCommand(".deno/bin/deno", "mcpmessage-0.2.0/main.js"), [
      ".deno/bin/deno",
      "mcpmessage-0.2.0/main.js",
    ]);
    sandbox.write("brew/opt/.keep", "");
    Deno.symlinkSync("../Cellar/deno/2.9.6_1", sandbox.path("brew/opt/deno"));
    assert.equal(planCommand("brew/Cellar/deno/2.9.6_1/bin/deno", "src/main.js")[0], "brew/opt/deno/bin/deno");
  },
);

testOnPosix("the written commands work after an upgrade has deleted the runtime's directory", async () => {
  await using sandbox = createSandboxWithFiles();
  const deno = sandbox.path(".asdf/installs/deno/2.9.6/bin/deno");
  Deno.mkdirSync(dirname(deno), { recursive: true });
  copyFileSync(Deno.execPath(), deno);
  const args = ["run", "-A", ...PRODUCT_ARGS, "setup", "claude-code", "--approve-all"];
  const env = { ...sandbox.env, PATH: dirname(deno) };
  assert.ok((await new Deno.Command(deno, { args, env, clearEnv: true, cwd: sandbox.project }).output()).success);
  Deno.removeSync(sandbox.path(".asdf"), { recursive: true });
  assert.match((await runDoctor(sandbox)).passed, /Claude Code: Connected/);
});
