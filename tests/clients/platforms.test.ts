// Platform differences on macOS and Windows. Each test simulates only the behaviour under test.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { formatHookCommand, splitCommandLine } from "../../lib/clients/hooks/hook_command.ts";
import { formatCommandWithFileVariable, formatVariableAssignment } from "../../lib/util/shell.ts";
import { connectStdioChat } from "../support/chat.ts";
import { PRODUCT_SCRIPT_PATH } from "../support/sandbox.ts";
import {
  createConditionalTest,
  createFakeOsOptions,
  createPreloadOptions,
  findProgramPath,
} from "../support/platform.ts";
import { runDoctor } from "./doctor.ts";
import { getHookText } from "./fakes.ts";
import { captureStdout, createSandboxWithFiles } from "./home.ts";

const ODD_NAME = "Zoë O’Neil's $HOME, 100%PATH% & (more)";

async function setUpOn(sandbox, os, args, env = {}) {
  const { code, stdout, stderr } = await sandbox.run(["setup", ...args], { ...createFakeOsOptions(sandbox, os), env });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  return stdout;
}

const buildPowerShellCommand = (line) => [findProgramPath("pwsh"), "-NoProfile", "-NonInteractive", "-Command", line];

Deno.test("hooks find their chat after the host name has changed", async () => {
  await using sandbox = createSandboxWithFiles();
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  const renamed = createPreloadOptions(sandbox, 'Deno.hostname = () => "guest-17.cafe.example";');
  const env = { CLAUDE_PID: String(Deno.pid) };
  for (const [client, clientName] of [["claude-code", "claude-code"], ["gemini", "gemini-cli-mcp-client"]]) {
    const input = JSON.stringify({ hook_event_name: "SessionStart", session_id: client });
    const runHookCommand = (options) => sandbox.run(["hook", "--client", client], { input, env, ...options });
    await runHookCommand();
    const chat = await connectStdioChat(sandbox, { clientName, name: client });
    await peer.send({ to: client, text: "hello" });
    assert.match(getHookText(JSON.parse((await runHookCommand(renamed)).stdout)), /has 1 unread/);
    await chat.close();
  }
});

Deno.test("a hook's arguments can be parsed from its command line, in every shell", () => {
  const word = fc.string({ unit: fc.constantFrom(..."aé /:'’\"$%&;@~-"), minLength: 1 });
  const shell = fc.constantFrom("sh", "powershell", "cmd");
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), shell, (words, shell) => {
      assert.deepEqual(splitCommandLine(formatHookCommand(words, shell), shell), words);
    }),
    { seed: 1, numRuns: 500 },
  );
});

createConditionalTest("pwsh")(
  "on Windows each client's hook runs from a directory with any name, on the right mailbox",
  async () => {
    await using sandbox = createSandboxWithFiles();
    const db = sandbox.path(`${ODD_NAME}/mail.kv`);
    const deno = sandbox.path(`${ODD_NAME}/deno.exe`);
    Deno.mkdirSync(sandbox.path(ODD_NAME));
    Deno.symlinkSync(Deno.execPath(), deno);
    const clients = ["claude-code", "codex", "copilot", "gemini", "cursor", "antigravity"];
    await setUpOn(sandbox, "windows", [...clients, "--db", db], { PATH: sandbox.path(ODD_NAME) });

    const claude = sandbox.settings(".claude/settings.json").hooks.SessionStart[0].hooks[0];
    assert.equal(claude.shell, "powershell");
    assert.match(claude.command, /^& '.*deno\.exe' run /);
    // The line contains no quotes, so cmd.exe cannot misparse it.
    const forCmd = sandbox.settings(".gemini/config/hooks.json").mcpmessage.SessionStart[0].command;
    assert.match(forCmd, /^powershell [\w +/=-]+$/);
    const commands = {
      "claude-code": buildPowerShellCommand(claude.command),
      codex: buildPowerShellCommand(sandbox.settings(".codex/hooks.json").hooks.SessionStart[0].hooks[0].command),
      copilot: buildPowerShellCommand(sandbox.settings(".copilot/hooks/mcpmessage.json").hooks.SessionStart[0].command),
      cursor: buildPowerShellCommand(sandbox.settings(".cursor/hooks.json").hooks.sessionStart[0].command),
      antigravity: [findProgramPath("pwsh"), ...forCmd.split(" ").slice(1)],
    };
    sandbox.env.COPILOT_CLI = "1";
    const chat = await connectStdioChat(sandbox, {
      clientName: "copilot-cli",
      name: "api",
      args: ["--db", db],
      env: { COPILOT_AGENT_SESSION_ID: "S" },
    });
    for (const [client, command] of Object.entries(commands)) {
      const hook_event_name = client === "cursor" ? "sessionStart" : "SessionStart";
      const input = { hook_event_name, session_id: "S", conversation_id: "S", conversationId: "S" };
      assert.match(
        await captureStdout(sandbox, command, JSON.stringify(input)),
        /already registered for mail as \\"api/,
        client,
      );
    }
    await chat.close();

    await setUpOn(sandbox, "windows", [...clients, "--remove"]);
    const isSettingsFile = (name) => /\.(json|toml)$/.test(name) && !name.startsWith(".mcpmessage/transcripts/");
    assert.deepEqual(Object.keys(sandbox.snapshot()).filter(isSettingsFile), []);
  },
);

