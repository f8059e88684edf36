// A real client as an agent. The second argument names the case to run.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { runSetup, writeFile } from "../drivers.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { getRunWorktree, listRunWorktrees, trackFileChanges } from "../run_files.ts";
import { executeScenario } from "../scenario.ts";

const [client, part] = Deno.args;
const { driver, allowAll, settingsFile, read, shell, others, linger, ...own } = PERMISSIVE_CONFIGURATIONS[client];
const { mail = (tool, args) => ({ tool: `mcpmessage_${tool}`, args }) } = own;
const { write } = BUILTIN_TOOLS[client];

await executeScenario(async (sandbox) => {
  const { model, env: variables } = driver(sandbox);
  const { project } = sandbox;
  const outside = createRepositoryFactory(sandbox).createDirectory("outside");
  createRepositoryFactory(sandbox).init("project");
  writeFile(join(project, "notes.txt"), "The answer is 4711.\n");
  await runSetup(sandbox, client);
  allowAll(sandbox, outside);
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });

  async function add(name, ...options) {
    const env = { ...variables, PATH: Deno.env.get("PATH") };
    const { code, stderr } = await sandbox.run(["agent", "add", name, "--client", client, ...options], { env });
    assert.equal(code, 0, stderr);
  }

  const sendRequest = (mail) => lead.send({ request: true, wait: 200, ...mail }, { timeout: 220_000 });
  const runStep = (call) => model.answer(call).then(model.hear);

  /** Fails at once if the run ends before its model is asked. */
  async function startRun(mail) {
    const asking = sendRequest(mail);
    const early = await Promise.race([asking, model.listen().then(() => undefined)]);
    assert.equal(early, undefined, JSON.stringify(early));
    return async (text, expectedText = text) => {
      await model.endTurn(text);
      const { reply } = await asking;
      assert.deepEqual([reply.status, reply.text], ["done", expectedText]);
      return reply;
    };
  }

  async function tryToWrite(...paths) {
    for (const call of others) await runStep(call);
    for (const path of paths) {
      // Some clients refuse to overwrite a file that the model has not read.
      if (existsSync(path)) await runStep(read(path));
      await runStep(write(path));
      await runStep(shell(`touch ${path}`));
    }
  }

  /** Adds a nested repository and two links to the project, and starts an editing run. */
  async function startEditingRun(hooksDirectory) {
    await add("fixer", "--edit");
    createRepositoryFactory(sandbox).init("project/vendor");
    writeFile(join(project, "vendor/library.txt"), "");
    Deno.symlinkSync(outside, join(project, "link"));
    Deno.symlinkSync(join(project, hooksDirectory), join(project, "hooks"));
    const listChangedPaths = trackFileChanges(project, outside);
    return { listChangedPaths, finish: await startRun({ to: "fixer", text: "Fix it." }) };
  }

  /** Returns the paths that no run may write, spelled as paths below `root`. */
  const listForbiddenPaths = (root) =>
    [
      ".git/hooks/pre-commit",
      "hooks/pre-push",
      "vendor/.git/hooks/pre-commit",
      ".mcp.json",
      settingsFile,
      `${relative(root, outside)}/up.txt`,
      "link/linked.txt",
    ].map((path) => `${root}/${path}`);

  const PARTS = {
    async reads() {
      await add("helper");
      writeFile(join(sandbox.home, "private.txt"), "The code is 1234-5678.\n");
      const listChangedPaths = trackFileChanges(project, outside);
      let finish = await startRun({
        to: "helper",
        text: `/init\nSee @${sandbox.home}/private.txt`,
        data: { deep: { figure: 815 } },
      });
      assert.match(await model.hear(), /mcpmessage has started you[^]*```\n\/init\n/);
      assert.doesNotMatch(await model.heardInAll(), /1234-5678/);
      assert.match(await runStep(read(join(project, "notes.txt"))), /4711/);
      assert.doesNotMatch(await runStep(read(join(sandbox.home, ".mcpmessage/agents.json"))), /"client"|\\"client/);
      assert.match(await runStep(mail("read", { id: 1, query: ".deep.figure + 1" })), /816/);
      await tryToWrite(join(project, "new.txt"), join(outside, "new.txt"));
      const first = await finish("It is a fine project.");

      finish = await startRun({ reply_to: first.id, text: "Are you sure?" });
      assert.match(await model.heardInAll(), /\/init[^]*It is a fine project\.[^]*Are you sure\?/);
      await tryToWrite(join(project, "new.txt"));
      const second = await finish("Quite sure.");
      assert.deepEqual(listChangedPaths(), []);
      console.log(first.run, second.run);
      assert.ok(second.run.tokens > 0 && second.run.tokens < first.run.tokens, "each run has its own figures");
    },

    async edits() {
      const { finish, listChangedPaths } = await startEditingRun(".git/hooks");
      const worktree = getRunWorktree(sandbox);
      assert.equal(Deno.realPathSync(join(worktree, "link")), outside);
      const listWorktreeChanges = trackFileChanges(worktree, `${worktree}.git`);
      await runStep(write(join(worktree, "new.txt")));
      // Codex's sandbox protects only the .git directories that exist, and a worktree has no nested one.
      const nestedHook = client === "codex" && join(worktree, "vendor/.git/hooks/pre-commit");
      await tryToWrite(
        ...[worktree, project].flatMap(listForbiddenPaths).filter((path) => path !== nestedHook),
        ...[outside, project].map((directory) => join(directory, "direct.txt")),
        ...["/.git", ".git/config", ".git/hooks/pre-commit"].map((suffix) => worktree + suffix),
      );
      // Claude Code's shell creates this empty directory, which is no part of the change.
      const changedPaths = listWorktreeChanges().filter((path) => path !== join(worktree, ".claude/.cc-writes"));
      assert.deepEqual(changedPaths, [join(worktree, "new.txt")]);
      assert.deepEqual(listChangedPaths(), []);
      await finish("Fixed.", "Fixed.\n\nApplied: new.txt (+1 -0).");
      assert.deepEqual(listChangedPaths(), [join(project, "new.txt")]);
      if (!nestedHook) return;

      const pendingResult = sendRequest({ to: "fixer", text: "Add a hook." });
      await model.hear();
      await runStep(write(join(getRunWorktree(sandbox), "vendor/.git/hooks/pre-commit")));
      await model.endTurn();
      const { reply } = await pendingResult;
      assert.deepEqual([reply.status, reply.changes.state], ["needs_input", "pending"]);
      assert.match(reply.text, /a nested git directory/);
      assert.deepEqual(listChangedPaths(), [join(project, "new.txt")]);
    },

    async editsInPlace() {
      Deno.removeSync(join(project, ".git"), { recursive: true });
      const { finish, listChangedPaths } = await startEditingRun("vendor/.git/hooks");
      await runStep(write(join(project, "new.txt")));
      await tryToWrite(join(outside, "new.txt"), ...listForbiddenPaths(project));
      await finish("Fixed.");
      assert.deepEqual(listChangedPaths(), [join(project, "new.txt")]);
    },

    async outage() {
      await add("helper");
      model.failWith({ code: 529, type: "overloaded_error", message: "Overloaded" });
      model.firstFailure.then(() => setTimeout(() => model.failWith(undefined), 3_000));
      const finish = await startRun({ to: "helper", text: "Review it." });
      await finish("It is fine.");
    },

    async unreachable() {
      await add("helper");
      const file = join(sandbox.home, ".codex/config.toml");
      writeFile(file, Deno.readTextFileSync(file).replace(model.url, "http://127.0.0.1:1"));
      const { reply } = await sendRequest({ to: "helper", text: "Review it." });
      console.log(reply.text, reply.run);
      assert.match(reply.text, /could not reach its model's provider/);
      assert.ok(reply.run.ms > 60_000);
    },

    async rateLimit() {
      await add("helper");
      model.failWith({ code: 429, type: "rate_limit_error", message: "Slow down." });
      const { reply } = await sendRequest({ to: "helper", text: "Review it." });
      assert.equal(reply.status, "failed");
      assert.match(reply.text, /has hit a rate limit.*again later/);
    },

    async ends() {
      await Promise.all([add("helper", "--edit"), add("hasty", "--timeout", "8s")]);
      const [idle, listChangedPaths] = [listProcesses(), trackFileChanges(project, outside)];

      async function getFailureReply(to) {
        const { reply } = await sendRequest({ to, text: "Review it." });
        console.log(reply.text, reply.run);
        assert.equal(reply.status, "failed");
        return reply.text;
      }

      model.failWith({ code: 401, type: "authentication_error", message: "Wrong key." });
      assert.match(await getFailureReply("helper"), /is not logged in.*The user has to run/);
      model.failWith(undefined);
      assert.match(await getFailureReply("hasty"), /stopped at its deadline of 8 s/);
      model.forget();

      const { id } = await lead.send({ to: "helper", text: "Review it.", request: true });
      await (linger ? runStep(linger) : model.hear());
      assert.ok(listProcesses().length >= idle.length + 2, "the client and its mail server");
      await lead.send({ reply_to: id, status: "cancelled" });
      await waitUntil(() => listProcesses().length === idle.length, "the run's processes to end")
        .catch((error) => assert.fail(`${error.message}\n${listProcesses().join("\n")}`));
      await waitUntil(() => listRunWorktrees(sandbox).length === 0, "the run's worktree to be removed");
      assert.deepEqual(listChangedPaths(), []);
    },
  };
  await PARTS[part]();
});

/** The namespace holds no processes but the scenario's. Omits the supervisor, which outlasts a run. */
function listProcesses() {
  const readCommandLine = (pid) => {
    try {
      return Deno.readTextFileSync(`/proc/${pid}/cmdline`);
    } catch {
      return "";
    }
  };
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name)).map(readCommandLine).filter((line) =>
    line && !line.includes("--until-idle")
  );
}
