import assert from "node:assert/strict";
import { join } from "node:path";
import { parseShimTarget } from "../../lib/agents/process_tree.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, isProcessRunning, setUpRequesterAndAgent } from "./agents.ts";

const forEver = encodeScript({ until: "/never", child: true });
const waitForProcessExit = ({ pid, child }) =>
  waitUntil(() => !isProcessRunning(pid) && !isProcessRunning(child), "the run's processes to end");

agentTest("each client failure produces a failed reply with the cause and the next step", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, [], { env: { ANTHROPIC_API_KEY: "sk-secret-1234" } });
  const failures = [
    [
      { error: "API Error: 401 invalid key sk-secret-1234" },
      /not logged in.*run "claude" and log in.*key \$ANTHROPIC_API_KEY"$/,
    ],
    [{ error: "API Error: 429" }, /rate limit.*again later/],
    [{ exit: 3 }, /crashed \(exit code 3\)\. Send it again.*It said: "Something broke\."$/],
    [{ say: " " }, /ended without an answer\. Send the request again/],
  ];
  for (const [steps, expected] of failures) {
    const { reply, request } = await lead.send({ ...HELPER_REQUEST, text: encodeScript(steps) });
    assert.deepEqual([reply.status, request.state], ["failed", "failed"]);
    assert.match(reply.text, expected);
  }
  Deno.removeSync(join(agents.bin, "claude"));
  const { reply } = await lead.send({ to: "helper", text: "not even a request", wait: 30 });
  assert.equal(reply.status, "failed");
  assert.match(reply.text, /"claude" is not on the PATH\. Install it/);
  assert.match(await agents.command(["log", "helper", "--limit", "1"]), /failed.*\n.*is not on the PATH/);
});

agentTest("the deadline ends a run with all its children", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(
    sandbox,
    ["--timeout", "1s"],
    {},
    `sleep 100 & echo $$ $! > ${sandbox.root}/pids; wait`,
  );
  const { reply } = await lead.send({ ...HELPER_REQUEST, text: "Take your time." });
  assert.match(reply.text, /deadline of 1 s.*raise --timeout/);
  assert.deepEqual(Deno.readTextFileSync(`${sandbox.root}/pids`).split(" ").map(Number).filter(isProcessRunning), []);
});

agentTest("a cancel ends the run, including a child in its own process group, and drops queued runs", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const { id } = await lead.send({ to: "helper", request: true, text: forEver });
  const start = await agents.started(1);
  assert.equal((await lead.send({ reply_to: id, text: "And this." })).agents[0].fate, "waits");
  await lead.send({ reply_to: id, status: "cancelled" });
  await waitForProcessExit(start);
  await agents.idle();
  assert.deepEqual((await agents.json("log")).runs.map(({ outcome }) => outcome), ["cancelled"]);
  assert.equal((await lead.thread({ id })).messages.length, 3);
});

agentTest("a run ends when a chat under its agent's name returns the job to the group", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--group", "review"]);
  const { id } = await lead.send({ to: "#review", request: true, text: forEver });
  const start = await agents.started(1);
  const chat = await connectStdioChat(sandbox, { name: "helper" });
  await chat.send({ reply_to: id, status: "rejected" });
  await waitForProcessExit(start);
  await agents.idle();
  assert.deepEqual((await agents.json("log")).runs.map(({ outcome }) => outcome), ["cancelled"]);
});

