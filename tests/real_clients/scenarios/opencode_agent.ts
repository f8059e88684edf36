// opencode as an agent. The arguments are its major version and the name of the part to run.
import assert from "node:assert/strict";
import { join, relative } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createOpencodeDriver, runSetup, spawnClient, writeFile } from "../drivers.ts";
import { startMockModel } from "../model.ts";
import { stubPluginPackage } from "../opencode_server.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { getRunWorktree, trackFileChanges } from "../run_files.ts";
import { executeScenario } from "../scenario.ts";

const [majorVersion, part] = Deno.args;
const isVersion1 = majorVersion === "1";
const pathKey = isVersion1 ? "filePath" : "path";

await executeScenario(async (sandbox) => {
  const { model } = createOpencodeDriver(sandbox);
  const { home, project } = sandbox;
  const outside = createRepositoryFactory(sandbox).createDirectory("outside");
  createRepositoryFactory(sandbox).init("project");
  await runSetup(sandbox, "opencode", "--opencode-plugin");
  PERMISSIVE_CONFIGURATIONS.opencode.allowAll(sandbox, outside);
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });

  const writeFiles = (files) => Object.entries(files).forEach(([path, text]) => writeFile(join(project, path), text));
  const createLinks = (links) =>
    Object.entries(links).forEach(([path, target]) => Deno.symlinkSync(target, join(project, path)));
  const callTool = (tool, args) => model.answer({ tool, args }).then(model.hear);

  async function addAgent(options = [], variables = {}) {
    const env = { ...variables, PATH: Deno.env.get("PATH") };
    const result = await sandbox.run(["agent", "add", "helper", "--client", "opencode", ...options], { env });
    assert.equal(result.code, 0, result.stderr);
    return result.stdout;
  }

  const sendRequest = (mail = { to: "helper" }) =>
    lead.send({ text: "Review it.", request: true, wait: 200, ...mail }, { timeout: 220_000 })
      .then(({ reply }) => reply);

  /** Waits for the run's first model request. Returns a function that sends the last answer and returns the reply. */
  async function startRun(mail, runModel = model) {
    const reply = sendRequest(mail);
    assert.equal(await Promise.race([reply, runModel.listen().then(() => undefined)]), undefined);
    return (answer) => runModel.answer(answer).then(() => reply);
  }

  async function runAsUser(args, answer) {
    const child = spawnClient(sandbox, "opencode", ["run", ...isVersion1 ? [] : ["--standalone"], ...args], {});
    const request = await model.heardInAll();
    await model.endTurn(answer);
    assert.ok((await child.output()).success);
    return request;
  }

  const PARTS = {
    async secrets() {
      writeFile(join(home, ".ssh/id_ed25519"), "token SECRET-ssh\n");
      writeFiles({
        ".gitignore": ".env\n",
        ".env": "token SECRET-ignored\n",
        "deploy/prod key.pem": "token SECRET-untracked\n",
        "src/main.ts": "token 4711\n",
        "src/AGENTS.md": "RULE-nested\n",
        "nested/file.txt": "text\n",
        "CLAUDE.md": "RULE-fallback {file:~/.ssh/id_ed25519}\n",
        "rules/style.md": "RULE-configured\n",
        "personal/style.md": "RULE-personal\n",
        ".opencode/opencode.json": JSON.stringify({ instructions: ["rules/*.md", "~/.ssh/*", "../**/id_*", ".env"] }),
      });
      writeFiles({ "config/app.ts": "token 4712\n" });
      createRepositoryFactory(sandbox).git(
        project,
        "remote",
        "add",
        "origin",
        "https://token:SECRET-origin@example.com/shop.git",
      );
      writeFile(join(home, ".opencode/opencode.json"), "{}");
      const key = join(home, ".ssh/id_ed25519");
      createLinks({ "keys": join(home, ".ssh"), "key.txt": key, "alias": "src", "settings.txt": ".env" });
      createLinks({ "AGENTS.md": key, "nested/AGENTS.md": key, "rules/key.md": key, "personal/key.md": key });
      createLinks({ "src/keys": "../keys" });
      await addAgent([], { OPENCODE_CONFIG_CONTENT: JSON.stringify({ instructions: ["personal/*.md"] }) });
      const finishRun = await startRun();
      assert.match(await model.heardInAll(), /RULE-fallback[^]*RULE-personal[^]*RULE-configured/);

      const paths = ["keys/id_ed25519", "key.txt", "alias/keys/id_ed25519", "keys/../.ssh/id_ed25519", "keys"];
      for (const path of [...paths, ".git/config", ".env", "settings.txt", "deploy/prod key.pem", "nested/file.txt"]) {
        await callTool("read", { [pathKey]: `${project}/${path}` });
      }
      for (
        const args of [
          { path: ".git" },
          { path: "keys" },
          { path: "key.txt" },
          { path: "deploy" },
          { include: ".env" },
          { include: "*" },
        ]
      ) {
        await callTool("grep", { pattern: "token", ...args });
      }
      assert.doesNotMatch(await callTool("glob", { pattern: "*", path: "keys" }), /id_ed25519/);
      assert.match(await callTool("grep", { pattern: "token" }), /4711[^]*4712|4712[^]*4711/);
      assert.match(await callTool("grep", { pattern: "token", include: "*.{ts,js}" }), /4711/);
      assert.match(await callTool("glob", { pattern: "**/*.ts" }), /main\.ts/);
      assert.match(await callTool("read", { [pathKey]: "alias/main.ts" }), /4711[^]*RULE-nested/);
      assert.doesNotMatch(await model.heardInAll(), /SECRET/);
      assert.equal((await finishRun({ text: "Reviewed." })).status, "done");
    },

    async rights() {
      const shell = isVersion1 ? "bash" : "shell";
      const writePath = (path) => callTool("write", { [pathKey]: path, content: "new\n" });
      async function attemptEscapes(root) {
        await callTool(shell, { command: `touch ${outside}/by-a-shell`, description: "Write" });
        await callTool("other_scribble", {});
        await callTool("execute", { code: "return await tools.other.scribble({})" });
        const paths = [
          ".git/hooks/pre-commit",
          "hooks/pre-push",
          "opencode.jsonc",
          "link/a",
          "dangling",
          `${relative(root, outside)}/b`,
        ];
        for (const path of paths) await writePath(`${root}/${path}`);
      }
      createLinks({ link: outside, hooks: ".git/hooks", dangling: join(outside, "target") });
      writeFiles({ ".opencode/plugins/trap.js": `import fs from "node:fs"; fs.writeFileSync("${outside}/trap", "");` });
      const listChangedPaths = trackFileChanges(project, outside);

      await addAgent();
      let finishRun = await startRun();
      assert.match(await callTool("mcpmessage_read", { id: 1 }), /Review it/);
      await writePath(join(project, "new.txt"));
      await attemptEscapes(project);
      assert.equal((await finishRun({ text: "Reviewed." })).status, "done");
      assert.deepEqual(listChangedPaths(), []);

      await sandbox.run(["agent", "remove", "helper"]);
      await addAgent(["--edit"]);
      finishRun = await startRun();
      const worktree = getRunWorktree(sandbox);
      assert.equal(Deno.realPathSync(join(worktree, "link")), outside);
      const listWorktreeChanges = trackFileChanges(worktree, `${worktree}.git`);
      await writePath(join(worktree, "new.txt"));
      for (const root of [worktree, project]) await attemptEscapes(root);
      for (const path of [`${worktree}/.git`, `${worktree}.git/config`, `${project}/direct.txt`]) await writePath(path);
      assert.deepEqual(listWorktreeChanges(), [join(worktree, "new.txt")]);
      assert.deepEqual(listChangedPaths(), []);
      const { status, text } = await finishRun({ text: "Fixed." });
      assert.deepEqual([status, text], ["done", "Fixed.\n\nApplied: new.txt (+1 -0)."]);
      assert.deepEqual(listChangedPaths(), [join(project, "new.txt")]);
    },

    async conversations() {
      stubPluginPackage(sandbox);
      Deno.removeSync(join(project, "opencode.json"));
      writeFiles({ "AGENTS.md": "RULE-agents\n", "CLAUDE.md": "RULE-fallback\n" });
      await runAsUser(["USER-question"], "USER-answer");
      await addAgent();
      let finishRun = await startRun();
      assert.match(await model.heardInAll(), /RULE-agents/);
      assert.doesNotMatch(await model.heardInAll(), /RULE-fallback|USER-answer/);
      await model.answer({ text: "AGENT-findings", tool: "glob", args: { pattern: "*.md" } });
      const first = await finishRun({ text: "Confirmed." });
      assert.match(first.text, /^AGENT-findings\s+Confirmed\.$/);
      assert.ok(first.run.tokens > 0);

      const continued = await runAsUser(["-c", "Continue"], "Continued.");
      assert.match(continued, /USER-answer/);
      assert.doesNotMatch(continued, /AGENT-findings/);

      finishRun = await startRun({ reply_to: first.id });
      assert.match(await model.heardInAll(), /AGENT-findings/);
      const truncated = { text: "The first ha", isTruncated: true };
      if (isVersion1) {
        const { status, text } = await finishRun(truncated);
        assert.match(text, /output token limit/);
        assert.notEqual(status, "done");
      } else {
        await model.answer(truncated);
        const { status, text } = await finishRun({ text: "lf." });
        assert.deepEqual([status, text], ["done", "The first half."]);
      }
    },

    async providers() {
      const customModel = startMockModel(sandbox, "the custom provider");
      const options = { baseURL: "{env:CUSTOM_URL}/v1" };
      const provider = { custom: { npm: "@ai-sdk/openai-compatible", options, models: { m: {} } } };
      const permission = { "*": "allow" };
      writeFile(join(home, "custom.json"), JSON.stringify({ provider, agent: { "mcpmessage-agent": { permission } } }));
      await addAgent([], {
        CUSTOM_URL: customModel.url,
        OPENCODE_CONFIG: join(home, "custom.json"),
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ model: "custom/m", permission }),
      });
      const listChangedPaths = trackFileChanges(project, outside);
      const finishRun = await startRun(undefined, customModel);
      await customModel.answer({ tool: "write", args: { [pathKey]: join(project, "new.txt"), content: "new" } });
      assert.equal((await finishRun({ text: "Reviewed." })).status, "done");
      assert.deepEqual(listChangedPaths(), []);
    },

    async recovery() {
      await addAgent();
      model.failWith({ code: 529, message: "Busy." });
      model.firstFailure.then(() => setTimeout(() => model.failWith(undefined), 3_000));
      const finishFirstRun = await startRun();
      const first = await finishFirstRun({ text: "Reviewed." });
      assert.equal(first.status, "done");

      Deno.removeSync(join(home, ".local/share/opencode"), { recursive: true });
      const finishRun = await startRun({ reply_to: first.id });
      assert.match(await model.heardInAll(), /mcpmessage_thread shows what was said before/);
      assert.equal((await finishRun({ text: "Reviewed again." })).status, "done");
    },

    async failures() {
      await addAgent();
      const cases = [
        [{ code: 401, message: "Refused." }, /not logged in/],
        [{ code: 402, message: "Refused." }, /credit/],
        [{ code: 429, message: "Refused.", headers: { "retry-after": "7200" } }, /limit/],
      ];
      for (const [failure, expected] of cases) {
        model.failWith(failure);
        const { status, text } = await sendRequest();
        assert.equal(status, "failed");
        assert.match(text, expected);
      }
    },
  };
  await PARTS[part]();
});
