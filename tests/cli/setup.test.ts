import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { connectStdioServer } from "../../lib/mcp/client.ts";
import { SMALL_HEAP_FLAGS } from "../../lib/program.ts";
import { ALL_CLIENTS, captureStdout, createSandboxWithFiles } from "../clients/home.ts";
import { startFakeClaude } from "../clients/fakes.ts";
import { connectHttpChat, startServer } from "../support/chat.ts";
import { MAIN_SCRIPT_PATH, PROJECT_ROOT } from "../support/sandbox.ts";
import { assertFileMode, normalizeCommandPath, testOnPosix } from "../support/platform.ts";

const OWN_SETTINGS = {
  ".claude.json": '{\n  "userID": 12345678901234567890,\n  "mcpServers": {\n    "other": { "command": "x" }\n  }\n}',
  ".claude/settings.json": `{
    "permissions": { "allow": ["Bash(ls)"] },
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done" }] }
        ]
    }
}
`,
  ".codex/config.toml": '# Mine\nmodel = "o9" # fast\n\n[mcp_servers.other]\ncommand = "x"\n',
  ".gemini/settings.json": '\ufeff{\r\n\t// Mine\r\n\t"ui": { "theme": "Dracula" }, // dark\r\n}\r\n',
};

async function runSetupCommand(sandbox, args, options) {
  const { code, stdout, stderr } = await sandbox.run(["setup", ...args], options);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  return stdout;
}

/** Starts the server as Claude Code's settings say, and registers a name. */
async function connectConfiguredChat(sandbox, name) {
  const { command, args } = sandbox.settings(".claude.json").mcpServers.mcpmessage;
  const chat = await connectStdioServer({ command: [command, ...args], env: sandbox.env, cwd: sandbox.project });
  sandbox.defer(chat.close);
  assert.equal((await chat.callTool("mcpmessage_register_chat", { name })).isError, false);
  return chat;
}

const startHook = (sandbox) => sandbox.settings(".claude/settings.json").hooks.SessionStart[0].hooks[0].command;

Deno.test("setup writes one absolute command and mailbox into every server and hook", async () => {
  await using sandbox = createSandboxWithFiles();
  const said = await runSetupCommand(sandbox, [...ALL_CLIENTS, "--db", "team.kv"], { main: MAIN_SCRIPT_PATH });
  const db = normalizeCommandPath(join(sandbox.project, "team.kv"));
  const plain = {
    command: normalizeCommandPath(sandbox.deno),
    args: ["run", "-A", ...SMALL_HEAP_FLAGS, normalizeCommandPath(MAIN_SCRIPT_PATH), "--db", db],
  };
  const longWaitEntry = { ...plain, args: [...plain.args, "--max-wait=1800"], timeout: 1_860_000 };
  const waking = [...longWaitEntry.args, "--wake"];
  assert.deepEqual(sandbox.settings(".claude.json").mcpServers.mcpmessage, {
    type: "stdio",
    ...longWaitEntry,
    args: waking,
  });
  assert.deepEqual(sandbox.settings(".codex/config.toml").mcp_servers.mcpmessage.args, waking);
  assert.deepEqual(sandbox.settings(".gemini/settings.json").mcpServers.mcpmessage, longWaitEntry);
  assert.deepEqual(sandbox.settings(".cursor/mcp.json").mcpServers.mcpmessage.args, [
    ...plain.args,
    "--folder=${workspaceFolder}",
  ]);
  for (const [name, text] of Object.entries(sandbox.snapshot())) {
    assert.ok(text.includes(db) || /policies|antigravity-cli/.test(name), name);
    assert.ok(said.includes(sandbox.path(name)), `setup names ${name}`);
  }
  assert.match(said, /Claude Code\n[^]*?Waking is on[^]*?Next: /);
  assert.match(said, /opencode\n.*\n.*no hooks and no waking/);
});

