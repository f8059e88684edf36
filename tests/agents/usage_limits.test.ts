import assert from "node:assert/strict";
import { join } from "node:path";
import { connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { collectLines } from "../support/lines.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const formatEvents = (...events) => events.map((event) => `echo '${JSON.stringify(event)}'`).join("\n");
const readLines = (file) => Deno.readTextFileSync(file).split("\n").filter(Boolean);

const ANSWERING_CLAUDE = `cat > /dev/null\n${
  formatEvents(
    { type: "assistant", message: { id: "1", content: [{ type: "text", text: "ok" }] } },
    { type: "result", result: "ok", is_error: false },
  )
}`;

/** Installs a stub of Codex whose every turn fails with `message`. Returns the function that counts its starts. */
function installFailingCodex(sandbox, { bin }, message) {
  const startLog = join(sandbox.root, "codex-starts");
  Deno.writeTextFileSync(startLog, "");
  const program = `#!/bin/sh
    case "$1" in --version) echo "codex-cli 0.182.0"; exit;; exec) ;; *) echo "[]"; exit;; esac
    cat > /dev/null
    echo start >> "${startLog}"
    ${formatEvents({ type: "turn.failed", error: { message } })}
    exit 1`;
  Deno.writeTextFileSync(join(bin, "codex"), program, { mode: 0o755 });
  return () => readLines(startLog).length;
}

/** Sends 12 jobs to a group of a working Claude Code and a Codex that fails with `message`, and waits for all. */
async function runTwelveJobs(sandbox, message) {
  const agents = installStubClient(sandbox, ANSWERING_CLAUDE);
  const countCodexStarts = installFailingCodex(sandbox, agents, message);
  await agents.command(["add", "codex", "--group", "workers"]);
  await agents.add("claude", ["--group", "workers"]);
  await agents.command(["limits", "--max-per-hour", "13"]);
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const jobs = await Promise.all(
    Array.from({ length: 12 }, (_, index) => lead.send({ to: "#workers", request: true, text: `Job ${index}.` })),
  );
  const { requests } = await lead.inbox({ for: jobs.map(({ id }) => id), wait: 50 });
  assert.deepEqual(
    requests.map(({ state, claimed_by }) => `${state} by ${claimed_by}`),
    Array(12).fill("done by claude"),
  );
  await agents.idle();
  assert.ok([1, 2].includes(countCodexStarts()), `Codex started ${countCodexStarts()} times`);
  return { agents, lead };
}

agentTest("12 jobs end as done when one of two agents is at its usage limit, which starts once per slot", async () => {
  await using sandbox = createSandbox();
  const notificationLog = join(sandbox.root, "notifications");
  await sandbox.run(["setup", "--notify", `echo notified >> "${notificationLog}"`]);
  const resetTime = new Date(Date.now() + 3 * 3_600_000).toISOString().slice(0, 16).replace("T", " ");
  const { agents, lead } = await runTwelveJobs(
    sandbox,
    `You’ve hit your usage limit. Try again at ${resetTime}:00 UTC.`,
  );
  assert.deepEqual(readLines(notificationLog), ["notified"]);

  const pauseText = `paused until ${resetTime} UTC \\(in [23]h\\), because its account has hit a usage limit`;
  for (const args of [["agent", "list"], ["chats"], ["status"]]) {
    assert.match((await sandbox.run(args, { env: agents.env })).stdout, new RegExp(pauseText));
  }
  await assert.rejects(
    lead.send({ to: "codex", request: true, text: "Review it." }),
    new RegExp(`${pauseText}\\. Available agents: claude\\.`),
  );
  assert.match(await agents.command(["renew", "codex"]), /The pause has ended/);
  assert.match((await sandbox.run(["chats"])).stdout, /codex: starts on demand/);
});

agentTest("an agent that is not logged in leaves its group's jobs to the other agent", async () => {
  await using sandbox = createSandbox();
  const { agents } = await runTwelveJobs(sandbox, "unexpected status 401 Unauthorized");
  assert.match(await agents.command(["list"]), /paused until .*because its client is not logged in/);
});

agentTest("a job with no other agent starts after the reset, although its supervisor was killed", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--group", "workers"]);
  const [limit, pausesFile] = [join(sandbox.root, "limit"), join(sandbox.home, ".mcpmessage/agents/pauses.json")];
  const resetsAt = Math.ceil(Date.now() / 1000) * 1000 + 3_600_000;
  Deno.writeTextFileSync(limit, String(resetsAt));
  const text = encodeScript({ limit, draft: "Step one is done.", uses: [["Edit", { file_path: "cart.ts" }]] });
  const { id, reply, request } = await lead.send({ to: "#workers", request: true, text, wait: 30 });
  assert.deepEqual([reply.status, request.state, request.paused], ["paused", "open", {
    cause: "usage_limit",
    until: new Date(resetsAt).toISOString(),
  }]);
  await waitUntil(async () => (await agents.json("log")).runs[0].outcome === "failed", "the first run to end");
  const exportFile = join(sandbox.root, "export.jsonl");
  Deno.writeTextFileSync(exportFile, (await sandbox.run(["export"])).stdout);
  const { code, stderr } = await sandbox.run(["import", exportFile, "--db", join(sandbox.root, "copy.kv")]);
  assert.equal(code, 0, stderr);

  // Moves the reset forward, so that the test does not wait for an hour.
  Deno.removeSync(limit);
  Deno.writeTextFileSync(pausesFile, Deno.readTextFileSync(pausesFile).replace(resetsAt, Date.now() + 3_000));
  Deno.kill(agents.starts()[0].host, "SIGKILL");
  assert.equal((await lead.inbox({ for: [id], wait: 50 })).requests[0].state, "done");
  assert.equal(agents.starts().length, 2);
  assert.match(
    agents.starts()[1].prompt,
    /may be half done[^]*could not finish \(usage limit\).*editing cart\.ts[^]*Step one is done\./,
  );
});

