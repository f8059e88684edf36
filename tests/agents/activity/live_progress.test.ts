import assert from "node:assert/strict";
import { join } from "node:path";
import { connectHttpChat, connectRemoteChat, startServer } from "../../support/chat.ts";
import { collectLines } from "../../support/lines.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { runInTerminal } from "../../support/terminal.ts";
import { waitUntil, withTimeout } from "../../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, setUpRequesterAndAgent } from "../agents.ts";

const ACTIVITY_LINE = /helper, \d+ s: reading src\/cart\.ts/;

const encodeReadScript = (sandbox, gate) =>
  encodeScript({ uses: [["Read", { file_path: join(sandbox.project, "src/cart.ts") }]], until: gate.path });

async function readTotals(sandbox, args = [], options = {}) {
  return JSON.parse((await sandbox.run(["status", "--since", "12h", "--json", ...args], options)).stdout);
}

agentTest("a waiting send shows its run's activity over stdio, HTTP and --remote", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "3"]);
  const server = await startServer(sandbox);
  const chats = await Promise.all([
    lead,
    connectHttpChat(sandbox, server, { name: "web" }),
    connectRemoteChat(sandbox, server, { name: "far" }),
  ]);
  await Promise.all(chats.map(async (chat) => {
    const gate = agents.gate();
    const onprogress = ({ message }) => ACTIVITY_LINE.test(message) && gate.open();
    const { reply } = await chat.send({ ...HELPER_REQUEST, text: encodeReadScript(sandbox, gate) }, { onprogress });
    assert.equal(reply?.status, "done");
  }));
  const { total } = await readTotals(sandbox, ["--remote", server.url], { env: { MCPMESSAGE_TOKEN: server.token } });
  assert.partialDeepStrictEqual(total, { runs: 3, outcomes: { done: 3 }, tokens: 360, cost_usd: 1.5 });
});

agentTest("a terminal's wait, status and agent log show the activity of a run", async () => {
  await using sandbox = createSandbox();
  const { agents } = await setUpRequesterAndAgent(sandbox);
  const gate = agents.gate();
  const follower = sandbox.spawn(["agent", "log", "1", "--follow"], { stderr: "null" });
  const followed = collectLines(follower.stdout);
  const sending = runInTerminal(sandbox, ["send", "helper", encodeReadScript(sandbox, gate), "--request", "--wait=60"]);
  await withTimeout(followed.find(/reading src\/cart\.ts/), "the followed log");
  await waitUntil(
    async () => /running for \d+ s: reading src\/cart\.ts/.test((await sandbox.run(["status"])).stdout),
    "status to show the activity",
  );
  assert.match(await runInTerminal(sandbox, ["inbox", "--wait=2"]), ACTIVITY_LINE);
  gate.open();
  const screen = await sending;
  assert.match(screen, ACTIVITY_LINE);
  assert.ok(screen.includes("\r\x1b[KSent #1"), screen);

  assert.equal((await withTimeout(follower.status, "--follow to end")).code, 0);
  await withTimeout(followed.find(/helper on #1 {2}done/), "the run's result");
  const [{ activity }] = (await agents.json("log", "1")).runs;
  assert.deepEqual(activity.map(({ text }) => text), ["starting", "reading src/cart.ts", "writing"]);
  assert.equal((await sandbox.run(["agent", "log", "--follow"])).code, 2);
});

agentTest("status --since counts what a killed, a cancelled and a timed-out run have used", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("slow", ["--timeout", "4s"]);
  const request = { request: true, text: encodeReadScript(sandbox, agents.gate()) };
  const waitForTokens = (tokens) =>
    waitUntil(async () => (await readTotals(sandbox)).total.tokens === tokens, `a total of ${tokens} tokens`);
  const [cancelled] = [await lead.send({ ...request, to: "helper" }), await lead.send({ ...request, to: "helper" })];
  await waitForTokens(100);
  await lead.send({ reply_to: cancelled.id, status: "cancelled" });
  await lead.send({ ...request, to: "slow", wait: 30 });
  Deno.kill((await agents.started(1)).host, "SIGKILL");
  await agents.idle();
  assert.match(
    (await sandbox.run(["status", "--since", "1h"])).stdout,
    /\nTotal\n {2}3 runs: 1 timed out, 1 cancelled, 1 killed\n {2}\d+ s, 150 tokens \(3 runs reported no cost\)\n$/,
  );
  for (const args of [["--since", "12"], ["--since", "1h", "--state", "failed"]]) {
    assert.equal((await sandbox.run(["status", ...args])).code, 2);
  }
});
