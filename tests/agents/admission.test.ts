import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  assertErrorCode,
  connectHttpChat,
  connectRemoteChat,
  connectStdioChat,
  OWNER_TOKEN,
  startServer,
} from "../support/chat.ts";
import { callApi, createToken } from "../support/http.ts";
import { collectLines } from "../support/lines.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const createRequestScript = (to, text = "Do it.") =>
  encodeScript({ calls: [["send", { to, text, request: true, wait: 30 }]] });

agentTest("a run has the environment of agent add, and no variable of the requesting chat", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const shell = {
    ANTHROPIC_API_KEY: "key",
    CLAUDECODE: "1",
    CLAUDE_CODE_MESSAGING_SOCKET: join(sandbox.root, "none"),
    OTHER_SECRET: "x",
  };
  const said = await agents.add("helper", [], {
    env: { ...shell, PATH: `${sandbox.project}/node_modules/.bin:.:${agents.env.PATH}` },
  });
  assert.match(said, /spends your Claude Code quota and sends code to Anthropic[^]*private file.*ANTHROPIC_API_KEY/);
  assert.equal(Deno.statSync(join(sandbox.home, ".mcpmessage/agents.json")).mode & 0o777, 0o600);
  assert.doesNotMatch(await agents.command(["list", "--json"]), /"key"/);

  const chats = {
    CLAUDE_CODE_SESSION_ID: "the-chats",
    ANTHROPIC_BASE_URL: "from-a-repository",
    MCPMESSAGE_PROJECT: "other",
  };
  await (await connectStdioChat(sandbox, { name: "lead", env: chats })).send({ ...HELPER_REQUEST, text: "Hello." });
  const [{ env }] = agents.starts();
  assert.deepEqual(Object.keys({ ...shell, ...chats }).filter((name) => name in env), ["ANTHROPIC_API_KEY"]);
  assert.ok(env.PATH.endsWith(agents.env.PATH) && !/node_modules|(^|:)\.:/.test(env.PATH), env.PATH);
});

agentTest(
  "a run uses the sender's directory if it is in the agent's project, and otherwise that of agent add",
  async () => {
    await using sandbox = createSandbox();
    const git = createRepositoryFactory(sandbox);
    const [shop, blog] = [git.init("shop"), git.init("blog")];
    const [worktree, hooks] = [git.worktree(shop, "feature"), git.createDirectory("shop/.git/hooks")];
    const agents = installStubClient(sandbox);
    await agents.add("helper", ["--edit"], { cwd: shop });
    await agents.add("anyone", ["--everywhere"], { cwd: shop });
    const sendRequest = async (cwd, to, text) =>
      await (await connectStdioChat(sandbox, { name: `lead-${agents.starts().length}`, cwd }))
        .send({ ...HELPER_REQUEST, to, text });

    for (const cwd of [blog, "/"]) await sendRequest(cwd, "anyone", "Hello.");
    assert.deepEqual(agents.starts().map(({ cwd }) => cwd), [blog, shop]);
    // An editing run works in a worktree of its own, so its directory is the one that receives its changes.
    const cases = [[worktree, "helper", worktree], [blog, "shop/helper", shop], [hooks, "helper", shop]];
    for (const [index, [cwd, to, expectedDirectory]] of cases.entries()) {
      const name = `${index}.txt`;
      await sendRequest(cwd, to, encodeScript({ turns: [{ write: { [name]: "edited\n" } }] }));
      const editedDirectories = [shop, blog, worktree, hooks].filter((path) => existsSync(join(path, name)));
      assert.deepEqual(editedDirectories, [expectedDirectory]);
    }
  },
);

agentTest("no agent may edit a directory that contains the agent definitions", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const { code, stderr } = await sandbox.run(["agent", "add", "claude", "--edit"], {
    cwd: sandbox.home,
    env: agents.env,
  });
  assert.deepEqual([code, /no agent may edit in .* because that holds .*\.mcpmessage/.test(stderr)], [1, true]);
  await agents.add("helper", ["--edit", "--everywhere"]);
  const { reply } = await (await connectStdioChat(sandbox, { name: "lead", cwd: sandbox.home })).send({
    ...HELPER_REQUEST,
    text: "Hello.",
  });
  assert.deepEqual([reply.status, /no agent may edit in/.test(reply.text), agents.starts()], ["rejected", true, []]);
});

