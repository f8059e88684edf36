import assert from "node:assert/strict";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { awaitSupervisorWork } from "../../../lib/mail/commands/agents/await_supervisor_work.ts";
import { endRun } from "../../../lib/mail/commands/agents/end_run.ts";
import { registerAgents } from "../../../lib/mail/commands/agents/register_agents.ts";
import { startRun } from "../../../lib/mail/commands/agents/start_run.ts";
import { handOff } from "../../../lib/mail/commands/handoff/hand_off.ts";
import { awaitReply } from "../../../lib/mail/commands/inbox/await_reply.ts";
import { requireMessage } from "../../../lib/mail/services/message_access.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { getMessage } from "../../../lib/mail/storage/messages.ts";
import { operations } from "../../../lib/operations/operations.ts";
import { AppError } from "../../../lib/util/app_error.ts";
import { createTestContext } from "../../support/call_context.ts";
import { getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

/** `old` is the chat that hands off, `next` takes over, and `lead` sends requests. */
async function createFixture() {
  const local = await openLocalMailbox();
  const user = createTestContext({ user: "interactive", isCommand: true, cwd: "/work/old" });
  const lead = await local.chat("lead", { cwd: "/work/lead" });
  return {
    ...local,
    lead,
    old: await local.chat("old", { groups: ["team"] }),
    next: await local.chat("next"),
    handOff: (input) => handOff(local.mailbox, user, { from: "old", to: "next", text: "Go on.", ...input }),
    sendRequest: async (draft) => (await lead.send({ to: ["old"], request: true, ...draft })).id,
    async addAgent() {
      const supervisor = createTestContext();
      const policy = { edits: false, groups: [], tokens: [], maxParallel: 4, maxRuns: 4, maxDepth: 2 };
      const agents = [{ name: "codex", ...policy }];
      await registerAgents(local.mailbox, supervisor, { agents, source: "agents.json", hosts: true });
      return supervisor;
    },
  };
}

const listOwedIds = async (chat) => getMessageIds(await chat.inbox({ view: "open" }));

Deno.test("a moved request is answered by its new assignee, and the move does not end its sender's wait", async () => {
  await using fixture = await createFixture();
  const { mailbox, lead, old, next } = fixture;
  const id = await fixture.sendRequest({ text: "Fix the login." });
  await old.send({ replyTo: id, status: "working" });
  const handoff = await fixture.handOff();
  assert.deepEqual([handoff.moved, await listOwedIds(old), await listOwedIds(next)], [[id], [], [id, handoff.id]]);
  const { messages } = await next.inbox();
  assert.deepEqual(getMessageIds({ messages }).slice(0, 2), [id, handoff.id]);
  assert.match(messages[1].data, /#1 from lead\n\n```\nFix the login\./);

  const readReply = () => awaitReply(mailbox, { context: lead.context, id: "call" }, { id, chat: "lead" }, 0);
  assert.partialDeepStrictEqual(await readReply(), { timed_out: true, request: { owed_by: ["next"] } });
  await assert.rejects(old.send({ replyTo: id, status: "done" }), /the user has handed #1 to another chat/);
  assert.deepEqual((await lead.send({ replyTo: id, text: "Also the logout." })).to, ["next"]);
  await next.send({ replyTo: id, status: "done", text: "Fixed." });
  assert.partialDeepStrictEqual(await readReply(), {
    reply: { from: "next", text: "Fixed." },
    request: { state: "done" },
  });
  assert.deepEqual((await lead.send({ replyTo: id, status: "open" })).answers.owed_by, ["next"]);
});

Deno.test("a claimed job moves to a chat outside its group, and an unclaimed job stays queued", async () => {
  await using fixture = await createFixture();
  const { old, next } = fixture;
  const [claimedId, queuedId] = [
    await fixture.sendRequest({ to: ["#team"] }),
    await fixture.sendRequest({ to: ["#team"] }),
  ];
  await old.claim();
  assert.deepEqual((await fixture.handOff()).moved, [claimedId]);
  await assert.rejects(old.send({ replyTo: claimedId, status: "done" }), { code: "claimed" });
  assert.equal((await next.send({ replyTo: claimedId, status: "done" })).answers.state, "done");
  assert.deepEqual(getMessageIds(await old.claim()), [queuedId]);
});

Deno.test("a held request moves, and is delivered to its new assignee when it is released", async () => {
  await using fixture = await createFixture();
  const other = await fixture.chat("other");
  const dependencyId = await fixture.sendRequest({ to: ["other"] });
  const heldId = await fixture.sendRequest({ needs: [dependencyId] });
  assert.deepEqual((await fixture.handOff()).moved, [heldId]);
  assert.ok(!getMessageIds(await fixture.next.inbox()).includes(heldId));
  await other.send({ replyTo: dependencyId, status: "done" });
  assert.deepEqual([getMessageIds(await fixture.next.inbox()), await listOwedIds(fixture.old)], [[heldId], []]);
});

Deno.test("the target's own request stays, and the source's sent requests are listed and not moved", async () => {
  await using fixture = await createFixture();
  const { id: ownId } = await fixture.next.send({ to: ["old"], request: true });
  const { id: awaitedId } = await fixture.old.send({ to: ["lead"], request: true });
  assert.partialDeepStrictEqual(await fixture.handOff(), {
    kept: [{ id: ownId, reason: "the new assignee sent it" }],
    awaited: [awaitedId],
  });
  assert.match((await fixture.next.inbox()).messages[0].text, /still open \(mail\.md\): #2\. Do not send them again/);
});

Deno.test("concurrent and repeated handoffs send one request, and other text or another target is refused", async () => {
  await using fixture = await createFixture();
  const [first, second] = await Promise.all([fixture.handOff(), fixture.handOff()]);
  const third = await fixture.handOff({ text: "" });
  assert.deepEqual([second.id, third.id, third.sent], [first.id, first.id, undefined]);
  await assert.rejects(fixture.handOff({ text: "More." }), /send --reply-to 1/);
  await assert.rejects(fixture.handOff({ to: "lead" }), /still open with another recipient/);
  assert.deepEqual((await fixture.handOff({ from: "next", to: "old" })).moved, [first.id]);
  assert.ok((await fixture.handOff({ to: "lead" })).sent);
});

Deno.test("after a store failure between two moves, the same command moves the rest", async () => {
  await using fixture = await createFixture();
  const { store } = fixture.mailbox;
  const ids = [await fixture.sendRequest(), await fixture.sendRequest()];
  const transact = store.transact.bind(store);
  store.transact = (work) =>
    transact(async (tx) => {
      if (await tx.get([...keys.owed("next"), ids[0]]) !== undefined) throw new AppError("disk_full", "Full.");
      return await work(tx);
    });
  await assert.rejects(fixture.handOff(), /#3 was sent, but only 1 of 2 .* Run the same command again/);
  store.transact = transact;
  assert.partialDeepStrictEqual(await fixture.handOff(), { id: 3, sent: undefined, moved: [ids[1]] });
  assert.deepEqual(await listOwedIds(fixture.next), [...ids, 3]);
});

Deno.test("a chat, a token, a group as TO and an empty handoff are refused", async () => {
  await using fixture = await createFixture();
  const principal = { kind: "token", name: "ci", hash: "hash", hasOwnUser: true };
  for (const context of [fixture.next.context, createTestContext({ principal, user: "interactive" })]) {
    const args = { from: "old", to: "next", text: "Go on.", files: [] };
    await assert.rejects(operations.handOff.run(fixture.mailbox, { context, id: "" }, args), { code: "forbidden" });
  }
  for (const input of [{ to: "#team" }, { to: "human" }, { to: "old" }, { text: "" }]) {
    await assert.rejects(fixture.handOff(input), { code: "bad_arguments" });
  }
});

Deno.test("an agent runs the handoff first, then each moved request with its result, in the source's directory", async () => {
  await using fixture = await createFixture();
  const { mailbox } = fixture;
  const supervisor = await fixture.addAgent();
  const id = await fixture.sendRequest();
  const handoff = await fixture.handOff({ to: "codex" });

  async function runNext(expectedId, readableId) {
    const { ready } = await awaitSupervisorWork(mailbox, { context: supervisor });
    assert.deepEqual(ready.map(({ message, workspace }) => [message, workspace.cwd]), [[expectedId, "/work/old"]]);
    const run = { id: `run ${expectedId}`, agent: "codex", message: expectedId, thread: expectedId };
    const input = await startRun(mailbox, supervisor, run);
    const context = createTestContext({ principal: { kind: "agent_run", ...run, origin: { depth: 1 } } });
    await mailbox.store.read((reader) => requireMessage(reader, context, readableId));
    await endRun(mailbox, { id: run.id, status: "done", text: `Result of ${expectedId}` });
    return input.messages.map(({ text }) => text).join("\n");
  }

  assert.match(await runNext(handoff.id, id), /started once for each/);
  assert.match(await runNext(id, handoff.id), /Take over[^]*has moved from "old"[^]*Result of 2/);
  assert.partialDeepStrictEqual((await fixture.lead.inbox()).messages.at(-1), { from: "codex", status: "done" });
});

Deno.test("a token's request does not move to an agent that the token may not start", async () => {
  await using fixture = await createFixture();
  const { store } = fixture.mailbox;
  await fixture.addAgent();
  const id = await fixture.sendRequest({ text: "TOKEN_TEXT" });
  const dispatch = { origin: { depth: 0, token: "ci" }, workspace: {} };
  await store.transact(async (tx) => tx.set(keys.message(id), { ...await getMessage(tx, id), dispatch }));
  const { moved, kept } = await fixture.handOff({ to: "codex" });
  assert.deepEqual(moved, []);
  assert.match(kept[0].reason, /has not allowed the token "ci"/);
  const { messages: [{ data }] } = await fixture.human.inbox({ view: "sent" });
  assert.match(data, /text is omitted/);
});

Deno.test("an export of a handoff imports to the same export, and a repeat then sends nothing", async () => {
  await using fixture = await createFixture();
  await fixture.sendRequest();
  await fixture.handOff();
  const listLines = (mailbox) => Array.fromAsync(exportMailbox(mailbox), (line) => `${JSON.stringify(line)}\n`);
  const filterMessages = (lines) => lines.filter((line) => line.startsWith('{"type":"message"'));
  const lines = await listLines(fixture.mailbox);
  assert.match(filterMessages(lines)[0], /"reassigned":\["old"\],"handoff_id":2/);
  await using restored = await openLocalMailbox();
  await importMailbox(restored.mailbox, new Blob(lines).stream());
  assert.deepEqual(filterMessages(await listLines(restored.mailbox)), filterMessages(lines));
  assert.equal((await handOff(restored.mailbox, restored.human.context, { from: "old", to: "next" })).sent, undefined);
});
