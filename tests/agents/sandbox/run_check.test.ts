import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { findSandboxProblem, MAX_CHECK_OUTPUT_CHARS, runCheck } from "../../../lib/agents/sandbox/run_check.ts";
import { createWorktree } from "../../../lib/agents/worktree/worktree.ts";
import { findProgramPath } from "../../support/platform.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox, DENO_DIR, PROJECT_ROOT } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/timeouts.ts";

const NODE_PATH = findProgramPath("node");

/** Registers a test whose fixture has a checkout, and a linked worktree of it in which `check` runs a command. */
function defineCheckTest(name, runTest, { ignore = false } = {}) {
  Deno.test({ name, ignore: ignore || Deno.build.os === "windows" }, async () => {
    await using sandbox = createSandbox();
    const { home } = sandbox;
    const { init, git } = createRepositoryFactory(sandbox);
    const checkout = init("project");
    writeFiles(checkout, { "code.txt": "committed\n" });
    git(checkout, "add", ".");
    git(checkout, "commit", "-m", "Add code");
    const [path, stateDirectory] = [".cache/mcpmessage/worktrees/key", ".mcpmessage"].map((name) => join(home, name));
    await using copy = await createWorktree({ senderDirectory: checkout, path, env: sandbox.env, stateDirectory });
    const worktree = copy.root;
    if (NODE_PATH) Deno.symlinkSync(NODE_PATH, join(sandbox.root, "tools/node"));
    const paths = { directory: worktree, writableRoot: worktree, checkoutRoot: checkout, home };
    const options = { ...paths, hiddenPaths: [stateDirectory], env: sandbox.env, timeoutMs: 60_000 };
    const check = (command, overrides) => runCheck({ ...options, command, ...overrides });
    async function assertPasses(command, overrides) {
      const { outcome, output } = await check(command, overrides);
      assert.equal(outcome, "passed", output);
      return output;
    }
    await runTest({ sandbox, home, checkout, worktree, git, options, check, assertPasses });
  });
}