agentTest(
  "a read-only agent cannot start an editing agent, and no agent can start one in another directory",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    await agents.add("fixer", ["--edit", "--group", "fixers"]);
    await agents.add("far", [], { cwd: createRepositoryFactory(sandbox).createDirectory("elsewhere") });
    const calls = [
      ["send", { to: "fixer", text: "Write." }],
      ["send", { to: "#fixers", text: "Write.", request: true }],
      ["inbox", { claim: true }],
    ];
    const [byName, byJob, byClaim] = (await lead.send({ ...HELPER_REQUEST, text: encodeScript({ calls }) })).reply.text
      .split("\n");
    assert.match(byName, /Nothing was sent.*a read-only agent starts no editing agent/);
    assert.match(byJob, /Nothing was sent: an agent writes only to/);
    assert.match(byClaim, /no tool|unknown tool/i);
    assert.match(
      (await lead.send({ ...HELPER_REQUEST, to: "fixer", text: createRequestScript("far") })).reply.text,
      /it works in another directory/,
    );
    assert.match(
      (await lead.send({ ...HELPER_REQUEST, to: "fixer", text: createRequestScript("helper") })).reply.text,
      /re: Do it\./,
    );
    await agents.idle();
    assert.equal(agents.starts().length, 4);
  },
);

agentTest("mutual agent requests stop at the depth limit, which the user can configure", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("other");
  const text = createRequestScript("other", createRequestScript("helper", createRequestScript("other")));
  assert.match((await lead.send({ ...HELPER_REQUEST, text })).reply.text, /a chain of agents ends after 2/);
  assert.equal(agents.starts().length, 2);
  assert.match(
    await agents.command(["limits", "--max-depth", "3"]),
    /4 runs at once, 30 in an hour, and 3 agents in a chain/,
  );
  assert.match((await lead.send({ ...HELPER_REQUEST, text })).reply.text, /a chain of agents ends after 3/);
  assert.equal(agents.starts().length, 5);
});

agentTest("a request waits over the concurrency limit, and over the hourly limit until that is raised", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("other");
  await agents.command(["limits", "--max-runs", "1", "--max-per-hour", "2"]);
  const gate = agents.gate();
  const first = await lead.send({ to: "helper", request: true, text: encodeScript({ until: gate.path }) });
  const second = await lead.send({ to: "other", request: true, text: createRequestScript("helper") });
  assert.deepEqual(second.agents, [{ name: "other", fate: "waits", reason: "machine concurrency limit (1) reached" }]);
  gate.open();
  const { messages } = await lead.inbox({ for: [first.id, second.id], wait: 30 });
  assert.match(messages[1].text, /rejected[^]*all the runs that it may in an hour/);

  const third = await lead.send({ to: "helper", request: true, text: "third" });
  assert.match(
    third.agents[0].reason,
    /^it is paused until .* UTC \(in \d+[mh]\), because its machine has started all/,
  );
  assert.equal(agents.starts().length, 2);
  await agents.command(["limits", "--max-per-hour", "3"]);
  assert.equal((await lead.inbox({ for: [third.id], wait: 30 })).messages[0].text, "re: third");
});

agentTest("four runs that each wait for another agent all get their answer", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "4"]);
  await agents.add("other");
  const gate = agents.gate();
  const calls = [["send", {
    to: "other",
    text: encodeScript({ until: gate.path, say: "Approved." }),
    request: true,
    wait: 50,
  }]];
  for (let index = 0; index < 4; index++) {
    await lead.send({ to: "helper", request: true, text: encodeScript({ calls }) });
  }
  await agents.started(6);
  gate.open();
  const { messages } = await lead.inbox({ for: "all", wait: 50 });
  assert.deepEqual(messages.map(({ text }) => text.includes("Approved.")), Array(4).fill(true));
});

