import assert from "node:assert/strict";
import { join } from "node:path";
import { runDoctor } from "../../clients/doctor.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient } from "../../agents/agents.ts";

agentTest("doctor does not count agents as open chats, and reports an agent whose program is missing", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await agents.add("helper");
  const { passed, failures } = await runDoctor(sandbox);
  assert.equal(failures, "");
  assert.match(passed, /Open chats: 0\.[^]*Agents: helper/);
  assert.deepEqual(agents.starts(), []);

  Deno.removeSync(join(agents.bin, "claude"));
  assert.match((await runDoctor(sandbox)).failures, /Agents: helper cannot start: "claude" is not on the PATH/);
});

agentTest("a client that is too old is named by setup, agent add, doctor and the reply of a failed run", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  agents.setVersion("2.1.252");
  const expected = /Claude Code 2\.1\.252 is too old: an agent needs [\d.]+ or later\. Run "/;
  assert.match((await sandbox.run(["setup", "claude-code"])).stdout, expected);
  assert.match(await agents.add("helper"), expected);
  assert.match((await runDoctor(sandbox)).failures, expected);

  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const queryCount = agents.countVersionQueries();
  assert.equal((await lead.send({ ...HELPER_REQUEST, text: encodeScript({}) })).reply.status, "done");
  assert.equal(agents.countVersionQueries(), queryCount, "a run that succeeds does not query the version");
  assert.match((await lead.send({ ...HELPER_REQUEST, text: encodeScript({ exit: 1 }) })).reply.text, expected);
});

agentTest("a sandbox that cannot start is named by agent add and doctor", async () => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  const program = `#!/bin/sh
    case "$*" in
      --version) echo "codex-cli 0.182.0";;
      *sandbox*) echo "bwrap: setting up uid map: Permission denied" >&2; exit 1;;
    esac`;
  Deno.writeTextFileSync(join(agents.bin, "codex"), program, { mode: 0o755 });
  assert.match(await agents.command(["add", "codex"]), /Warning: codex cannot run yet\. .*sandbox/);
  assert.match((await runDoctor(sandbox)).failures, /Agents: codex cannot run\. .*sandbox/);
});