agentTest("agent stop ends one run or all of an agent's work, and agent remove does too", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "1"]);
  const send = () => lead.send({ to: "helper", request: true, text: forEver });
  const waitForOutcomes = (...sent) =>
    Promise.all(sent.map(async ({ id }) => {
      const { status, text } = await waitUntil(
        async () => (await lead.thread({ id })).messages[1],
        `the reply to #${id}`,
      );
      return `${status}: ${text}`;
    }));
  const [first, second, third] = [await send(), await send(), await send()];
  const start = await agents.started(1);
  assert.equal(await agents.command(["stop", String(first.id)]), "Stopped 1 run.\n");
  assert.ok(!isProcessRunning(start.pid) && !isProcessRunning(start.child));
  await agents.started(2);
  assert.equal(await agents.command(["stop", "helper"]), "Stopped 1 run, and 1 message that waited for one.\n");
  for (const outcome of await waitForOutcomes(first, second, third)) {
    assert.match(outcome, /^failed: The user has stopped/);
  }

  const last = [await send(), await send()];
  const running = await agents.started(3);
  await agents.command(["remove", "helper"]);
  for (const outcome of await waitForOutcomes(...last)) assert.match(outcome, /^failed: The user has removed/);
  await waitForProcessExit(running);
  assert.deepEqual((await lead.send({ to: "helper", request: true, text: "Anyone?" })).inactive, ["helper"]);
});

agentTest("a run whose supervisor is killed stalls, leaves no client process, and blocks no other work", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "2"]);
  const gate = agents.gate();
  const waiting = lead.send({ ...HELPER_REQUEST, text: encodeScript({ until: gate.path }) });
  const { pid, host } = await agents.started(1);
  const plain = await lead.send({ to: "helper", text: encodeScript({ until: gate.path }) });
  await agents.started(2);
  const queued = await lead.send({ to: "helper", request: true, text: "queued" });
  Deno.kill(host, "SIGKILL");

  const { id, reply } = await waiting;
  assert.equal(reply.status, "stalled");
  assert.match(reply.text, /run was killed.*status open/);
  await waitUntil(() => !isProcessRunning(pid), "the client to end");
  assert.equal((await lead.inbox({ for: [queued.id], wait: 30 })).requests[0].state, "done");
  assert.match((await lead.thread({ id: plain.id })).messages[1].text, /run was killed/);

  gate.open();
  await lead.send({ reply_to: id, status: "open", text: "Once more." });
  await waitUntil(async () => (await lead.thread({ id })).messages[0].state === "done", "the second run");
  assert.match(agents.starts()[3].prompt, /"until"[^]*Once more\./);
  await agents.idle();
  assert.deepEqual((await agents.json("log")).runs.map(({ outcome }) => outcome), ["killed", "killed", "done", "done"]);
});

Deno.test("an npm or pnpm .cmd shim resolves to its script or program", () => {
  const npm = 'endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\\node_modules\\c\\c.js" %*';
  const pnpm = '@IF EXIST "%~dp0\\node.exe" (\r\n  "%~dp0\\node.exe"  "%~dp0\\..\\c\\c.js" %*\r\n)';
  assert.equal(parseShimTarget("/npm/c.cmd", npm), join("/npm/node_modules/c/c.js"));
  assert.equal(parseShimTarget("/pnpm/bin/c.cmd", pnpm), join("/pnpm/c/c.js"));
  assert.equal(
    parseShimTarget("/npm/c.cmd", '"%dp0%\\node_modules\\c\\c.exe"   %*'),
    join("/npm/node_modules/c/c.exe"),
  );
  assert.equal(parseShimTarget("/bin/c.cmd", "volta run c %*"), undefined);
});

agentTest("the requester of a held request is notified when its agent is stopped", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const need = await lead.send({ to: "human", request: true, text: "May I?" });
  const { id } = await lead.send({ to: "helper", needs: [need.id], text: "Afterwards." });
  await agents.command(["stop"]);
  assert.match((await lead.thread({ id })).messages[1].text, /The user has stopped/);
  await agents.idle();
});

agentTest("a queued job is not rejected after three supervisors are killed during their runs", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--group", "workers", "--max-parallel", "1"]);
  const sendJob = (script) => lead.send({ to: "#workers", request: true, text: encodeScript(script) });
  for (let count = 0; count < 3; count++) await sendJob({ until: agents.gate().path });
  const { id } = await sendJob({});
  for (const number of [1, 2, 3]) Deno.kill((await agents.started(number)).host, "SIGKILL");
  const getState = async () => (await lead.inbox({ for: [id] })).requests[0].state;
  await waitUntil(async () => !["open", "working"].includes(await getState()), "the job to be closed");
  assert.equal(await getState(), "done");
});
