// When a launched supervisor starts and exits.
import assert from "node:assert/strict";
import { join } from "node:path";
import { SUPERVISOR_IDLE_TIMEOUT_MS } from "../../lib/limits.ts";
import { createFakeClock } from "../support/clock.ts";
import { collectLines } from "../support/lines.ts";
import { findProgramPath } from "../support/platform.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";
import { agentTest, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const askHelper = async (lead, args) =>
  assert.equal((await lead.send({ ...HELPER_REQUEST, text: "review", ...args })).reply.status, "done");

agentTest("a send with a diff starts the supervisor while git is running", async () => {
  await using sandbox = createSandbox();
  Deno.writeTextFileSync(join(createRepositoryFactory(sandbox).init("project"), "total.js"), "total += 1;\n");
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const gate = agents.gate();
  const gitScript = `#!/bin/sh\nuntil [ -e "${gate.path}" ]; do sleep 0.1; done\nexec "${
    findProgramPath("git")
  }" "$@"\n`;
  Deno.writeTextFileSync(join(agents.bin, "git"), gitScript, { mode: 0o755 });

  const asking = askHelper(lead, { diff: true });
  await waitUntil(() => agents.listSupervisors().length > 0, "the supervisor to start");
  gate.open();
  await asking;
});

for (const ending of ["close", "kill"]) {
  agentTest(`one supervisor serves a chat's requests, and exits after that chat's ${ending}`, async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    await askHelper(lead);
    await waitUntil(async () => (await agents.json("log")).runs[0].outcome === "done", "the first run to end");
    await agents.add("second");
    await askHelper(lead);
    await askHelper(lead, { to: "second" });
    assert.equal(new Set(agents.starts().map(({ host }) => host)).size, 1);
    await lead[ending]();
    await agents.waitForExit();
  });
}

agentTest("an idle supervisor exits after its timeout although stdin is open", async () => {
  await using sandbox = createSandbox();
  await installStubClient(sandbox).add("helper");
  const clock = createFakeClock(sandbox);
  const supervisor = sandbox.spawn(["agent", "serve", "--until-idle", "--linger"], clock.options);
  await collectLines(supervisor.stderr).find(/Offering/);
  let [hasExited, offsetMs] = [false, 0];
  supervisor.status.then(() => hasExited = true);
  // The clock advances repeatedly, because the supervisor may not have become idle yet.
  await waitUntil(() => {
    clock.shift(offsetMs += SUPERVISOR_IDLE_TIMEOUT_MS);
    return hasExited;
  }, "the supervisor to exit");
  assert.equal((await supervisor.status).code, 0);
});
