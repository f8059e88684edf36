import assert from "node:assert/strict";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createRange, getMessageIds, getMessageTexts, sendMessages, testWithMailbox } from "../support/mail.ts";
import { createSeededRandom } from "../support/random.ts";
import { createSandbox } from "../support/sandbox.ts";

const MEMBER = { register: { groups: ["workers"] } };
const claimJob = (chat, id) => chat.send({ reply_to: id, text: "mine", status: "working" });

/** Every page of a view. */
async function readView(chat, name) {
  const messages = [];
  for (let more = true; more;) {
    const page = await chat.inbox({ view: name, after: messages.at(-1)?.id ?? 0, limit: 200 });
    messages.push(...page.messages);
    more = page.more;
  }
  return { messages };
}

testWithMailbox(
  "a group address reaches its members, and * reaches all active chats except the sender",
  async (mail) => {
    const [ana, bob, cy, dee] = await Promise.all([
      mail.chat("ana", MEMBER),
      mail.chat("bob", { register: { groups: '["#Workers", "night"]' } }),
      mail.chat("cy"),
      mail.chat("dee"),
    ]);
    await dee.close();
    assert.deepEqual((await cy.listChats()).chats.find(({ name }) => name === "bob").groups.length, 2);
    await cy.send({ to: ["#workers", "bob"], text: "to the group" });
    await ana.send({ to: "*", text: "to all" });
    assert.match(
      (await assertErrorCode(cy.send({ to: "#wrkers", text: "to nobody" }), "unknown_group")).message,
      /wrkers/,
    );
    await bob.register({ name: "bob", groups: ["night"] });
    await cy.send({ to: "#workers", text: "after bob has left it" });

    assert.deepEqual(getMessageTexts(await ana.inbox()), ["to the group", "after bob has left it"]);
    assert.deepEqual(getMessageTexts(await bob.inbox()), ["to the group", "to all"]);
    assert.deepEqual(getMessageTexts(await cy.inbox()), ["to all"]);
    assert.equal((await mail.chat("dee")).registered.unread, 0);
  },
);

testWithMailbox("a job has one worker, who can release it", async (mail) => {
  const [boss, bob, cy] = await Promise.all([mail.chat("boss"), mail.chat("bob", MEMBER), mail.chat("cy", MEMBER)]);
  const { id } = await boss.send({ to: "#workers", text: "fix the build", request: true });
  const offered = async () => [getMessageIds(await readView(bob, "open")), getMessageIds(await readView(cy, "open"))];
  assert.deepEqual(await offered(), [[id], [id]]);

  await claimJob(bob, id);
  assert.match((await assertErrorCode(claimJob(cy, id), "claimed")).message, /bob/);
  assert.match(
    (await assertErrorCode(cy.send({ reply_to: id, text: "fixed", status: "done" }), "claimed")).message,
    /bob/,
  );
  assert.deepEqual(await offered(), [[id], []]);

  await bob.send({ reply_to: id, text: "beyond me", status: "rejected" });
  assert.deepEqual(await offered(), [[], [id]]);
  await cy.send({ reply_to: id, text: "fixed", status: "done" });
  assert.deepEqual(await offered(), [[], []]);
  const [job] = (await boss.inbox({ view: "sent" })).messages;
  assert.deepEqual([job.state, job.claimed_by], ["done", "cy"]);
});

Deno.test("16 processes race for 500 jobs, and a claim outlives its process until the job is reopened", async () => {
  await using sandbox = createSandbox();
  const boss = await connectStdioChat(sandbox, { name: "boss" });
  const workers = await Promise.all(
    createRange(16).map((n) => connectStdioChat(sandbox, { name: `worker-${n}`, ...MEMBER })),
  );
  await sendMessages(boss, 500, (n) => ({ to: "#workers", text: `job ${n}`, request: true }));

  const random = createSeededRandom(16);
  const winners = new Map();
  const losses = [];
  await Promise.all(workers.map(async (worker) => {
    // Sixteen workers claim the ten oldest queued jobs, so their claims keep conflicting.
    for (let after = 0;;) {
      const { messages } = await worker.inbox({ view: "open", after, limit: 10 });
      if (messages.length === 0) return;
      const offered = messages.filter(({ state }) => state === "open");
      after = offered.length > 0 ? offered[0].id - 1 : messages.at(-1).id;
      if (offered.length === 0) continue;
      const { id } = random.pick(offered);
      const lost = await claimJob(worker, id).then(() => undefined, (error) => error);
      if (lost) losses.push([id, lost.message]);
      else winners.set(id, [...winners.get(id) ?? [], worker.name]);
    }
  }));

  const jobs = (await readView(boss, "sent")).messages;
  assert.deepEqual(getMessageIds({ messages: jobs }), createRange(500));
  for (const { id, claimed_by } of jobs) assert.deepEqual(winners.get(id), [claimed_by]);
  assert.ok(losses.length > 0, "the workers did race");
  for (const [id, message] of losses) assert.match(message, new RegExp(`${winners.get(id)}\\b`));
  const listClaimedJobIds = ({ name }) => jobs.filter(({ claimed_by }) => claimed_by === name).map(({ id }) => id);
  for (const worker of workers) {
    assert.deepEqual(getMessageIds(await readView(worker, "open")), listClaimedJobIds(worker));
  }

  const job = random.pick(jobs);
  const claimer = workers.find(({ name }) => name === job.claimed_by);
  await claimer.kill();
  const restarted = await connectStdioChat(sandbox, { name: claimer.name });
  assert.deepEqual(getMessageIds(await readView(restarted, "open")), listClaimedJobIds(claimer));

  await restarted.kill();
  const [abandoned] = (await boss.inbox({ view: "sent", after: job.id - 1, limit: 1 })).messages;
  assert.deepEqual(abandoned.owed_by, [{ name: claimer.name, status: "inactive" }]);
  const other = workers.find((worker) => worker !== claimer);
  await assertErrorCode(claimJob(other, job.id), "claimed");
  await boss.send({ reply_to: job.id, text: "anyone else?", status: "open" });
  assert.ok(getMessageIds(await readView(other, "open")).includes(job.id));
  await claimJob(other, job.id);
  assert.equal((await boss.thread({ id: job.id })).messages[0].claimed_by, other.name);
});