testOnPosix("the commands that setup writes work with spaces and quotes in the mailbox's path", async () => {
  await using sandbox = createSandboxWithFiles();
  const db = sandbox.path(`it's "my" $HOME; mail/mail.kv`);
  await runSetupCommand(sandbox, ["claude-code", "--db", db]);
  await connectConfiguredChat(sandbox, "backend");
  assert.match((await sandbox.run(["chats", "--db", db])).stdout, /backend/);
  const claude = startFakeClaude(sandbox, "s", ["--db", db]);
  await claude.server({ name: "api" });
  Object.assign(sandbox.env, claude.env);
  const event = JSON.stringify({ hook_event_name: "SessionStart", session_id: "s", source: "compact" });
  assert.match(await captureStdout(sandbox, ["/bin/sh", "-c", startHook(sandbox)], event), /for mail as \\"api\\"/);
  assert.deepEqual(Object.keys(sandbox.snapshot()).filter((name) => name.endsWith(".kv")), [
    db.slice(sandbox.home.length + 1),
  ]);
});

Deno.test("with no client name, setup selects clients that have a directory or program, and reports if none has", async () => {
  await using sandbox = createSandboxWithFiles();
  const none = await sandbox.run(["setup"]);
  assert.equal(none.code, 1);
  assert.match(none.stderr, /No AI client was found/);

  sandbox.write(".cursor/argv.json", "{}");
  sandbox.write("../bin/gemini", "", { mode: 0o755 });
  await runSetupCommand(sandbox, []);
  assert.deepEqual(
    new Set(Object.keys(sandbox.snapshot()).map((name) => name.split("/")[0])),
    new Set([".cursor", ".gemini"]),
  );
});

Deno.test("setup is idempotent, and --remove restores every file byte for byte", async () => {
  await using sandbox = createSandboxWithFiles(OWN_SETTINGS);
  const before = sandbox.snapshot();
  await runSetupCommand(sandbox, [...ALL_CLIENTS, "--approve-all"]);
  const after = sandbox.snapshot();
  assert.match(after[".gemini/settings.json"], /\/\/ Mine\r\n.*\/\/ dark\r\n\t"mcpServers"/);
  assert.equal(sandbox.settings(".claude/settings.json").hooks.Stop.length, 2);

  assert.doesNotMatch(await runSetupCommand(sandbox, ALL_CLIENTS), /Wrote|not approved/);
  assert.deepEqual(sandbox.snapshot(), after);
  await runSetupCommand(sandbox, ["--remove"]);
  assert.deepEqual(sandbox.snapshot(), before);
  assert.equal(Deno.readFileSync(sandbox.path(".gemini/settings.json"))[0], 0xef, "the byte order mark stays");
});

Deno.test("setup finishes when its stdout is not read", async () => {
  await using sandbox = createSandboxWithFiles();
  const child = sandbox.spawn(["setup", "claude-code", "opencode"], { stdin: "null", stderr: "null" });
  await child.stdout.cancel();
  assert.equal((await child.status).code, 0);
  assert.equal(Object.keys(sandbox.snapshot()).length, 3);
});

Deno.test("a dry run names the files and changes none", async () => {
  await using sandbox = createSandboxWithFiles(OWN_SETTINGS);
  const before = sandbox.snapshot();
  assert.match(await runSetupCommand(sandbox, ["--dry-run"]), /Would write the server: .*\.claude\.json/);
  assert.deepEqual(sandbox.snapshot(), before);
  await runSetupCommand(sandbox, []);
  const after = sandbox.snapshot();
  assert.match(await runSetupCommand(sandbox, ["--dry-run", "--remove"]), /Would remove/);
  assert.deepEqual(sandbox.snapshot(), after);
});

Deno.test("new options replace the old hooks in place and keep the user's additions to the server entry", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetupCommand(sandbox, ["claude-code", "codex"]);
  const hooks = sandbox.settings(".codex/hooks.json");
  const own = { hooks: [{ type: "command", command: "say done" }] };
  hooks.hooks.Stop.push(own);
  sandbox.write(".codex/hooks.json", JSON.stringify(hooks));
  sandbox.write(
    ".codex/config.toml",
    sandbox.text(".codex/config.toml").replace("command =", "startup_timeout_sec = 30\n$&"),
  );

  assert.match(
    await runSetupCommand(sandbox, ["claude-code", "codex", "--no-wake", "--db", "~/other.kv"]),
    /Waking is off/,
  );
  for (const text of Object.values(sandbox.snapshot())) assert.doesNotMatch(text, /--wake|mail\.kv/);
  assert.deepEqual(sandbox.settings(".codex/hooks.json").hooks.Stop.slice(1), [own]);
  assert.equal(sandbox.settings(".codex/config.toml").mcp_servers.mcpmessage.startup_timeout_sec, 30);
});

