import assert from "node:assert/strict";
import { INACTIVITY_TIMEOUT_MS, MAX_OVERVIEW_COMPLETIONS, OVERVIEW_HISTORY_DAYS } from "../../../lib/limits.ts";
import { readOverview } from "../../../lib/mail/commands/read_overview.ts";
import { getSubject } from "../../../lib/mail/model/subject.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { createTestContext } from "../../support/call_context.ts";
import { createRange } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };

const loadOverview = (local, query = {}, context = {}) =>
  readOverview(local.mailbox, createTestContext({ user: "script", ...context }), query);
/** Each stage that has rows, with their ids. */
const groupIdsByStage = ({ rows }) =>
  Object.fromEntries(
    [...Map.groupBy(rows, ({ stage }) => stage)].map(([stage, rows]) => [stage, rows.map(({ id }) => id)]),
  );
const loadStages = async (...args) => groupIdsByStage(await loadOverview(...args));

Deno.test("a job moves through the stages and shows its subject and outcome", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("worker", { groups: ["workers"] })];
  await lead.send({ ...JOB, text: "\n## Fix the **build**\nIt is red." });
  await lead.send({ ...JOB, needs: [1] });
  assert.deepEqual(await loadStages(local), { queued: [1], held: [2] });
  await worker.claim();
  for (const text of ["a", "b", "c", "d\nmore"]) await worker.send({ replyTo: 1, status: "working", text });
  const [running] = (await loadOverview(local)).rows;
  assert.deepEqual([running.stage, running.subject, running.claimed_by], ["running", "Fix the build", "worker"]);
  assert.deepEqual(running.notes.map(({ text }) => text), ["b", "c", "d"]);

  await worker.send({ replyTo: 1, status: "failed", text: "The linker crashes." });
  const { rows: [blocked, failed] } = await loadOverview(local);
  assert.deepEqual([blocked.id, blocked.stage, blocked.blocked_by], [2, "stalled", [1]]);
  assert.deepEqual([failed.stage, failed.subject, failed.outcome.text], [
    "failed",
    "Fix the build",
    "The linker crashes.",
  ]);

  await lead.send({ replyTo: 1, status: "open" });
  assert.deepEqual(await loadStages(local), { queued: [1], held: [2] });
  await worker.claim();
  await worker.send({ replyTo: 1, status: "done" });
  await worker.claim();
  await closeSession(local.mailbox, worker.context.session.id);
  assert.deepEqual(await loadStages(local), { stalled: [2], finished: [1] });
  local.clock.ms += OVERVIEW_HISTORY_DAYS * 86_400_000 + 1;
  assert.deepEqual(await loadStages(local), { stalled: [2] });
});

Deno.test("a direct request is running once read, and stalls if no chat can answer its question", async () => {
  await using local = await openLocalMailbox();
  const [lead, bob] = [await local.chat("lead"), await local.chat("bob")];
  await lead.send({ to: ["bob"], request: true });
  await bob.inbox();
  await lead.send({ to: ["bob"], request: true });
  assert.deepEqual(await loadStages(local), { running: [1], queued: [2] });
  await bob.send({ replyTo: 1, status: "needs_input" });
  await closeSession(local.mailbox, lead.context.session.id);
  assert.deepEqual(await loadStages(local), { stalled: [1], queued: [2] });
  local.clock.ms += INACTIVITY_TIMEOUT_MS;
  assert.deepEqual((await loadOverview(local, { state: "queued" })).rows[0].parts[0].chats, [{
    name: "bob",
    stopped: true,
  }]);
});

Deno.test("the user's pending requests, questions and unread threads need the user until answered", async () => {
  await using local = await openLocalMailbox();
  const { human } = local;
  const ana = await local.chat("ana");
  await ana.send({ to: ["human"], request: true, text: "May I?" });
  await human.send({ to: ["ana"], request: true, text: "Ship it" });
  await ana.send({ replyTo: 2, status: "needs_input", text: "Which version?" });
  await ana.send({ to: ["human"], text: "About the logo" });
  await ana.send({ replyTo: 4, text: "Blue or red?" });
  const { rows } = await loadOverview(local);
  assert.deepEqual(rows.map(({ stage, subject, question, unread }) => [stage, subject, question.text, unread]), [
    ["needs_you", "Ship it", "Which version?", [3]],
    ["needs_you", "May I?", "May I?", [1]],
    ["needs_you", "About the logo", "Blue or red?", [5]],
    ["needs_you", "About the logo", "About the logo", [4]],
  ]);
  assert.equal((await human.inbox({ peek: true })).unread, 4);

  await human.send({ replyTo: 1, status: "needs_input", text: "May you what?" });
  await human.send({ replyTo: 3, text: "2.0" });
  await human.inbox();
  assert.deepEqual(await loadStages(local), { running: [2, 1] });
  await ana.send({ replyTo: 1, to: ["human"], text: "Deploy" });
  const asked = (await loadOverview(local, { state: "needs_you" })).rows;
  assert.deepEqual(asked.map(({ question, additions }) => [question.text, additions[0].text]), [["May I?", "Deploy"]]);
});

