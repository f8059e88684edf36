import assert from "node:assert/strict";
import { INACTIVITY_TIMEOUT_MS, MAX_NAME_CHARS, MAX_PROJECT_CHARS, MAX_RECIPIENTS } from "../../../lib/limits.ts";
import { awaitSupervisorWork } from "../../../lib/mail/commands/agents/await_supervisor_work.ts";
import { registerAgents } from "../../../lib/mail/commands/agents/register_agents.ts";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { createToken, revokeToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { superviseRequests } from "../../../lib/mail/services/requests/supervision.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { hasRequestFailed } from "../../../lib/mail/views/request_view.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { createTestContext } from "../../support/call_context.ts";
import { createRange } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const createJob = (group) => ({ to: [`#${group}`], request: true });
const quit = ({ mailbox }, { context }) => closeSession(mailbox, context.session.id);

async function readSystemMessages(requester) {
  return (await requester.inbox()).messages.filter(({ notice }) => notice);
}

/** Returns the number of keys and entries that `action` reads outside transactions. */
async function countReads({ mailbox }, action) {
  let readCount = 0;
  const countEntries = (result) => (readCount += Math.max(1, result?.length ?? 1), result);
  const wrapReader = (reader) => ({
    get: (key) => reader.get(key).then((value) => (readCount++, value)),
    list: (prefix, range) => reader.list(prefix, range).then(countEntries),
  });
  await action({
    ...mailbox,
    store: { ...mailbox.store, read: (work) => mailbox.store.read((reader) => work(wrapReader(reader))) },
  });
  return readCount;
}

Deno.test("the middle one of 51 jobs is reported when its only member stops", async () => {
  await using local = await openLocalMailbox();
  const [lead, specialist] = [await local.chat("lead"), await local.chat("ana", { groups: ["database"] })];
  await local.chat("bob", { groups: ["workers"] });
  for (const id of createRange(51)) await lead.send(createJob(id === 26 ? "database" : "workers"));
  assert.deepEqual(await readSystemMessages(lead), []);
  await quit(local, specialist);
  const [{ status, text }, ...others] = await readSystemMessages(lead);
  assert.deepEqual([status, text.match(/#\d+/g), others], ["unattended", ["#26"], []]);
});

Deno.test("a supervision pass reads as much for 500 open requests as for 10", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("ana", { groups: ["workers"] })];
  const readCounts = [];
  for (const count of [5, 245]) {
    for (const _ of createRange(2 * count)) await lead.send(createJob("workers"));
    for (const _ of createRange(count)) await worker.claim();
    readCounts.push(await countReads(local, (mailbox) => superviseRequests(mailbox, "lead", 0)));
  }
  assert.ok(readCounts[0] > 0);
  assert.equal(readCounts[1], readCounts[0]);
});

Deno.test("one system message covers all jobs of a queue whose members have stopped", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("ana", { groups: ["workers"] })];
  for (const _ of createRange(300)) await lead.send(createJob("workers"));
  await quit(local, worker);
  const messages = [...await readSystemMessages(lead), ...await readSystemMessages(lead)];
  assert.equal(messages.length, 1);
  assert.match(messages[0].text, /start on #1, #2, .* #300 and 260 more is running/);
});

Deno.test("the sent and open views agree that a script which has just claimed a job is running", async () => {
  await using local = await openLocalMailbox();
  const [lead, script] = [await local.chat("lead"), await local.chat("ci", { groups: ["workers"], isCommand: true })];
  await lead.send(createJob("workers"));
  await script.claim();
  await quit(local, script);
  async function readViews() {
    const [{ messages: [sent] }, { requests: [open] }] = [
      await lead.inbox({ view: "sent" }),
      await lead.inbox({ view: "open" }),
    ];
    return [sent.owed_by[0].status, open.inactive];
  }
  assert.deepEqual(await readViews(), ["active", undefined]);
  local.clock.ms += INACTIVITY_TIMEOUT_MS;
  assert.deepEqual(await readViews(), ["inactive", ["ci"]]);
});

Deno.test("a wait for the last of 500 chained requests returns the first one's failure without waiting", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("ana")];
  for (const id of createRange(500)) await lead.send({ to: ["ana"], request: true, needs: id > 1 ? [id - 1] : [] });
  await worker.send({ replyTo: 1, status: "failed" });
  const { timed_out, requests } = await awaitRequests(local.mailbox, { context: lead.context, id: "1" }, {
    for: [500],
    wait: 20,
  });
  assert.equal(timed_out, undefined);
  assert.deepEqual(requests.map(({ id, blocked_by }) => [id, blocked_by]), [[2, [1]], [500, undefined]]);
  assert.ok(requests.some(hasRequestFailed));
});

Deno.test("a request with the most workers and the longest names can be cancelled", async () => {
  await using local = await openLocalMailbox();
  const project = "p".repeat(MAX_PROJECT_CHARS);
  const names = createRange(MAX_RECIPIENTS).map((index) => String(index).padEnd(MAX_NAME_CHARS, "w"));
  const [lead, ...workers] = await Promise.all(["lead", ...names].map((name) => local.chat(name, { project })));
  const { id } = await lead.send({ to: names, request: true });
  for (const worker of workers) await worker.send({ replyTo: id, status: "working" });
  assert.equal((await lead.send({ replyTo: id, status: "cancelled" })).answers.state, "cancelled");
});

Deno.test("a revoked token's request does not start an agent that is added later", async () => {
  await using local = await openLocalMailbox();
  const { mailbox, human } = local;
  const principal = await findTokenPrincipal(mailbox, hashSha256((await createToken(mailbox, "guest")).token));
  await quit(local, await local.chat("reviewer"));
  await (await local.chat("guest", { principal })).send({ to: ["reviewer"], request: true });
  const own = await human.send({ to: ["reviewer"], request: true });
  await revokeToken(mailbox, "guest");
  const context = createTestContext();
  const agent = { name: "reviewer", edits: true, groups: [], tokens: [], maxParallel: 2, maxRuns: 4, maxDepth: 2 };
  await registerAgents(mailbox, context, { agents: [agent], hosts: true });
  const { ready } = await awaitSupervisorWork(mailbox, { context, id: "1" });
  assert.deepEqual(ready.map(({ message }) => message), [own.id]);
});