function writeFiles(directory, files) {
  for (const [name, text] of Object.entries(files)) {
    Deno.mkdirSync(dirname(join(directory, name)), { recursive: true });
    Deno.writeTextFileSync(join(directory, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
}

/** Linux only. */
function hasProcess(argument) {
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name)).some((pid) => {
    try {
      return Deno.readTextFileSync(`/proc/${pid}/cmdline`).split("\0").includes(argument);
    } catch {
      return false;
    }
  });
}

defineCheckTest("a check reports its exit code and both streams in order", async ({ check, worktree }) => {
  const { durationMs, ...result } = await check("echo out; echo error >&2; echo out; exit 3");
  assert.deepEqual(result, { outcome: "failed", exitCode: 3, output: "out\nerror\nout\n" });
  assert.ok(durationMs >= 0);
  Deno.mkdirSync(join(worktree, "web"));
  const { outcome, output } = await check("pwd", { directory: join(worktree, "web") });
  assert.deepEqual([outcome, output], ["passed", `${worktree}/web\n`]);
});

defineCheckTest("a check's output is bounded and keeps its end", async ({ assertPasses }) => {
  const output = await assertPasses("head -c 3000000 /dev/zero; echo end");
  assert.match(output, /^\[\d+ earlier characters omitted\]\n\0+end\n$/);
  assert.ok(output.length < MAX_CHECK_OUTPUT_CHARS + 100);
});

defineCheckTest("a check writes only in its worktree and its private directories", async (fixture) => {
  const { home, checkout, worktree, check, assertPasses } = fixture;
  const privateDirectory = await assertPasses('touch new.txt "$TMPDIR/new" "$HOME/new" && printf %s "$TMPDIR"');
  assert.deepEqual([join(worktree, "new.txt"), privateDirectory].map(existsSync), [true, false]);
  Deno.symlinkSync(home, join(worktree, "link"));
  const pointer = Deno.readTextFileSync(join(worktree, ".git"));
  const paths = [
    ...["../new", "../key.git/new", "link/new"].map((path) => `${worktree}/${path}`),
    ...["new", ".git/hooks/pre-commit"].map((path) => join(checkout, path)),
  ];
  const attempts = [
    ...paths.map((path) => `touch ${path}`),
    "echo >.git",
    "rm .git",
    "mv .git moved",
    "git branch new",
  ];
  const { output } = await check(attempts.map((command) => `(${command}) && echo SUCCEEDED`).join("\n"));
  assert.doesNotMatch(output, /SUCCEEDED/);
  assert.deepEqual(paths.filter(existsSync), []);
  assert.equal(Deno.readTextFileSync(join(worktree, ".git")), pointer);
});

defineCheckTest("a check reads no credential and none of the checkout's files, while git works", async (fixture) => {
  const { sandbox, home, checkout, worktree, git, check, assertPasses } = fixture;
  git(checkout, "remote", "add", "origin", "https://ann:SECRET@example.com/shop.git");
  const homeFiles = [".ssh/id_rsa", ".npmrc", ".mcpmessage/agents.json", ".cargo/credentials.toml", "scripts/notes"];
  writeFiles(home, Object.fromEntries(homeFiles.map((name) => [name, "SECRET"])));
  writeFiles(checkout, { "code.txt": "SECRET", "config/prod.env": "SECRET" });
  writeFiles(worktree, { "code.txt": "changed\n", "config/prod.env": "SECRET", "fixture.key": "own fixture" });
  Deno.symlinkSync(checkout, join(worktree, "link"));
  const paths = [
    ...homeFiles.flatMap((name) => [join(home, name), `$HOME/${name}`]),
    ...[`${checkout}/code.txt`, `${checkout}/.git/config`, "link/code.txt", "config/prod.env", "moved/prod.env"],
  ];
  const env = { ...sandbox.env, PATH: `${sandbox.env.PATH}:${home}/scripts`, OPENAI_API_KEY: "SECRET", URL: "SECRET" };
  const { output } = await check(`mv config moved; cat ${paths.join(" ")} /proc/*/environ; env`, { env });
  assert.match(output, /TMPDIR=/);
  assert.doesNotMatch(output, /SECRET/);
  assert.match(
    await assertPasses("git status --short && git diff code.txt && cat fixture.key"),
    / M code\.txt[^]*\+changed\nown fixture/,
  );
});

defineCheckTest("a check connects to no loopback server and no Unix socket of the host", async (fixture) => {
  const { sandbox, home, worktree, assertPasses } = fixture;
  writeFiles(home, { "tool/bin/tool": "#!/bin/sh\n" });
  const socketPaths = [join(sandbox.root, "socket"), join(home, "tool/bin/socket")];
  using listeners = new DisposableStack();
  const { port } = listeners.use(Deno.listen({ hostname: "127.0.0.1", port: 0 })).addr;
  for (const path of socketPaths) listeners.use(Deno.listen({ transport: "unix", path }));
  const addresses = [{ hostname: "127.0.0.1", port }, ...socketPaths.map((path) => ({ transport: "unix", path }))];
  writeFiles(worktree, {
    "connect.js": `for (const address of ${JSON.stringify(addresses)}) {
      console.log(await Deno.connect(address).then(() => "connected", () => "refused"));
    }`,
  });
  const env = { ...sandbox.env, PATH: `${sandbox.env.PATH}:${home}/tool/bin` };
  assert.equal(await assertPasses("tool && deno run -A connect.js", { env }), "refused\n".repeat(3));
});

defineCheckTest("npm test runs node --test with a subprocess and a loopback server", async (fixture) => {
  const { sandbox, worktree, assertPasses } = fixture;
  Deno.symlinkSync(findProgramPath("npm"), join(sandbox.root, "tools/npm"));
  writeFiles(worktree, {
    "package.json": JSON.stringify({ type: "module", scripts: { test: "node --test" } }),
    "server.test.js": `import assert from "node:assert"; import { execSync } from "node:child_process";
      import { once } from "node:events"; import { createServer } from "node:http"; import test from "node:test";
      test("serves", async () => {
        await using server = createServer((_, response) => response.end(execSync("echo served"))).listen(0);
        await once(server, "listening");
        assert.equal(await (await fetch("http://localhost:" + server.address().port)).text(), "served\\n");
      });`,
  });
  assert.match(await assertPasses("npm test"), /pass 1/);
}, { ignore: !NODE_PATH || !findProgramPath("npm") });

defineCheckTest("deno test imports an npm package from the user's cache", async ({ worktree, assertPasses }) => {
  const specifier = JSON.parse(Deno.readTextFileSync(join(PROJECT_ROOT, "deno.json"))).imports.shlex;
  assert.ok(existsSync(join(DENO_DIR, "npm")));
  writeFiles(worktree, {
    "split.test.ts": `import { split } from "${specifier}"; Deno.test("splits", () => void split("a b"));`,
  });
  assert.match(await assertPasses("deno test --no-check"), /1 passed/);
});

defineCheckTest("a version manager in the home directory and a PATH entry in the checkout work", async (fixture) => {
  const { sandbox, home, checkout, worktree, assertPasses } = fixture;
  writeFiles(home, {
    ".manager/shims/tool": '#!/bin/sh\nexec "$HOME/.manager/versions/$(cat "$HOME/.tool-versions")/tool"',
    ".manager/versions/3/tool": "#!/bin/sh\necho version 3",
    ".tool-versions": "3",
  });
  writeFiles(checkout, { ".venv/bin/runner": "#!/bin/sh\necho checkout", ".venv/bin/bwrap": "#!/bin/sh\nexit 9" });
  writeFiles(worktree, { ".venv/bin/runner": "#!/bin/sh\necho worktree" });
  const env = { ...sandbox.env, PATH: `${checkout}/.venv/bin:${home}/.manager/shims:${sandbox.env.PATH}` };
  assert.equal(await assertPasses("tool && runner", { env }), "version 3\nworktree\n");
});

defineCheckTest("a timeout, a cancellation and the death of the caller each end a check's daemons", async (fixture) => {
  const { sandbox, worktree, options, check } = fixture;
  const seconds = String(600 + Math.random());
  const command = `/usr/bin/setsid sh -c 'trap "" TERM; touch started; sleep ${seconds}' & echo waiting; wait`;
  const startedPath = join(worktree, "started");
  const waitForStart = () =>
    waitUntil(() => existsSync(startedPath) && hasProcess(seconds), "the daemon to start")
      .then(() => Deno.removeSync(startedPath));
  const waitForExit = () => waitUntil(() => !hasProcess(seconds), "the daemon to exit");

  const [result] = await Promise.all([check(command, { timeoutMs: 3_000 }), waitForStart()]);
  assert.deepEqual([result.outcome, result.exitCode, result.output], ["timed_out", undefined, "waiting\n"]);
  await waitForExit();

  const cancellation = new AbortController();
  const rejection = assert.rejects(check(command, { signal: cancellation.signal }), { code: "cancelled" });
  await waitForStart().then(() => cancellation.abort());
  await rejection.then(waitForExit);

  const moduleUrl = import.meta.resolve("../../../lib/agents/sandbox/run_check.ts");
  const checkOptions = JSON.stringify({ ...options, command: `printf %s "$TMPDIR" >private; ${command}` });
  writeFiles(sandbox.root, { "caller.js": `await (await import("${moduleUrl}")).runCheck(${checkOptions});` });
  const denoArgs = ["--config", join(PROJECT_ROOT, "deno.json")];
  const caller = sandbox.spawn([], { main: join(sandbox.root, "caller.js"), denoArgs, stdin: "null" });
  await waitForStart().then(() => caller.kill("SIGKILL"));
  await caller.output().then(waitForExit);
  Deno.removeSync(Deno.readTextFileSync(join(worktree, "private")), { recursive: true });
}, { ignore: Deno.build.os !== "linux" });

defineCheckTest("a sandbox that is missing, fails or confines nothing is an error with its remedy", async (fixture) => {
  const { sandbox, check } = fixture;
  assert.equal(await findSandboxProblem(sandbox.env), undefined);
  const bin = join(sandbox.root, "bin");
  assert.match(await findSandboxProblem({ PATH: bin }), /"bwrap" is not on the PATH.*apt install bubblewrap/);

  writeFiles(bin, { bwrap: "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1" });
  await assert.rejects(check("true"), { code: "bad_settings", message: /uid map.*AppArmor/ });
  writeFiles(bin, { bwrap: "#!/bin/sh\nexit 0" });
  await assert.rejects(check("true"), { code: "bad_settings", message: /exited with code 0/ });
  writeFiles(bin, { bwrap: '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"' });
  assert.match(await findSandboxProblem(sandbox.env), /self-test failed/);
}, { ignore: Deno.build.os !== "linux" });