createConditionalTest("pwsh")("Gemini's hooks find their server although PowerShell is their parent", async () => {
  await using sandbox = createSandboxWithFiles();
  await setUpOn(sandbox, "windows", ["gemini"]);
  const { command } = sandbox.settings(".gemini/settings.json").hooks.SessionStart[0].hooks[0];
  const line = buildPowerShellCommand(`${command}; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }`);
  const start = () =>
    captureStdout(sandbox, line, JSON.stringify({ hook_event_name: "SessionStart", session_id: "S" }));
  await start();
  await connectStdioChat(sandbox, { clientName: "gemini-cli-mcp-client", name: "api" });
  assert.match(await start(), /already registered for mail as \\"api/);
});

createConditionalTest("POSIX", "pwsh")(
  "on Windows doctor runs hooks in PowerShell, and finds one quoted for sh",
  async () => {
    await using sandbox = createSandboxWithFiles({ ".gemini/projects.json": "{}" });
    sandbox.write("../bin/pwsh.exe", `#!/bin/sh\nexec '${findProgramPath("pwsh")}' "$@"\n`, { mode: 0o755 });
    const options = createFakeOsOptions(sandbox, "windows");
    await setUpOn(sandbox, "windows", ["gemini", "--approve-all", "--db", sandbox.path(`${ODD_NAME}/mail.kv`)]);
    const result = await runDoctor(sandbox, options);
    assert.match(result.passed, /Gemini CLI: Connected.*its hook tells of mail/, JSON.stringify(result));
    await setUpOn(sandbox, "linux", ["gemini"]);
    const { failures, warnings } = await runDoctor(sandbox, options);
    assert.match(failures, /Gemini CLI: Its SessionStart hook/);
    assert.match(warnings, /An older setup wrote/);
  },
);

Deno.test("on Windows a hook that needs no quotes is one line for Git Bash, PowerShell and cmd.exe", () => {
  const words = ["C:/Users/Zoë/AppData/Roaming/npm/node_modules/@deno/win32-x64/deno.exe", "run", "--wake-budget=3"];
  for (const shell of ["powershell", "cmd"]) assert.equal(formatHookCommand(words, shell), words.join(" "));
});

Deno.test("on Windows the home directory is USERPROFILE, regardless of HOME", async () => {
  await using sandbox = createSandboxWithFiles();
  const env = { USERPROFILE: sandbox.home, HOME: join(sandbox.root, "share") };
  await setUpOn(sandbox, "windows", ["claude-code"], env);
  const { args } = sandbox.settings(".claude.json").mcpServers.mcpmessage;
  const scriptIndex = args.indexOf("--db") - 1;
  assert.deepEqual(
    args.slice(scriptIndex, scriptIndex + 3),
    [PRODUCT_SCRIPT_PATH, "--db", sandbox.db].map((word) => word.replaceAll("\\", "/")),
  );
  assert.equal(existsSync(env.HOME), false);
});

Deno.test("Claude Desktop's settings go where each system's app reads them", async () => {
  const msix = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";
  const cases = [
    ["darwin", "Library/Application Support/Claude"],
    ["windows", "AppData/Roaming/Claude"],
    ["windows", msix],
    ["windows", msix, "AppData/Roaming/Claude"],
  ];
  await Promise.all(cases.map(async ([os, ...directories]) => {
    await using sandbox = createSandboxWithFiles(
      Object.fromEntries(directories.map((directory) => [`${directory}/Preferences`, ""])),
    );
    await setUpOn(sandbox, os, []);
    assert.ok(sandbox.settings(`${directories[0]}/claude_desktop_config.json`).mcpServers.mcpmessage);
  }));
});

Deno.test("a printed command is quoted for the user's shell", async () => {
  await using sandbox = createSandboxWithFiles();
  const modules = `${sandbox.home}\\Documents\\PowerShell\\Modules;C:\\Windows\\Modules`;
  const cases = [
    ["darwin", { SHELL: "/bin/zsh" }, "export MCPMESSAGE_URL=http://127.0.0.1:1"],
    ["windows", { SHELL: "/usr/bin/bash" }, "export MCPMESSAGE_URL=http://127.0.0.1:1"],
    ["windows", { PROMPT: "$P$G", PSModulePath: "C:\\Windows\\Modules" }, 'set "MCPMESSAGE_URL=http://127.0.0.1:1"'],
    ["windows", { PROMPT: "$P$G", PSModulePath: modules }, "$env:MCPMESSAGE_URL = 'http://127.0.0.1:1'"],
  ];
  await Promise.all(cases.map(async ([os, env, command]) => {
    const args = ["codex", "--dry-run", "--remote", "http://127.0.0.1:1", "--allow-insecure"];
    assert.ok((await setUpOn(sandbox, os, args, env)).includes(`run: ${command}\n`), command);
  }));
});

for (const [shell, program, show] of [["sh", "sh", "printenv A"], ["powershell", "pwsh", "$env:A"]]) {
  createConditionalTest(program)(`the commands that are printed for ${program} set their variable there`, async () => {
    await using sandbox = createSandboxWithFiles({ [ODD_NAME]: "secret\n" });
    const run = async (line) => (await captureStdout(sandbox, [findProgramPath(program), "-c", line])).trim();
    assert.equal(await run(`${formatVariableAssignment("A", ODD_NAME, shell)}; ${show}`), ODD_NAME);
    assert.equal(await run(formatCommandWithFileVariable("A", sandbox.path(ODD_NAME), show, shell)), "secret");
  });
}