Deno.test("Codex is set to end a chat on quitting, unless the user has chosen a delay", async () => {
  const own = "thread_unload_delay_secs = 600\n";
  await using sandbox = createSandboxWithFiles();
  await runSetupCommand(sandbox, ["codex"]);
  assert.equal(sandbox.settings(".codex/config.toml").thread_unload_delay_secs, 0);
  sandbox.write(".codex/config.toml", own);
  await runSetupCommand(sandbox, ["codex"]);
  assert.equal(sandbox.settings(".codex/config.toml").thread_unload_delay_secs, 600);
  await runSetupCommand(sandbox, ["codex", "--remove"]);
  assert.equal(sandbox.text(".codex/config.toml"), own);
});

Deno.test("a user's hook that shares a group with an installed hook survives --remove", async () => {
  const own = { type: "command", command: "say done" };
  const Stop = [{ hooks: [{ type: "command", command: "mcpmessage hook" }, own] }];
  await using sandbox = createSandboxWithFiles({ ".claude/settings.json": JSON.stringify({ hooks: { Stop } }) });
  await runSetupCommand(sandbox, ["claude-code", "--remove"]);
  assert.deepEqual(sandbox.settings(".claude/settings.json"), { hooks: { Stop: [{ hooks: [own] }] } });
});

Deno.test("register and send are approved only on confirmation, and declining prints an explanation", async () => {
  await using sandbox = createSandboxWithFiles();
  const listAllowedTools = () =>
    sandbox.settings(".claude/settings.json").permissions.allow.map((name) => name.split("e_").at(-1));
  assert.match(
    await runSetupCommand(sandbox, ["claude-code", "codex"]),
    /not approved: .*woken chat cannot answer.*--approve-all/,
  );
  assert.deepEqual(listAllowedTools(), ["list_chats", "inbox", "thread", "read"]);
  assert.equal(sandbox.settings(".codex/config.toml").mcp_servers.mcpmessage.tools.mcpmessage_send, undefined);
  await runSetupCommand(sandbox, ["claude-code", "--approve-all"]);
  assert.deepEqual(listAllowedTools().slice(4), ["register_chat", "send"]);
});

