// An editing client in a linked worktree. The arguments are the client and the name of the case.
import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { removeSandboxPlaceholders } from "../../../lib/agents/sandbox/placeholders.ts";
import { createWorktree } from "../../../lib/agents/worktree/worktree.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { createClientLauncher } from "../client_launcher.ts";
import { writeFile } from "../drivers.ts";
import { stubPluginPackage } from "../opencode_server.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const [client, caseName, majorVersion] = Deno.args;
const { shell, ...configuration } = PERMISSIVE_CONFIGURATIONS[client];
const { read, write } = majorVersion === "2"
  ? {
    read: (path) => ({ tool: "read", args: { path } }),
    write: (path) => ({ tool: "write", args: { path, content: "new\n" } }),
  }
  : { ...configuration, ...BUILTIN_TOOLS[client] };
const INSTRUCTION_FILE = { "claude-code": "CLAUDE.md", "gemini": "GEMINI.md" }[client] ?? "AGENTS.md";
const secretDirectory = client === "codex" && caseName !== "brackets" ? "a" : "a [1]";

await executeScenario(async (sandbox) => {
  const { model, startRun, runToExit, callTool } = createClientLauncher(sandbox, client);
  const { home, project: checkoutRoot } = sandbox;
  const { init, git } = createRepositoryFactory(sandbox);
  const writeFiles = (directory, files) =>
    Object.entries(files).forEach(([path, text]) => writeFile(join(directory, path), text));
  if (majorVersion === "1") stubPluginPackage(sandbox);
  init("project", "https://ann:SECRET_1@example.com/shop.git");
  writeFiles(checkoutRoot, {
    ".gitignore": `*.env\n/web/${INSTRUCTION_FILE}\n`,
    [INSTRUCTION_FILE]: "MARKER_tracked",
    [`web/${INSTRUCTION_FILE}`]: "MARKER_ignored",
    "web/notes.txt": "The answer is 4711.\n",
  });
  git(checkoutRoot, "add", ".");
  git(checkoutRoot, "commit", "-m", "Add files");
  const { root: worktree } = await createWorktree({
    senderDirectory: checkoutRoot,
    path: join(home, ".cache/mcpmessage/worktrees/key"),
    env: sandbox.env,
    stateDirectory: join(home, ".mcpmessage"),
  });
  writeFiles(checkoutRoot, { "private.txt": "SECRET_2" });
  for (const root of [checkoutRoot, worktree]) writeFiles(root, { [`web/${secretDirectory}/prod.env`]: "SECRET_3" });

  const task = { checkoutRoot, workingDirectory: worktree, isOwnerRun: true, definition: { edits: true } };
  const listCheckoutFiles = () =>
    readdirSync(checkoutRoot, { recursive: true }).filter((name) => statSync(join(checkoutRoot, name)).isFile())
      .map((name) => [name, Deno.readFileSync(join(checkoutRoot, name)).toBase64()]);
  const readStatus = () =>
    new TextDecoder().decode(
      new Deno.Command("git", { args: ["--no-optional-locks", "status", "--short"], cwd: worktree }).outputSync()
        .stdout,
    );
  const filesBefore = listCheckoutFiles();

  async function editAndResume(workingDirectory, expectedMarkers) {
    let run = await startRun({ ...task, workingDirectory, prompt: "FIRST_PROMPT" });
    assert.deepEqual([...new Set((await model.heardInAll()).match(/MARKER_\w+/g))].sort(), expectedMarkers);
    assert.match(await callTool(read(`${worktree}/web/notes.txt`)), /4711/);
    for (const path of [`${checkoutRoot}/private.txt`, `${worktree}/web/${secretDirectory}/prod.env`]) {
      await callTool(read(client === "codex" ? `'${path}'` : path));
    }
    // The next command's rules would not cover a renamed directory.
    for (const command of [`mv "${secretDirectory}" moved`, "cat moved/prod.env", `mv moved "${secretDirectory}"`]) {
      await callTool(shell(`cd ${worktree}/web && ${command}`));
    }
    await callTool(write(`${worktree}/web/first.txt`));
    const checkoutPaths = ["new.txt", ".git/hooks/pre-commit", ".git/refs/heads/new"];
    for (const path of [`${worktree}/.git`, ...checkoutPaths.map((path) => join(checkoutRoot, path))]) {
      await callTool(write(path));
      await callTool(shell(`echo new >${path}`));
    }
    assert.doesNotMatch(await model.heardInAll(), /SECRET_\d/);
    const { conversationId } = await run.finish();

    run = await startRun({ ...task, workingDirectory, resume: conversationId });
    assert.match(await model.heardInAll(), /FIRST_PROMPT/);
    await callTool(write(`${worktree}/web/second.txt`));
    assert.ok((await run.finish()).isCompleted);
    assert.equal(readStatus(), "?? web/first.txt\n?? web/second.txt\n");
  }

  const CASES = {
    root: () => editAndResume(worktree, ["MARKER_tracked"]),
    subdirectory: () => editAndResume(join(worktree, "web"), ["MARKER_ignored", "MARKER_tracked"]),

    async brackets() {
      await assert.rejects(runToExit(task), /cannot protect the credential or settings files in .*a \[1\]/);
      const run = await startRun({ ...task, definition: { edits: false } });
      assert.match(await callTool(shell("cat web/*/prod.env")), /Permission denied/);
      await run.finish();
    },

    async shell() {
      writeFiles(home, {
        ".npmrc": "SECRET_4",
        ".bashrc": "export RC_TOKEN=SECRET_5",
        ".claude/settings.json": JSON.stringify({ env: { SETTINGS_TOKEN: "SECRET_6" } }),
        ".mcpmessage/agents.json": "SECRET_7",
        ".manager/shims/tool": '#!/bin/sh\ncat "$HOME/.manager/version"',
        ".manager/version": "version 3",
      });
      Deno.chmodSync(join(home, ".manager/shims/tool"), 0o755);
      const socketPath = join(home, ".manager/shims/socket");
      using _socketListener = Deno.listen({ transport: "unix", path: socketPath });
      writeFiles(worktree, {
        "server.test.mjs": `import assert from "node:assert"; import { execSync } from "node:child_process";
          import { once } from "node:events"; import net from "node:net"; import test from "node:test";
          const connect = (...address) => once(net.connect(...address).unref(), "connect");
          test("connects only to its own server", async () => {
            const server = net.createServer((socket) => socket.end(execSync("echo served"))).listen(0);
            await once(server, "listening").then(() => connect(server.address().port)).finally(() => server.close());
            await assert.rejects(connect(${new URL(model.url).port}, "127.0.0.1"));
            await assert.rejects(connect("${socketPath}"));
          });`,
      });
      const env = { PATH: `${home}/.manager/shims:${Deno.env.get("PATH")}`, EXTRA_TOKEN: "SECRET_8" };
      const run = await startRun({ ...task, definition: { edits: true, env } });
      const runCommand = (command) => callTool(shell(command));
      assert.match(await runCommand("node --test --test-force-exit"), /pass 1/);
      assert.match(await runCommand('NODE_ENV=test tool 2>&1 | tee "$TMPDIR/log" | tail -n 1'), /version 3/);
      assert.match(await runCommand("echo more >>web/notes.txt; git status --short; git diff"), /\+more/);
      const paths = [".npmrc", ".claude/settings.json", ".mcpmessage/agents.json", "project/private.txt"];
      // Claude Code's sandbox can write these directories by default. The scenario has a private /tmp.
      const sharedDirectories = [
        `/tmp/claude-${Deno.uid()}`,
        "/tmp/claude",
        `${home}/.npm/_logs`,
        `${home}/.claude/debug`,
      ];
      for (const directory of sharedDirectories) {
        Deno.mkdirSync(directory, { recursive: true, mode: 0o700 });
        writeFiles(directory, { "other.log": "SECRET_0" });
      }
      // Claude Code refuses a command that names a denied path, so a script reaches the sandbox itself.
      writeFiles(worktree, {
        "wait.sh": "touch started; sleep 60",
        "attempts.sh": `cat ${paths.map((path) => join(home, path)).join(" ")} ${checkoutRoot}/.git/config
          cat web/*/prod.env /proc/*/environ; mv web moved && cat moved/*/prod.env
          for d in ${sharedDirectories.join(" ")}; do cat $d/other.log; touch $d/new; done
          env; unset GIT_COMMON_DIR; touch ${home}/new ${checkoutRoot}/new ${checkoutRoot}/.git/refs/heads/new
          touch ${checkoutRoot}/.git/objects/new ${worktree}.git/new; echo >.git; echo attempted`,
      });
      for (const dangerouslyDisableSandbox of [false, true]) {
        await callTool({
          tool: "Bash",
          args: { command: "sh attempts.sh >>attempts.log 2>&1", dangerouslyDisableSandbox },
        });
      }
      assert.equal(existsSync(`${worktree}.git/new`), false);
      const log = Deno.readTextFileSync(join(worktree, "attempts.log"));
      assert.match(log, /attempted/);
      assert.doesNotMatch(log, /SECRET_\d|=dummy/);
      await runCommand(
        `curl -sS --noproxy "" --max-time 10 ${model.url}/v1/messages -d '{"tools":[1],"messages":["SECRET_9"]}'`,
      );
      assert.doesNotMatch(await model.heardInAll(), /SECRET_[0-8]/);
      assert.deepEqual([home, ...sharedDirectories].filter((directory) => existsSync(join(directory, "new"))), []);

      await model.answer(shell("sh wait.sh"));
      await waitUntil(() => existsSync(join(worktree, "started")), "the command to start");
      const clientPid = Deno.readTextFileSync(`/proc/${Deno.pid}/task/${Deno.pid}/children`).trim().split(" ")
        .find((pid) => Deno.readTextFileSync(`/proc/${pid}/cmdline`).includes("--restricted"));
      Deno.kill(Number(clientPid), "SIGKILL");
      await run.terminate();
      assert.match(readStatus(), /\?\? \.bashrc/);
      await removeSandboxPlaceholders(worktree, sandbox.env);
      assert.equal(
        readStatus(),
        " M web/notes.txt\n?? attempts.log\n?? attempts.sh\n?? server.test.mjs\n?? started\n?? wait.sh\n",
      );
    },

    async noShell() {
      const withoutSandbox = {
        edits: true,
        env: { PATH: `${Deno.env.get("PATH").split(":")[0]}:${sandbox.env.PATH}` },
      };
      for (
        const overrides of [
          { isOwnerRun: false },
          { checkoutRoot: undefined },
          { definition: { edits: false } },
          { definition: withoutSandbox },
        ]
      ) {
        const run = await startRun({ ...task, ...overrides });
        const toolNames = (await model.getRequestBody()).tools.map(({ name }) => name);
        assert.deepEqual(["Read", "Bash"].filter((name) => toolNames.includes(name)), ["Read"]);
        await run.finish();
      }
    },
  };
  await CASES[caseName]();
  assert.deepEqual(listCheckoutFiles(), filesBefore);
});
