import assert from "node:assert/strict";
import { PAUSE_RECHECK_INTERVAL_MS, START_TIMEOUT_MS } from "../../../lib/limits.ts";
import { awaitSupervisorWork } from "../../../lib/mail/commands/agents/await_supervisor_work.ts";
import { endRun } from "../../../lib/mail/commands/agents/end_run.ts";
import { registerAgents } from "../../../lib/mail/commands/agents/register_agents.ts";
import { reportPause } from "../../../lib/mail/commands/agents/report_pause.ts";
import { startRun } from "../../../lib/mail/commands/agents/start_run.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { createCallContext, OWNER } from "../../../lib/mail/model/call_context.ts";
import { assessRequest } from "../../../lib/mail/services/liveness/request_snapshots.ts";
import { superviseRequests } from "../../../lib/mail/services/requests/supervision.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { getRequest } from "../../../lib/mail/storage/requests.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const POLICY = { edits: false, groups: ["work"], tokens: ["bob"], maxParallel: 2, maxRuns: 4, maxDepth: 2 };

/** The agent "helper" in the group "work", the agent "other" in no group, and the chat "lead". */
async function setUpAgents(local) {
  const { mailbox, clock } = local;
  const [context, since] = [createCallContext(OWNER), clock.ms];
  const register = (pause) =>
    registerAgents(mailbox, context, {
      agents: [{ name: "helper", ...POLICY, pause }, { name: "other", ...POLICY, groups: [] }],
      source: "agents.json",
      hosts: true,
    });
  await register();
  const lead = await local.chat("lead");
  return {
    lead,
    pauseAgent: (cause) => register({ cause, since, until: clock.ms + PAUSE_RECHECK_INTERVAL_MS }),
    readWork: () => awaitSupervisorWork(mailbox, { context, id: "" }),
    readHealth: (id) =>
      mailbox.store.read(async (reader) =>
        (await assessRequest(reader, mailbox, await getRequest(reader, id))).health.status
      ),
    /** Starts a run for `message`, and returns the function that ends it with a fault. */
    async startRun(message) {
      const id = crypto.randomUUID();
      assert.ok(await startRun(mailbox, context, { id, agent: "helper", message, thread: message }));
      return (requeue) => endRun(mailbox, { id, status: "failed", text: "Limit.", requeue });
    },
    async readReplies() {
      await superviseRequests(mailbox, "lead", 0);
      return (await lead.inbox()).messages;
    },
  };
}

Deno.test("a requeued job carries the run's note to the chat that claims it, and its sender gets no reply", async () => {
  await using local = await openLocalMailbox();
  const { lead, startRun, pauseAgent, readHealth, readReplies } = await setUpAgents(local);
  const { id } = await lead.send({ to: ["#work"], request: true });
  const failRun = await startRun(id);
  const worker = await local.chat("worker", { groups: ["work"] });
  await pauseAgent("usage_limit");
  await failRun({ note: "Step one is done.", isRepeated: false });
  assert.deepEqual([await readHealth(id), await readReplies()], ["ok", []]);
  const [{ notes }] = (await worker.claim()).messages;
  assert.deepEqual(notes.map(({ text, half_done }) => [text, half_done]), [["Step one is done.", true]]);
});

Deno.test("a job that only a paused agent can take is reported once, and is ready when the clock passes the reset", async () => {
  await using local = await openLocalMailbox();
  const { lead, startRun, pauseAgent, readWork, readHealth, readReplies } = await setUpAgents(local);
  const { id } = await lead.send({ to: ["#work"], request: true });
  for (const isRepeated of [false, true]) {
    const failRun = await startRun(id);
    await pauseAgent("usage_limit");
    await failRun({ isRepeated });
    const [{ ready, later, pausedUntil }, replies] = [await readWork(), await readReplies()];
    assert.deepEqual([ready, later, pausedUntil], [[], false, local.clock.ms + PAUSE_RECHECK_INTERVAL_MS]);
    assert.deepEqual([await readHealth(id), replies.map(({ status }) => status)], [
      "paused",
      isRepeated ? [] : ["paused"],
    ]);
    if (!isRepeated) {
      assert.match(replies[0].text, /#1 is paused until 2026-01-01 00:01 UTC.*usage limit.*resumes by itself/);
    }
    assert.equal(await reportPause(local.mailbox, "helper") === undefined, isRepeated);
    local.clock.ms = pausedUntil;
    assert.deepEqual([(await readWork()).ready.length, await readHealth(id)], [1, "ok"]);
  }
});

Deno.test("the owner's queued run starts before an older one of a chat token", async () => {
  await using local = await openLocalMailbox();
  const { lead, readWork } = await setUpAgents(local);
  const principal = await findTokenPrincipal(
    local.mailbox,
    hashSha256((await createToken(local.mailbox, "bob")).token),
  );
  const bob = await local.chat("bob", { principal });
  const sent = [await bob.send({ to: ["helper"], request: true }), await lead.send({ to: ["helper"], request: true })];
  assert.deepEqual((await readWork()).ready.map(({ message }) => message), [sent[1].id, sent[0].id]);
});

Deno.test("a paused agent does not hide that the group's only chat is silent", async () => {
  await using local = await openLocalMailbox();
  const { lead, pauseAgent, readReplies } = await setUpAgents(local);
  await local.chat("worker", { groups: ["work"] });
  await lead.send({ to: ["#work"], request: true });
  local.clock.ms += START_TIMEOUT_MS;
  await pauseAgent("usage_limit");
  assert.match((await readReplies())[0].text, /have been silent/);
});

Deno.test("a request by name fails at a usage limit, waits at the hourly limit and tries a failing agent", async () => {
  await using local = await openLocalMailbox();
  const { lead, startRun, pauseAgent, readWork, readReplies } = await setUpAgents(local);
  const sendRequest = () => lead.send({ to: ["helper"], request: true });
  const failRun = await startRun((await sendRequest()).id);
  await pauseAgent("usage_limit");
  await failRun({ isRepeated: false });
  assert.deepEqual((await readReplies()).map(({ status, text }) => [status, text]), [[
    "failed",
    "Limit.\n\nAvailable agents: other.",
  ]]);
  await assert.rejects(
    sendRequest(),
    /Nothing was sent.*paused until 2026-01-01 00:01 UTC.*Available agents: other\.$/,
  );

  await pauseAgent("hourly_limit");
  const { id, agents } = await sendRequest();
  assert.deepEqual([agents[0].fate, (await readWork()).ready, await readReplies()], ["waits", [], []]);
  await pauseAgent("authentication");
  assert.deepEqual((await readWork()).ready.map(({ message }) => message), [id]);
});