Deno.test("an unusable file is reported, its client is unchanged, and the other clients are set up", async () => {
  const utf16 = new Uint8Array([0xff, 0xfe, 0x7b, 0, 0x7d, 0]);
  const cases = [
    ["claude-code", ".claude/settings.json", '{\n"a": 1\n"b": 2}', /not valid JSON \(CommaExpected in line 3\)/],
    ["claude-code", ".claude/settings.json", '{"hooks": []}', /its hooks is not an object/],
    ["claude-code", ".claude/settings.json", "null", /does not hold an object/],
    ["claude-code", ".claude/settings.json", utf16, /not saved as UTF-8/],
    ["codex", ".codex/config.toml", "a = 1\nb = \n", /not valid TOML \(line 2\)/],
  ];
  for (const [client, name, content, cause] of cases) {
    await using sandbox = createSandboxWithFiles({ [name]: content });
    const before = sandbox.snapshot();
    const { code, stderr } = await sandbox.run(["setup", client, "opencode"]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
    assert.ok(stderr.includes(sandbox.path(name)));
    const { ".config/opencode/opencode.json": other, ...rest } = sandbox.snapshot();
    assert.match(other, /mcpmessage/);
    assert.deepEqual(rest, before);
  }
});

testOnPosix("a linked settings file stays a link and keeps its mode, and a new one is private", async () => {
  await using sandbox = createSandboxWithFiles();
  sandbox.write("dotfiles/claude.json", "{}\n", { mode: 0o640 });
  Deno.symlinkSync(sandbox.path("dotfiles/claude.json"), sandbox.path(".claude.json"));
  await runSetupCommand(sandbox, ["claude-code"]);
  assert.ok(Deno.lstatSync(sandbox.path(".claude.json")).isSymlink);
  assert.match(sandbox.text("dotfiles/claude.json"), /mcpmessage/);
  assertFileMode(sandbox.path(".claude.json"), 0o640);
  assertFileMode(sandbox.path(".claude/settings.json"), 0o600);
});

Deno.test("setup respects the environment variables that relocate a client's settings", async () => {
  await using sandbox = createSandboxWithFiles();
  await runSetupCommand(sandbox, ["claude-code", "codex"], {
    env: { CLAUDE_CONFIG_DIR: sandbox.path("a"), CODEX_HOME: sandbox.path("b") },
  });
  const expected = ["a/.claude.json", "a/settings.json", "b/config.toml", "b/hooks.json"];
  assert.deepEqual(Object.keys(sandbox.snapshot()).sort(), expected);
});

Deno.test("a program run from a package cache still works after the cache is deleted", async () => {
  await using sandbox = createSandboxWithFiles();
  const cache = sandbox.path(".npm/_npx/1a2b");
  for (const name of ["main.ts", "deno.json", "deno.lock", "lib"]) {
    cpSync(join(PROJECT_ROOT, name), join(cache, name), { recursive: true });
  }
  const said = await captureStdout(sandbox, [
    Deno.execPath(),
    "run",
    "-A",
    join(cache, "main.ts"),
    "setup",
    "claude-code",
  ]);
  assert.match(said, /Copied .*_npx/);
  Deno.removeSync(sandbox.path(".npm"), { recursive: true });
  assert.doesNotMatch(sandbox.text(".claude.json") + startHook(sandbox), /_npx/);
  await connectConfiguredChat(sandbox, "backend");
});

Deno.test("setup --remote keeps the token in one private file, from which the server reads it", async () => {
  await using sandbox = createSandboxWithFiles();
  await using serverSandbox = createSandboxWithFiles();
  const server = await startServer(serverSandbox);
  const said = await runSetupCommand(sandbox, [...ALL_CLIENTS, "--remote", server.url], {
    env: { MCPMESSAGE_TOKEN: server.token },
  });
  assert.ok(!said.includes(server.token));
  const listFilesWithToken = () => Object.entries(sandbox.snapshot()).filter(([, text]) => text.includes(server.token));
  assert.equal(listFilesWithToken().length, 1);
  assert.match(listFilesWithToken()[0][0], /^\.mcpmessage\//);
  assertFileMode(sandbox.path(listFilesWithToken()[0][0]), 0o600);

  await connectConfiguredChat(sandbox, "backend");
  assert.ok(
    (await (await connectHttpChat(serverSandbox, server)).listChats()).chats.some(({ name }) => name === "backend"),
  );
  await runSetupCommand(sandbox, ["--remove", "--remote", server.url]);
  assert.deepEqual(listFilesWithToken(), []);
});

Deno.test("setup keeps the clients' mailbox unless another is specified", async () => {
  await using sandbox = createSandboxWithFiles();
  const db = join(sandbox.root, "elsewhere.kv");
  await runSetupCommand(sandbox, ["codex", "--db", db]);
  assert.ok((await runSetupCommand(sandbox, ["codex", "gemini", "--approve-all"])).includes(`Mailbox: ${db}`));
  assert.ok(!JSON.stringify(sandbox.snapshot()).includes(normalizeCommandPath(sandbox.db)));
});

Deno.test("invalid options are rejected before anything is written", async () => {
  await using sandbox = createSandboxWithFiles();
  const cases = [
    [["claud"], /no client "claud".*claude-code/],
    [["codex", "--db", ":memory:"], /in memory/],
    [["codex", "--wake-budget", "many"], /whole number/],
    [["codex", "--no-wake", "--wake-budget", "3"], /no effect with --no-wake/],
    [["codex", "--remote", "http://127.0.0.1:1"], /MCPMESSAGE_TOKEN/],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await sandbox.run(["setup", ...args]);
    assert.notEqual(code, 0);
    assert.match(stderr, cause);
  }
  assert.deepEqual(sandbox.snapshot(), {});
});
