import assert from "node:assert/strict";
import { join } from "node:path";
import { OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createToken } from "../support/http.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { agentTest, installStubClient } from "./agents.ts";

const readDefinitions = (sandbox) =>
  JSON.parse(Deno.readTextFileSync(join(sandbox.home, ".mcpmessage/agents.json"))).agents;

agentTest("agent set changes or removes the named options and keeps the others", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const shop = { cwd: createRepositoryFactory(sandbox).init("shop") };
  await agents.add("helper", ["--edit", "--group", "fixers", "--model", "small"], shop);
  await agents.add("critic", ["--everywhere"]);
  const [original] = readDefinitions(sandbox);
  assert.deepEqual(["maxRounds", "applies", "effort"].filter((field) => field in original), []);

  const options = ["--timeout", "2h", "--effort", "high", "--reviewer", "critic", "--max-rounds", "5", "--no-apply"];
  assert.match(
    await agents.command(["set", "helper", ...options], { ...shop, env: { PATH: "/another/shell" } }),
    /^Changed helper: Claude Code, small, effort high, may edit, reviewer critic, 5 rounds, .*#fixers/,
  );
  const changes = { timeoutSeconds: 7_200, effort: "high", reviewer: "critic", maxRounds: 5, applies: false };
  assert.deepEqual(readDefinitions(sandbox)[0], { ...original, ...changes });
  assert.match(await agents.command(["remove", "critic"]), /the changes of helper will wait for you.*agent add critic/);

  await agents.command(["set", "helper", "--unset", "timeout,effort,reviewer", "--unset", "max-rounds,no-apply"], shop);
  assert.deepEqual(readDefinitions(sandbox), [original]);
});

agentTest("agent set changes the scope, the client and the variables of an agent", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  Deno.symlinkSync(join(agents.bin, "claude"), join(agents.bin, "gemini"));
  const shop = { cwd: createRepositoryFactory(sandbox).init("shop") };
  await agents.add("helper", [], { ...shop, env: { ANTHROPIC_API_KEY: "dummy-key" } });
  assert.match(await agents.command(["set", "helper", "--everywhere"], shop), /every project/);
  assert.match(await agents.command(["set", "helper", "--unset", "everywhere"], shop), /read-only, shop \(/);

  const options = ["--client", "gemini", "--unset", "env", "--env", "REGION"];
  await agents.command(["set", "helper", ...options], { ...shop, env: { REGION: "north" } });
  const [{ client, env, explicitVariables }] = readDefinitions(sandbox);
  assert.deepEqual([client, explicitVariables], ["gemini", ["REGION"]]);
  assert.deepEqual(["PATH", "REGION", "STAND_IN_LOG", "ANTHROPIC_API_KEY"].filter((name) => env[name]), [
    "PATH",
    "REGION",
  ]);
});

agentTest("agent set rejects an invalid change with the reason, and stores nothing", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await agents.add("helper", ["--edit", "--no-apply", "--model", "small"]);
  await agents.add("fixer", ["--edit"]);
  const original = readDefinitions(sandbox);
  const cases = [
    [["helper"], /Name an option to change/],
    [["nobody", "--edit"], /There is no agent "nobody"/],
    [["helper", "--unset", "colour"], /--unset takes one of edit, model/],
    [["helper", "--unset", "model", "--model", "large"], /either --model or --unset model/],
    [["helper", "--unset", "edit"], /--no-apply has no effect without --edit/],
    [["helper", "--client", "codex"], /"small" was chosen for another client/],
    [["helper", "--reviewer", "helper"], /cannot review its own changes/],
    [["helper", "--reviewer", "fixer"], /The reviewer fixer may edit/],
  ];
  await Promise.all(cases.map(async ([args, expected]) => {
    assert.match((await sandbox.run(["agent", "set", ...args], { env: agents.env })).stderr, expected);
  }));
  assert.deepEqual(readDefinitions(sandbox), original);
});

agentTest("setup --remote --agents adds agents with the owner's token, and none with a chat token", async () => {
  await using serverSandbox = createSandbox();
  await using sandbox = createSandbox();
  const [server, agents] = [await startServer(serverSandbox), installStubClient(sandbox)];
  const runSetup = async (token) =>
    (await sandbox.run(["setup", "claude-code", "--remote", server.url, "--agents"], {
      env: { ...agents.env, MCPMESSAGE_TOKEN: token },
    })).stdout;
  const output = await runSetup(await createToken(server, "bob"));
  assert.match(output, /No agent was added\. Your token is a chat token/);
  assert.doesNotMatch(output, /Added the agents|They answer/);
  assert.match(await runSetup(OWNER_TOKEN), /Added the agents claude/);
});