Deno.test("a failure stays listed after any number of successes, and a truncated count is marked", async () => {
  await using local = await openLocalMailbox();
  const [lead, bob] = [await local.chat("lead"), await local.chat("bob")];
  const sent = await Promise.all(
    createRange(MAX_OVERVIEW_COMPLETIONS + 2).map(() => lead.send({ to: ["bob"], request: true })),
  );
  await bob.send({ replyTo: 1, status: "failed" });
  await Promise.all(sent.slice(1).map(({ id }) => bob.send({ replyTo: id, status: "done" })));
  const { counts, incomplete } = await loadOverview(local);
  assert.deepEqual([counts.failed, counts.finished, incomplete], [1, MAX_OVERVIEW_COMPLETIONS, ["finished"]]);
});

Deno.test("the overview filters by project, chat and state, pages each row once, and rejects a typo", async () => {
  await using local = await openLocalMailbox();
  const [shop, blog] = [await local.chat("lead", { project: "shop" }), await local.chat("lead", { project: "blog" })];
  await local.chat("api", { project: "shop" });
  for (const _ of createRange(5)) await shop.send({ to: ["api"], request: true });
  await blog.send({ to: ["human"], request: true });
  await blog.send(JOB);
  assert.deepEqual(await loadStages(local, {}, { project: "blog" }), { needs_you: [6], queued: [7] });
  assert.deepEqual(await loadStages(local, { chat: "shop/lead" }), { queued: [5, 4, 3, 2, 1] });
  assert.deepEqual(await loadStages(local, { chat: "lead", state: "needs_you" }), { needs_you: [6] });

  const seen = [];
  let after;
  do {
    const page = await loadOverview(local, { state: "open", limit: 2, after });
    seen.push(...page.rows.map(({ id }) => id));
    after = page.next;
  } while (after !== undefined);
  assert.deepEqual(seen, createRange(7).reverse());
  await assert.rejects(loadOverview(local, { chat: "apo" }), { code: "unknown_chat" });
  await assert.rejects(loadOverview(local, {}, { project: "shpo" }), { code: "unknown_project" });
});

Deno.test("counting open requests reads none of them", async () => {
  await using local = await openLocalMailbox();
  const [lead] = [await local.chat("lead"), await local.chat("bob")];
  await Promise.all(createRange(300).map(() => lead.send({ to: ["bob"], request: true })));
  const { store } = local.mailbox;
  const read = store.read.bind(store);
  let messages = 0;
  const createCountingReader = (reader) => ({
    ...reader,
    get: (key) => (messages += key[0] === keys.messages[0], reader.get(key)),
  });
  store.read = (work) => read((reader) => work(createCountingReader(reader)));
  assert.equal((await loadOverview(local)).counts.queued, 300);
  assert.ok(messages > 0 && messages <= 10, `${messages} messages were read`);
});

Deno.test("a subject is the first non-empty line, without Markdown syntax", () => {
  for (
    const [text, subject] of [
      ["---\n\n> **Note:** run `deno test`", "Note: run deno test"],
      ["```sh\nrm src/**/*.ts\n```", "rm src/**/*.ts"],
      ["Is 2**3 right in f(**kwargs)?", "Is 2**3 right in f(**kwargs)?"],
      ["#14 is done", "#14 is done"],
      ["## Summary\n\nTwo bugs in `cart.ts`, e.g. rounding. Both are fixed.", "Two bugs in cart.ts, e.g. rounding."],
      ["# Review report\n**Findings:**\n1. It leaks. Badly.", "1. It leaks."],
      ["## Summary", "Summary"],
      ["Done\nThe rest follows.", "Done"],
      ["x".repeat(200), `${"x".repeat(120)}…`],
      ["", ""],
    ]
  ) assert.equal(getSubject(text), subject);
});
