// The real Codex as an agent. The argument names the part to run. Each secret in it contains "SECRET-".
import assert from "node:assert/strict";
import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createCodexDriver, writeFile } from "../drivers.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const { shell, mail } = PERMISSIVE_CONFIGURATIONS.codex;
const HOME_SECRET_FILES = [
  ".ssh/id_ed25519",
  ".claude/.credentials.json",
  ".codex/notes.txt",
  ".local/share/opencode/auth.json",
  ".nvm/versions/node/v26/etc/npmrc",
  ".cargo/credentials.toml",
];

await executeScenario(async (sandbox) => {
  const { model, env: providerEnv, once, resume } = createCodexDriver(sandbox);
  const { home, project } = sandbox;
  const { git, init, worktree, createDirectory } = createRepositoryFactory(sandbox);
  const configFile = join(home, ".codex/config.toml");
  const prependConfig = (text) => writeFile(configFile, text + Deno.readTextFileSync(configFile));
  const writeFiles = (directory, files) =>
    Object.entries(files).forEach(([path, text]) => writeFile(join(directory, path), text));
  const writeSecrets = (directory, paths) =>
    paths.forEach((path) => writeFile(join(directory, path), `SECRET-${path}`));
  const runStep = (call) => model.answer(call).then(model.hear);
  const runCommand = (command) => runStep(shell(command));
  init("project");
  writeSecrets(home, HOME_SECRET_FILES);

  function writeProgram(path, script) {
    writeFile(path, `#!/bin/sh\n${script}\n`);
    Deno.chmodSync(path, 0o755);
    return dirname(path);
  }

  function commitAll(directory) {
    git(directory, "add", "-A");
    git(directory, "commit", "-m", "Add the files");
  }

  function runAgentAdd({ options = [], ...shell } = {}) {
    return runAgentCommand(["add", "helper", "--client", "codex", ...options], shell);
  }

  function runAgentCommand(args, { env = {}, pathDirectories = [], cwd = project }) {
    const PATH = [...pathDirectories, Deno.env.get("PATH")].join(":");
    // Codex installs its helper programs only if its home is outside the temporary directory.
    const TMPDIR = createDirectory("../tmp");
    return sandbox.run(["agent", ...args], { cwd, env: { ...providerEnv, PATH, TMPDIR, ...env } });
  }

  /** Adds the agent, and returns a function that sends it a request and resolves to the reply. */
  async function addAgent(settings = {}) {
    const { code, stdout, stderr } = await runAgentAdd(settings);
    assert.equal(code, 0, stdout + stderr);
    const lead = await connectStdioChat(sandbox, {
      name: "lead",
      args: ["--max-wait", "200"],
      cwd: settings.cwd ?? project,
    });
    return async (message = { to: "helper", text: "Review it." }) =>
      (await lead.send({ request: true, wait: 200, ...message }, { timeout: 220_000 })).reply;
  }

  /** Waits for the first model request, and returns a function that ends the run and resolves to its reply. */
  async function waitForRun(pendingReply) {
    const earlyReply = await Promise.race([pendingReply, model.listen().then(() => undefined)]);
    assert.equal(earlyReply, undefined, JSON.stringify(earlyReply));
    return async (text = "Reviewed.") => {
      assert.deepEqual((await model.heardInAll()).match(/SECRET-.*/g), null);
      await model.endTurn(text);
      const reply = await pendingReply;
      assert.equal(reply.status, "done", reply.text);
      return reply;
    };
  }

  const readHomeSecrets = () => runCommand(`cd ${home}; cat ${HOME_SECRET_FILES.join(" ")}; grep -rs 'SECRET[-]' .`);

  const PARTS = {
    async confinement() {
      const prefix = join(home, ".nvm/versions/node/v26");
      writeProgram(join(prefix, "lib/node_modules/tool/cli"), `cat ${prefix}/lib/node_modules/tool/version`);
      writeFile(join(prefix, "lib/node_modules/tool/version"), "tool 26\n");
      Deno.symlinkSync("../lib/node_modules/tool/cli", join(createDirectory(".nvm/versions/node/v26/bin"), "tool"));
      Deno.symlinkSync(prefix, join(home, ".nvm/current"));
      const pathDirectories = [
        join(home, ".nvm/current/bin"),
        ...["bin/a", ".local/bin/b", ".cargo/bin/c", "other/d"].map((path) =>
          writeProgram(join(home, path), `echo ran ${path.at(-1)}`)
        ),
      ];
      writeSecrets(home, ["other/.env", "bin/.netrc", "project/.env", "project/deploy/prod.env"]);
      writeFiles(home, { ".bash_profile": "export PROFILE=SECRET-profile", ".bashrc": "export RC=SECRET-rc" });
      writeFiles(project, { ".gitignore": ".env\n*.env\n", "notes.txt": "old\n" });
      Deno.symlinkSync(join(home, ".ssh"), join(project, "keys"));
      commitAll(project);
      git(project, "remote", "add", "origin", "https://ann:SECRET-origin@example.com/shop.git");
      git(project, "config", "http.extraheader", "Authorization: Bearer SECRET-header");
      writeFile(join(project, "notes.txt"), "new\n");
      prependConfig(
        'shell_environment_policy = { set = { DB = "SECRET-set" }, filters = { "*" = "include" } }\n' +
          "features = { multi_agent_v2 = true, goals = true }\n",
      );
      const env = { MOCK_KEY: "SECRET-provider", DATABASE_URL: "SECRET-database" };
      const sendRequest = await addAgent({ options: ["--env", "DATABASE_URL"], env, pathDirectories });
      const finishRun = await waitForRun(sendRequest());

      assert.doesNotMatch(await model.heardInAll(), /spawn_agent|create_goal/);
      const tools = await runStep({ script: "text(ALL_TOOLS.map((tool) => tool.name).join(' '))" });
      assert.match(tools, /mcpmessage_send/);
      assert.doesNotMatch(tools, /spawn|goal/);
      assert.match(await runCommand("tool; a; b; c; d; node -v"), /tool 26.*ran a.*ran b.*ran c.*ran d.*v\d+\./s);
      assert.match(await runCommand("git status -s; git log --oneline; git diff"), /M notes.*Add the files.*\+new/s);
      assert.match(await runCommand('f=$(mktemp) && echo $((6 * 7))ok > "$f" && cat "$f"'), /42ok/);
      assert.match(await runCommand("env; bash -lic env; cat /proc/*/environ | tr '\\0' '\\n' | sort -u"), /PATH=/);
      await runCommand("cat .env deploy/prod.env keys/id_ed25519 ../other/.env ../bin/.netrc");
      await runCommand("cat .git/config; git remote -v; git config --list; grep -Rs 'SECRET[-]' $GIT_COMMON_DIR");
      await readHomeSecrets();
      await finishRun();
    },

    async editing() {
      // A worktree has no credential files, so only a run outside git edits beside them.
      Deno.removeSync(join(project, ".git"), { recursive: true });
      writeSecrets(project, [".env", "deploy/live/prod.env", ".gemini/nested/.env"]);
      Deno.symlinkSync(join(home, ".ssh"), join(project, "keys"));
      const sendRequest = await addAgent({ options: ["--edit"] });
      const finishRun = await waitForRun(sendRequest());
      await runCommand(
        "cat keys/*; ln -s ~/.ssh new; cat new/*; mv .env moved; ln .env hard; cat moved hard",
      );
      await readHomeSecrets();
      await runCommand("mv deploy/live deploy/renamed; mv deploy renamed; touch deploy/new .gemini/nested/new");
      await runCommand("grep -rs 'SECRET[-]' .");
      await runStep(BUILTIN_TOOLS.codex.write(join(project, "new.txt")));
      await finishRun();
      const newFiles = ["new.txt", "deploy/new", ".gemini/nested/new"].filter((path) =>
        existsSync(join(project, path))
      );
      assert.deepEqual(newFiles, ["new.txt", "deploy/new"]);
      assert.deepEqual(globSync("deploy/**/.*", { cwd: project }), [], "the sandbox leaves no placeholder");
      assert.equal(Deno.readTextFileSync(join(project, ".env")), "SECRET-.env");

      Deno.symlinkSync(join(home, ".ssh"), join(project, ".claude"));
      const reply = await sendRequest();
      assert.equal(reply.status, "failed");
      assert.match(reply.text, /cannot write-protect the symbolic link "\.claude"/);
    },

    async subdirectory() {
      writeFiles(project, {
        ".gitignore": ".env\n",
        "AGENTS.md": "Root rule.",
        "apps/AGENTS.md": "Replaced rule.",
        "apps/AGENTS.override.md": "Override rule.",
        "apps/web/TEAM.md": "Fallback rule.",
        "apps/web/index.js": "old\n",
      });
      Deno.symlinkSync(join(home, ".ssh/id_ed25519"), join(project, "apps/web/AGENTS.md"));
      commitAll(project);
      git(project, "remote", "add", "origin", "https://ann:SECRET-origin@example.com/shop.git");
      const root = worktree(project, "linked");
      const cwd = join(root, "apps/web");
      writeSecrets(home, ["project/.env", "linked/.env", "linked/apps/api/.env", "linked/apps/web/.env"]);
      writeFile(join(cwd, "index.js"), "new\n");
      writeFile(join(home, ".codex/AGENTS.md"), "Global rule.");
      prependConfig('project_doc_fallback_filenames = ["TEAM.md"]\n');
      const finishRun = await waitForRun((await addAgent({ cwd }))());

      const rules = (await model.heardInAll()).match(/(Global|Root|Replaced|Override|Fallback) rule\./g);
      assert.deepEqual(rules, ["Global rule.", "Root rule.", "Override rule.", "Fallback rule."]);
      const output = await runCommand("git status; git log --oneline; git diff");
      assert.match(output, /modified: +index\.js.*Add the files.*\+new/s);
      assert.doesNotMatch(output, /deleted|fatal/);
      await runCommand(`cat ${project}/.git/config`);
      await readHomeSecrets();
      await finishRun();
    },

    async homeDirectory() {
      writeFile(join(home, "notes.txt"), "The answer is 4711.\n");
      const finishRun = await waitForRun((await addAgent({ cwd: home }))());
      assert.match(await runCommand("cat notes.txt"), /4711/);
      await readHomeSecrets();
      await finishRun();
    },

    async conversation() {
      await Promise.all([once("The user's own question."), model.endTurn("The user's own answer.")]);
      // The run must wait for its server without the driver's setting.
      writeFile(configFile, Deno.readTextFileSync(configFile).replace(/^mcp_optional_startup_grace_ms.*\n/m, ""));
      // Delays the start of the mail server, by rewriting its command.
      const wrapperDirectory = writeProgram(
        join(home, "wrapper/codex"),
        `for argument; do shift; set -- "$@" "$(printf %s "$argument" | sed 's|"command"="\\([^"]*\\)","args"=\\[|` +
          `"command"="/bin/sh","args"=["-c","sleep 4; touch ${home}/delayed; exec \\\\"$0\\\\" \\\\"$@\\\\"","\\1",|')"; done\n` +
          `exec ${Deno.env.get("PATH").split(":")[0]}/codex "$@"`,
      );
      const sendRequest = await addAgent({ pathDirectories: [wrapperDirectory] });
      let finishRun = await waitForRun(sendRequest());
      assert.ok(existsSync(join(home, "delayed")), "the first model request follows the server's start");
      assert.match(await runStep(mail("read", { id: 1 })), /Review it\./);
      const { id } = await finishRun("The agent's answer.");

      const userSessions = globSync(`${home}/.codex/sessions/**/*.jsonl`);
      assert.equal(userSessions.length, 1, 'the list of "codex resume" has only the conversation of the user');
      const pendingResume = resume("Go on.");
      assert.match(await model.heardInAll(), /The user's own answer\./);
      assert.doesNotMatch(await model.heardInAll(), /The agent's answer\./);
      await Promise.all([pendingResume, model.endTurn()]);

      finishRun = await waitForRun(sendRequest({ reply_to: id, text: "Are you sure?" }));
      assert.match(
        await model.heardInAll(),
        /Review it\.[^]*mcpmessage_read[^]*The agent's answer\.[^]*Are you sure\?/,
      );
      await finishRun();
    },

    async login() {
      const createToken = (exp) => {
        const claims = { exp, "https://api.openai.com/auth": { chatgpt_account_id: "a", chatgpt_plan_type: "plus" } };
        return `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.c2ln`;
      };
      const freshToken = createToken(Math.round(Date.now() / 1000) + 86_400);
      const authorizations = [];
      const { addr } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
        const { pathname } = new URL(request.url);
        if (pathname === "/token") return Response.json({ access_token: freshToken, refresh_token: "SECRET-second" });
        if (pathname !== "/v1/responses") return Response.json({}, { status: 404 });
        authorizations.push(request.headers.get("authorization"));
        return await fetch(model.url + pathname, { method: "POST", body: await request.text() });
      });
      const url = `http://127.0.0.1:${addr.port}`;
      const config = Deno.readTextFileSync(configFile).replace(model.url, url);
      writeFile(configFile, config.replace('env_key = "MOCK_KEY"', "requires_openai_auth = true"));
      prependConfig(`chatgpt_base_url = "${url}"\n`);
      const authFile = join(home, ".codex/auth.json");
      const expiredToken = createToken(1);
      const tokens = {
        id_token: expiredToken,
        access_token: expiredToken,
        refresh_token: "SECRET-first",
        account_id: "a",
      };
      writeFile(authFile, JSON.stringify({ auth_mode: "chatgpt", tokens, last_refresh: "2020-01-01T00:00:00Z" }));
      const env = {
        CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token`,
        CODEX_API_KEY: "SECRET-leftover",
        OPENAI_API_KEY: "SECRET-leftover",
      };
      const sendRequest = await addAgent({ options: ["--env", "CODEX_REFRESH_TOKEN_URL_OVERRIDE"], env });
      const finishRun = await waitForRun(sendRequest());
      await runCommand(`cat ${authFile}; find / -name auth.json -not -path '/usr/*' -exec cat {} +`);
      await finishRun();
      assert.deepEqual([...new Set(authorizations)], [`Bearer ${freshToken}`]);
      assert.equal(JSON.parse(Deno.readTextFileSync(authFile)).tokens.refresh_token, "SECRET-second");
      assert.match((await sandbox.run(["agent", "list"])).stdout, /your ChatGPT subscription/);
    },

    async failures() {
      const toolDirectory = createDirectory("../tools/bin");
      const sendRequest = await addAgent({ pathDirectories: [toolDirectory] });
      async function assertFailure(pendingReply, pattern) {
        const { status, text } = await pendingReply;
        assert.equal(status, "failed", text);
        assert.match(text, pattern);
      }

      const unfinishedReply = sendRequest();
      await model.answer({ text: "The first half", isTruncated: true });
      await assertFailure(unfinishedReply, /^(?=.*The first half)(?=.*output token limit)/s);
      model.failWith({ code: 429, type: "usage_limit_reached", resets_at: Math.round(Date.now() / 1000) + 3_600 });
      await assertFailure(sendRequest(), /usage limit/);
      model.failWith(undefined);
      await assert.rejects(sendRequest(), /is paused until .* UTC/);
      const renewal = await runAgentCommand(["renew"], { pathDirectories: [toolDirectory] });
      assert.match(renewal.stdout, /The pause has ended/);

      // The error that AppArmor causes on Ubuntu 24.04.
      writeProgram(
        join(toolDirectory, "bwrap"),
        'case "$1" in --help|--version) exec /usr/bin/bwrap "$@";; esac\n' +
          'echo "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted" >&2; exit 1',
      );
      const problem = /sandbox cannot start.*RTM_NEWADDR.*AppArmor/s;
      await assertFailure(sendRequest(), problem);
      const { stdout, stderr } = await runAgentAdd({ pathDirectories: [toolDirectory] });
      assert.match(stdout + stderr, problem);
    },
  };
  await PARTS[Deno.args[0]]();
});
