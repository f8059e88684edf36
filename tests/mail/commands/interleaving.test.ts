import assert from "node:assert/strict";
import * as fc from "fast-check";
import { join } from "node:path";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { cancelCall } from "../../../lib/mail/commands/inbox/cancel_call.ts";
import { claimJob } from "../../../lib/mail/commands/inbox/claim_job.ts";
import { readInbox } from "../../../lib/mail/commands/inbox/read_inbox.ts";
import { readInboxByKind } from "../../../lib/mail/commands/inbox/read_inbox_by_kind.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import {
  getClaimer,
  getPendingAssignees,
  getRequestState,
  getWorkers,
  isHeldRequest,
  isOpenRequest,
  isQueuedJob,
} from "../../../lib/mail/model/request_state.ts";
import { getCounters } from "../../../lib/mail/storage/counters.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { drainInbox, getMessageIds } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const NAMES = ["ana", "bob", "eve", "max"];
const STATUSES = ["working", "needs_input", "done", "failed", "rejected", "rejected", "cancelled", "open"];
const FAIR_REFUSALS = ["unknown_message", "bad_status", "claimed", "request_closed", "held"];

const step = fc.record({
  kind: fc.constantFrom(
    "note",
    "request",
    "needing",
    "claim",
    "answer",
    "answer",
    "answer",
    "read",
    "replies",
    "undone",
    "prune",
  ),
  instance: fc.nat(1),
  name: fc.constantFrom(...NAMES),
  to: fc.subarray([...NAMES, "#all"], { minLength: 1, maxLength: 2 }),
  status: fc.constantFrom(...STATUSES),
  back: fc.nat(5),
});

Deno.test("sends, statuses, claims, reads, cancels and prunes on two instances lose and double nothing", async () => {
  await using sandbox = createSandbox();
  await using one = await openLocalMailbox(join(sandbox.root, "mail.kv"));
  await using other = await openLocalMailbox(join(sandbox.root, "mail.kv"));
  const createByName = (make) => Object.fromEntries(NAMES.map((name) => [name, make()]));
  const [delivered, taken, requests, contexts] = [createByName(() => []), createByName(() => []), [], {}];
  for (const name of NAMES) contexts[name] = (await one.chat(name, { groups: ["all"] })).context;
  let [statuses, claims, pruned] = [0, 0, 0];
  /** Jobs, held requests and their related messages are delivered by rules that the index checks cover instead. */
  const special = new Set();
  const listMailIds = (page) => getMessageIds({ messages: page.messages.filter(({ notice }) => !notice) });

  async function run({ kind, instance, name, to, status, back }) {
    const { mailbox } = [one, other][instance];
    const call = { context: contexts[name], id: crypto.randomUUID(), repeatable: true };
    if (kind === "read") return taken[name].push(...listMailIds(await readInbox(mailbox, call, { limit: back + 1 })));
    if (kind === "replies") return taken[name].push(...listMailIds(await readInboxByKind(mailbox, call, "replies")));
    if (kind === "claim") return claims += (await claimJob(mailbox, call, {})).messages.length;
    if (kind === "undone") {
      await readInbox(mailbox, call, {});
      return cancelCall(mailbox, call.context, call.id, true);
    }
    if (kind === "prune") {
      const { messages } = await pruneMailbox(mailbox, { before: one.clock.ms, confirmed: true });
      return pruned += messages;
    }
    const draft = kind === "answer"
      ? { replyTo: requests.at(-1 - back) ?? 1e6, status }
      : { to, request: kind === "request", needs: kind === "needing" ? requests.slice(-1 - back).slice(0, 2) : [] };
    const sent = await sendMessage(mailbox, call.context, { text: "text", ...draft });
    if (sent.held_by || sent.to.includes("#all")) special.add(sent.id);
    for (const recipient of sent.to) delivered[recipient]?.push(sent.id);
    if (kind === "request" || draft.needs?.length) requests.push(sent.id);
    if (kind === "answer") statuses++;
  }

  const rounds = await fc.sample(fc.noBias(fc.array(step, { minLength: 12, maxLength: 12 })), { seed: 7, numRuns: 80 });
  for (const round of rounds) {
    other.clock.ms = ++one.clock.ms;
    // An undone read marks old mail unread again, which a prune in between may validly delete.
    const steps = round.filter(({ kind }) => kind !== (one.clock.ms % 2 ? "prune" : "undone"));
    await Promise.all(
      steps.map((step) => run(step).catch((error) => assert.ok(FAIR_REFUSALS.includes(error.code), error.message))),
    );
    await one.mailbox.store.read(assertIndexesAgree);
  }
  for (const name of NAMES) {
    const inbox = (query) => readInbox(one.mailbox, { context: contexts[name], id: "last" }, query);
    taken[name].push(...listMailIds(await drainInbox({ inbox })));
    const [got, sent] = [taken, delivered].map((all) => all[name].filter((id) => !special.has(id)).sort());
    assert.deepEqual(got, sent, name);
  }
  assert.ok(statuses > 30 && claims > 5 && pruned > 10, `${statuses} statuses, ${claims} claims, ${pruned} pruned`);
});

async function assertIndexesAgree(reader) {
  const listIndexIds = async (index) => (await reader.list(index)).map(({ id }) => id);
  const messages = (await reader.list(keys.messages)).map(({ value }) => value);
  const listMatchingIds = (matches) => messages.filter(matches).map(({ id }) => id);
  const listPendingAssignees = (message) => message.request ? getPendingAssignees(message) : [];
  const open = (message) => message.request && isOpenRequest(message);
  assert.deepEqual(await listIndexIds(keys.openRequests), listMatchingIds(open));
  assert.deepEqual(
    await listIndexIds(keys.queue({ name: "all" })),
    listMatchingIds((message) => open(message) && isQueuedJob(message)),
  );
  for (const need of messages.filter(({ request }) => request)) {
    const isDependent = (message) => open(message) && message.request.needs?.includes(need.id);
    assert.deepEqual(await listIndexIds(keys.dependents(need.id)), listMatchingIds(isDependent));
    const stillHeld = listMatchingIds((message) => isDependent(message) && message.request.heldBy?.includes(need.id));
    if (getRequestState(need) === "done") assert.deepEqual(stillHeld, []);
  }
  for (const name of NAMES) {
    const [unread, owed] = [await reader.list(keys.unread(name)), await listIndexIds(keys.owed(name))];
    const received = [...unread.map(({ id }) => id), ...await listIndexIds(keys.read(name))].sort((a, b) => a - b);
    assert.deepEqual(received, listMatchingIds((message) => message.to.includes(name) && !isHeldRequest(message)));
    assert.deepEqual(owed, listMatchingIds((message) => listPendingAssignees(message).includes(name)));
    const sandbox = await getCounters(reader, name);
    const urgent = unread.filter(({ value }) => value.urgent);
    assert.deepEqual([sandbox.unread, sandbox.urgent, sandbox.owed], [unread.length, urgent.length, owed.length]);
    const awaited = listMatchingIds((message) => open(message) && message.from === name);
    const underWay = listMatchingIds((message) =>
      open(message) && message.from === name && getWorkers(message).length > 0
    );
    const claimed = listMatchingIds((message) =>
      listPendingAssignees(message).includes(name) && getClaimer(message) === name
    );
    assert.deepEqual([await listIndexIds(keys.awaited(name)), await listIndexIds(keys.inProgress(name))], [
      awaited,
      underWay,
    ]);
    const counts = [sandbox.awaited, sandbox.claimed].map((count) => count ?? 0);
    assert.deepEqual(counts, [awaited.length, claimed.length]);
  }
}