agentTest("requests by name that are queued when a usage limit is hit fail without a start", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "1"]);
  const [limit, gate] = [join(sandbox.root, "limit"), agents.gate()];
  Deno.writeTextFileSync(limit, String(Date.now() + 3_600_000));
  await lead.send({ to: "helper", request: true, text: encodeScript({ limit, until: gate.path }) });
  const { id } = await lead.send({ ...HELPER_REQUEST, text: "Second.", wait: 0 });
  gate.open();
  const { status, text } = await waitUntil(async () => (await lead.thread({ id })).messages[1], "the second reply");
  assert.deepEqual([status, agents.starts().length], ["failed", 1]);
  assert.match(text, /paused until .* UTC.*No other agent is available/);
});

agentTest(
  "a pause of a remote supervisor's agent reaches the server, which refuses requests until a renewal",
  async () => {
    await using there = createSandbox();
    await using sandbox = createSandbox();
    const server = await startServer(there);
    const agents = installStubClient(sandbox);
    const [remote, env] = [["--remote", server.url], { MCPMESSAGE_TOKEN: server.token }];
    await agents.add("helper", [...remote, "--everywhere"]);
    const supervisor = sandbox.spawn(["agent", "serve", ...remote], { env });
    await withTimeout(collectLines(supervisor.stderr).find(/Offering helper/), "the offer");
    const lead = await connectRemoteChat(there, server, { name: "lead" });
    const limit = join(sandbox.root, "limit");
    Deno.writeTextFileSync(limit, String(Date.now() + 3_600_000));

    assert.equal((await lead.send({ ...HELPER_REQUEST, text: encodeScript({ limit }) })).reply.status, "failed");
    await assert.rejects(lead.send({ ...HELPER_REQUEST, text: "Second." }), /paused until .* UTC.*usage limit/);
    await agents.command(["renew", "helper", ...remote], { env });
    const { reply } = await waitUntil(() => lead.send({ ...HELPER_REQUEST, text: "Third." }).catch(() => {}), "a run");
    assert.deepEqual([reply.status, agents.starts().length], ["done", 2]);
  },
);
