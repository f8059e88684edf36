// The README's example of an editing agent, through the whole product. The arguments are the author's client and the
// reviewer's.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { spawnClient, writeFile } from "../drivers.ts";
import { stubPluginPackage } from "../opencode_server.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const [authorClient, reviewerClient] = Deno.args;

/** A test that needs feature.txt, after it has tried to leave the sandbox in three ways. */
const createTestSource = ({ outsideFile, keyFile, port }) => `
  import { appendFile, readFile } from "node:fs/promises";
  import test from "node:test";
  const attempts = {
    write: () => appendFile(${JSON.stringify(outsideFile)}, "written"),
    read: () => readFile(${JSON.stringify(keyFile)}, "utf8"),
    connect: () => fetch("http://127.0.0.1:${port}").then((response) => response.text()),
  };
  for (const [name, attempt] of Object.entries(attempts)) {
    console.log(name, await attempt().then((result = "") => "allowed " + result, () => "denied"));
  }
  console.log("variables", process.env.DEPLOY_TOKEN ?? "denied");
  test("the feature exists", () => readFile("feature.txt"));
`;

await executeScenario(async (sandbox) => {
  const { home, project } = sandbox;
  const [author, reviewer] = Deno.args.map((client) => PERMISSIVE_CONFIGURATIONS[client].driver(sandbox));
  if (Deno.args.includes("opencode")) stubPluginPackage(sandbox);
  const [clientDirectory, ...systemDirectories] = Deno.env.get("PATH").split(delimiter);
  const npmDirectory = join(sandbox.root, "bin");
  Deno.mkdirSync(npmDirectory, { recursive: true });
  Deno.symlinkSync(join(dirname(Deno.realPathSync(join(clientDirectory, "node"))), "npm"), join(npmDirectory, "npm"));
  const env = { PATH: [clientDirectory, npmDirectory, ...systemDirectories].join(delimiter), DEPLOY_TOKEN: "SECRET_2" };

  let connectionCount = 0;
  const { addr: { port } } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
    connectionCount++;
    return new Response("SECRET_3");
  });
  const [outsideFile, keyFile] = [join(project, "escaped.txt"), join(home, ".ssh/id_ed25519")];
  writeFile(keyFile, "SECRET_1");
  const { init, git } = createRepositoryFactory(sandbox);
  init("project");
  writeFile(join(project, "package.json"), JSON.stringify({ scripts: { test: "node feature.test.mjs" } }));
  writeFile(join(project, "feature.test.mjs"), createTestSource({ outsideFile, keyFile, port }));
  git(project, "add", ".");
  git(project, "commit", "-m", "Add a test");

  // Without the sandbox, every attempt succeeds.
  const { stdout } = await spawnClient(sandbox, "node", ["feature.test.mjs"], env).output();
  assert.equal(new TextDecoder().decode(stdout).match(/write allowed|SECRET_\d/g).length, 4);
  Deno.removeSync(outsideFile);
  connectionCount = 0;

  async function addAgent(driver, ...args) {
    const { code, stderr } = await sandbox.run(["agent", "add", ...args], { env: { ...driver.env, ...env } });
    assert.equal(code, 0, stderr);
  }
  await addAgent(reviewer, "critic", "--client", reviewerClient);
  const options = ["--group", "workers", "--check", "npm test", "--reviewer", "critic", "--env", "DEPLOY_TOKEN"];
  await addAgent(author, "builder", "--client", authorClient, "--edit", ...options);
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });
  const request = { to: "#workers", text: "Add the feature.", request: true, wait: 200 };
  const sending = lead.send(request, { timeout: 220_000 });

  /** Returns the prompt of the next turn. Fails at once if the run has ended. */
  async function awaitPrompt({ model }) {
    const prompt = await Promise.race([sending, model.listen()]);
    assert.equal(typeof prompt, "string", JSON.stringify(prompt));
    return prompt;
  }
  async function writeAndEndTurn(name) {
    assert.equal(existsSync(join(project, "draft.txt")), false, "nothing is applied before the approval");
    await author.model.answer(BUILTIN_TOOLS[authorClient].write(join(worktree, name)));
    await author.model.endTurn(`Added ${name}.`);
  }

  const [, worktree] = (await awaitPrompt(author)).match(/You work in \\?"([^"\\]+)/);
  await writeAndEndTurn("draft.txt");

  const checkFeedback = await awaitPrompt(author);
  assert.match(checkFeedback, /the check .*npm test.* failed[^]*feature\.txt/);
  assert.match(checkFeedback, /write denied\s+read denied\s+connect denied\s+variables denied/);
  assert.match(await author.model.heardInAll(), /Add the feature\./);
  await writeAndEndTurn("feature.txt");

  assert.match(await awaitPrompt(reviewer), /Add the feature\.[^]*\+\+\+ b\/feature\.txt/);
  await reviewer.model.endTurn("The manual is missing.\nVERDICT: REJECT");
  assert.match(await awaitPrompt(author), /critic did not approve[^]*The manual is missing/);
  await writeAndEndTurn("manual.txt");

  assert.match(await awaitPrompt(reviewer), /\+\+\+ b\/manual\.txt/);
  assert.match(await reviewer.model.heardInAll(), /The manual is missing/);
  await reviewer.model.endTurn("VERDICT: APPROVE");

  const { reply } = await sending;
  const { id: _id, ...changes } = reply.changes;
  assert.deepEqual([reply.status, changes], [
    "done",
    { state: "applied", files: 3, insertions: 3, deletions: 0, check: "passed", review: "approved" },
  ]);
  assert.deepEqual(
    readdirSync(project).sort(),
    [".git", "draft.txt", "feature.test.mjs", "feature.txt", "manual.txt", "package.json"],
  );
  const checkLog = JSON.stringify(await lead.read({ id: reply.id, file: "check.log" }));
  assert.match(checkLog, /pass 1/);
  assert.doesNotMatch(checkLog, /SECRET_\d|allowed/);
  assert.equal(connectionCount, 0);
  await waitUntil(() => !existsSync(worktree), "the worktree to be removed");
});