agentTest(
  "the definitions file overrides the mailbox, and no run starts if it is missing or accessible to others",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    const file = join(sandbox.home, ".mcpmessage/agents.json");
    const server = await startServer(sandbox);
    const terms = { edits: false, groups: [], tokens: ["bob"], maxParallel: 9, maxRuns: 9, maxDepth: 9 };
    const registerAgents = (token) =>
      callApi(server, token, "offer_agents", {
        source: file,
        agents: ["helper", "made-up"].map((name) => ({ name, ...terms })),
      });
    const token = await createToken(server, "bob");
    const bob = await connectHttpChat(sandbox, server, { name: "bob", token });
    assert.equal((await registerAgents(token)).error.code, "forbidden");
    const principal = { kind: "agent_run", agent: "helper", thread: 1, origin: { depth: 0 } };
    assert.equal(
      (await callApi(server, token, "send", { to: ["lead"], text: "Forged." }, { principal })).error.code,
      "forbidden",
    );
    await assertErrorCode(bob.send({ ...HELPER_REQUEST, text: "Hello." }), "agent_refused");

    await registerAgents(server.token);
    assert.match((await bob.send({ ...HELPER_REQUEST, text: "Hello." })).reply.text, /has not allowed the token "bob"/);
    await agents.idle();
    await registerAgents(server.token);
    assert.match(
      (await lead.send({ ...HELPER_REQUEST, to: "made-up", text: "Hello." })).reply.text,
      /removed this agent/,
    );
    await agents.idle();
    Deno.chmodSync(file, 0o666);
    assert.match((await lead.send({ ...HELPER_REQUEST, text: "Hello." })).reply.text, /others can change.*chmod go-w/);
    await agents.idle();
    Deno.removeSync(file);
    assert.equal((await lead.send({ ...HELPER_REQUEST, text: "Hello." })).reply.status, "failed");
    assert.deepEqual(agents.starts(), []);
  },
);

agentTest(
  "agent serve registers this machine's agents with a server, and a token's run sees only that token's mail",
  async () => {
    await using there = createSandbox();
    await using sandbox = createSandbox();
    const server = await startServer(there);
    const agents = installStubClient(sandbox);
    const [remote, env] = [["--remote", server.url], { MCPMESSAGE_TOKEN: OWNER_TOKEN }];
    assert.match(
      await agents.add("helper", [...remote, "--everywhere", "--allow-token", "bob"]),
      /Next: run "mcpmessage agent serve"/,
    );
    const [bobs, eves] = [await createToken(server, "bob"), await createToken(server, "eve")];
    assert.match(
      (await sandbox.run(["agent", "serve", ...remote], { env: { MCPMESSAGE_TOKEN: bobs } })).stderr,
      /Only the owner/,
    );
    const supervisor = sandbox.spawn(["agent", "serve", ...remote], { env });
    await withTimeout(collectLines(supervisor.stderr).find(/Offering helper/), "the offer");

    const lead = await connectRemoteChat(there, server, { name: "lead" });
    const bob = await connectRemoteChat(there, server, { name: "bob", token: bobs });
    const secret = await lead.send({ ...HELPER_REQUEST, text: "the owner's secret" });
    assert.equal(
      secret.reply.text,
      `re: the owner's secret\n\n[This agent worked in "${sandbox.project}", not in your directory.]`,
    );
    const calls = [["read", { id: secret.id }], ["read", { id: "asked" }]];
    assert.match(
      (await bob.send({ ...HELPER_REQUEST, text: encodeScript({ calls }) })).reply.text,
      /^There is no message #1[^]*"calls"/,
    );
    await assertErrorCode(
      (await connectHttpChat(there, server, { name: "eve", token: eves })).send({ ...HELPER_REQUEST, text: "Hello." }),
      "agent_refused",
    );
    assert.deepEqual(agents.starts().map(({ cwd }) => cwd), [sandbox.project, sandbox.project]);

    const waiting = lead.send({ ...HELPER_REQUEST, text: encodeScript({ until: "/never" }) });
    await agents.started(3);
    supervisor.kill("SIGKILL");
    assert.equal((await waiting).reply.status, "stalled");
    const later = await lead.send({ to: "helper", request: true, text: "later" });
    assert.match(later.agents[0].reason, /not running "mcpmessage agent serve"/);
    sandbox.spawn(["agent", "serve", ...remote], { env });
    assert.equal((await lead.inbox({ for: [later.id], wait: 30 })).requests[0].state, "done");
  },
);
