import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient } from "../../agents/agents.ts";

const withKey = { env: { ANTHROPIC_API_KEY: "sk-dummy-1234" } };

function writeLoginFile({ home }) {
  Deno.mkdirSync(join(home, ".claude"), { recursive: true });
  const credentials = { claudeAiOauth: { accessToken: "dummy" } };
  Deno.writeTextFileSync(join(home, ".claude/.credentials.json"), JSON.stringify(credentials));
}

async function getKeyOfRun(lead, agents) {
  await lead.send({ ...HELPER_REQUEST, text: encodeScript({}) });
  return agents.starts().at(-1).env.ANTHROPIC_API_KEY;
}

agentTest("with a login, add and renew store a key only if --env names it, and report the paying account", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  writeLoginFile(sandbox);
  assert.match(await agents.add("helper", [], withKey), /paid by your Claude subscription.*ANTHROPIC_API_KEY\. --env/);
  assert.match(await agents.command(["renew"], withKey), /paid by your Claude subscription/);
  assert.doesNotMatch(Deno.readTextFileSync(join(sandbox.home, ".mcpmessage/agents.json")), /sk-dummy/);

  await agents.command(["renew", "helper", "--env", "ANTHROPIC_API_KEY"], withKey);
  await agents.command(["renew"]);
  assert.match(await agents.command(["list"]), /paid by the API key in ANTHROPIC_API_KEY/);
  assert.equal(await getKeyOfRun(await connectStdioChat(sandbox, { name: "lead" }), agents), "sk-dummy-1234");
});

agentTest("a key stored without a record of --env is used only until a login exists", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await agents.add("helper", [], withKey);
  const file = join(sandbox.home, ".mcpmessage/agents.json");
  const definitions = JSON.parse(Deno.readTextFileSync(file));
  delete definitions.agents[0].explicitVariables;
  Deno.writeTextFileSync(file, JSON.stringify(definitions));
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  assert.equal(await getKeyOfRun(lead, agents), "sk-dummy-1234");

  writeLoginFile(sandbox);
  assert.equal(await getKeyOfRun(lead, agents), undefined);
  assert.match((await agents.json("list")).agents[0].paid_by, /subscription/);
});
