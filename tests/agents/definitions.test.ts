import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { runInTerminal } from "../support/terminal.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient } from "./agents.ts";

const listAgentNames = async (agents) => (await agents.json("list")).agents.map(({ name }) => name);

agentTest("setup adds no agent without a terminal, and with --agents a read-only one for every project", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const runSetupCommand = async (...args) =>
    (await sandbox.run(["setup", "claude-code", "codex", ...args], { env: agents.env })).stdout;
  await runSetupCommand();
  assert.match(await runSetupCommand("--agents", "--dry-run"), /Would add the agents claude:/);
  assert.deepEqual(await listAgentNames(agents), []);
  assert.match(await runSetupCommand("--agents"), /spends your quota and sends code[^]*Added the agents claude\./);
  assert.match(
    await agents.command(["list"]),
    /^claude: Claude Code, read-only, every project, 2 at once, deadline 30m, paid by .+\n$/,
  );
  assert.match((await sandbox.run(["chats"])).stdout, /claude: starts on demand, read-only/);
});

for (const [answer, added] of [["y", ["claude"]], ["", []]]) {
  agentTest(`setup prompts for agents once, and interprets "${answer}" as ${answer ? "yes" : "no"}`, async () => {
    await using sandbox = createSandbox();
    const agents = installStubClient(sandbox);
    const runSetupCommand = () =>
      runInTerminal(sandbox, ["setup", "claude-code", "--approve-all"], { env: agents.env, input: `${answer}\r` });
    assert.match(await runSetupCommand(), /spends your quota and sends code[^]*Add the agents claude/);
    assert.doesNotMatch(await runSetupCommand(), /Add the agents/);
    assert.deepEqual(await listAgentNames(agents), added);
  });
}

agentTest("agents of the same name are replaced and removed per project", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const [shop, blog] = ["shop", "blog"].map((name) => ({ cwd: createRepositoryFactory(sandbox).init(name) }));
  await agents.add("helper", [], shop);
  await agents.add("helper", [], blog);
  assert.match(
    await agents.add("helper", ["--edit", "--timeout", "90s", "--group", "fixers"], shop),
    /^Replaced the agent helper for shop/,
  );
  assert.match((await sandbox.run(["agent", "remove", "helper"])).stderr, /Run this in the agent's project directory/);
  assert.match((await sandbox.run(["forget", "helper"], blog)).stderr, /is an agent/);
  await agents.command(["remove", "helper"], blog);
  assert.match(
    await agents.command(["list"]),
    /^helper: Claude Code, may edit, shop \(.*\), #fixers, 2 at once, deadline 90s, paid by .+\n$/,
  );
  assert.equal((await sandbox.run(["chats"])).stdout.match(/starts on demand/g).length, 1);
});

agentTest("an invalid definition is rejected with the reason, and nothing is stored", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await sandbox.run(["token", "create", "bob"]);
  const refused = [
    [["add", "helper"], 2, /--client .*claude-code, codex, gemini, opencode/],
    [["add", "cursor"], 2, /No other client can enforce an agent's permissions/],
    [["add", "codex"], 1, /"codex" is not on the PATH/],
    [["add", "codex", "--allow-token", "bob"], 2, /can read beyond its directory/],
    [["add", "claude", "--edit", "--check", "true", "--allow-token", "bob"], 2, /cannot be used with --check/],
    [["add", "human", "--client", "claude"], 1, /is reserved for the user/],
    [["add", "bob", "--client", "claude"], 1, /reserved for a chat token/],
    [["add", "claude", "--timeout", "soon"], 2, /--timeout takes minutes/],
    [["add", "claude", "--max-parallel", "0"], 2, /at least 1/],
    [["add", "claude", "--env", "UNSET"], 2, /UNSET is not/],
    [["add", "claude", "--check", "npm test"], 2, /--check has no effect without --edit/],
    [
      ["add", "claude", "--edit", "--everywhere", "--reviewer", "codex"],
      1,
      /"mcpmessage agent add codex --everywhere"/,
    ],
    [["add", "claude", "--effort", "huge"], 2, /--effort takes one of low, medium, high/],
    [["add", "gemini", "--effort", "low"], 2, /--effort cannot be used with Gemini CLI/],
    [["list", "--edit"], 2, /--edit has no effect on "agent list"/],
  ];
  await Promise.all(refused.map(async ([args, expected, reason]) => {
    const { code, stderr } = await sandbox.run(["agent", ...args], { env: agents.env });
    assert.equal(code, expected, stderr);
    assert.match(stderr, reason);
  }));
  assert.deepEqual(await listAgentNames(agents), []);
});

agentTest("renewing gives an agent the new key and the clients' new mailbox, and keeps its options", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const run = async (...args) => (await sandbox.run(args, { env: agents.env })).stdout;
  await run("setup", "cursor");
  await agents.add("helper", ["--everywhere", "--model", "small"], { env: { ANTHROPIC_API_KEY: "old" } });
  const db = join(sandbox.home, "other.kv");
  assert.match(await run("setup", "cursor", "--db", db), /MCPMESSAGE_DB=[^]*cannot reach helper.*agent renew/);
  assert.match(await run("doctor"), /warning Agents: .*cannot reach helper/);

  assert.match(await agents.command(["renew"], { env: { ANTHROPIC_API_KEY: "new" } }), /^Renewed helper, for .*other/);
  await agents.command(["renew", "helper"], { env: { STAND_IN_LOG: "" } });
  assert.match(await run("doctor"), /ok +Agents/);
  await (await connectStdioChat(sandbox, { name: "lead", args: ["--db", db] })).send({
    ...HELPER_REQUEST,
    text: encodeScript({}),
  });
  const { env, args } = await agents.started(1);
  assert.deepEqual([env.ANTHROPIC_API_KEY, args.some((word) => word.includes("small"))], ["new", true]);
  assert.equal((await sandbox.run(["agent", "renew", "nobody"])).code, 1);
});

agentTest(
  "setup with only notifications or only agents leaves all other settings unchanged",
  async () => {
    await using sandbox = createSandbox();
    const agents = installStubClient(sandbox);
    const runSetupCommand = (...args) => sandbox.run(["setup", ...args], { env: agents.env });
    Deno.mkdirSync(join(sandbox.home, ".cursor"));
    await runSetupCommand("claude-code", "--no-wake", "--no-edit-check");
    const files = [".claude.json", ".claude/settings.json", ".cursor/mcp.json", ".mcpmessage/notify.json"];
    const read = () =>
      files.map((file) => join(sandbox.home, file)).map((path) => existsSync(path) && Deno.readTextFileSync(path));
    const before = read();
    await runSetupCommand("--no-notify");
    await runSetupCommand("--agents");
    assert.deepEqual([read(), await listAgentNames(agents)], [before.with(3, false), ["claude"]]);
    await runSetupCommand();
    assert.ok(read().every((text, i) => text && (i === 3 || text !== before[i])));
  },
);

Deno.test("an invalid field of agents.json is reported under its name in the file", async () => {
  await using sandbox = createSandbox();
  const agent = { name: "helper", client: "codex", program: "/bin/codex", folder: 1 };
  Deno.mkdirSync(join(sandbox.home, ".mcpmessage"), { mode: 0o700, recursive: true });
  Deno.writeTextFileSync(join(sandbox.home, ".mcpmessage/agents.json"), JSON.stringify({ agents: [agent] }));
  assert.match((await sandbox.run(["agent", "list"])).stderr, /"agents\.0\.folder"/);
});
