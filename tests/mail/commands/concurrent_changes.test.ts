// The behaviour of a call during concurrent changes.
import assert from "node:assert/strict";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { readInboxByKind } from "../../../lib/mail/commands/inbox/read_inbox_by_kind.ts";
import { readInbox } from "../../../lib/mail/commands/inbox/read_inbox.ts";
import { searchMessages } from "../../../lib/mail/commands/history/search_messages.ts";
import { createRange, getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";
import { countTransactionReads } from "../transaction_reads.ts";

Deno.test("replies behind much other mail, and sent mail that is not indexed, are found outside the lock", async () => {
  await using local = await openLocalMailbox();
  const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
  const asked = await ana.send({ to: ["bob"] });
  local.mailbox.indexing = Promise.resolve();
  await Promise.all(createRange(700).map(() => bob.send({ to: ["ana"] })));
  const reply = await bob.send({ replyTo: asked.id });

  const { mailbox, count } = countTransactionReads(local.mailbox);
  const call = { context: ana.context, id: "1" };
  assert.deepEqual(getMessageIds(await readInboxByKind(mailbox, call, "replies")), [reply.id]);
  assert.deepEqual(getMessageIds(await readInbox(mailbox, call, { view: "sent" })), [asked.id]);
  assert.ok(count() < 50, `${count()} records were read under the lock`);
  assert.equal((await ana.inbox({ peek: true })).unread, 700);
});

Deno.test("a search leaves out a message that is pruned while its text is loaded", async () => {
  await using local = await openLocalMailbox();
  const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
  await ana.send({ to: ["bob"], text: "needle ".repeat(10_000) });
  await bob.inbox();
  const kept = await ana.send({ to: ["bob"], text: "needle" });
  const { store } = local.mailbox;
  async function getBytes(keys) {
    await pruneMailbox(local.mailbox, { before: local.clock.ms + 1, confirmed: true });
    return store.getBytes(keys);
  }
  const mailbox = { ...local.mailbox, store: { ...store, getBytes } };
  assert.deepEqual(getMessageIds(await searchMessages(mailbox, ana.context, { search: "needle" })), [kept.id]);
});

Deno.test("a status for a pruned request and reopening a non-request are rejected", async () => {
  await using local = await openLocalMailbox();
  const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
  const asked = await ana.send({ to: ["bob"], request: true });
  await bob.inbox();
  await bob.send({ replyTo: asked.id, status: "done" });
  await ana.inbox();
  const afterword = await bob.send({ replyTo: asked.id });
  assert.equal((await pruneMailbox(local.mailbox, { before: local.clock.ms + 1, confirmed: true })).messages, 2);
  for (const status of ["open", "cancelled", "done"]) {
    await assert.rejects(ana.send({ replyTo: afterword.id, status }), {
      code: "unknown_message",
      message: /#1 has been pruned/,
    });
  }
  const note = await ana.send({ to: ["bob"] });
  await assert.rejects(ana.send({ replyTo: note.id, status: "open" }), { code: "bad_status" });
  assert.deepEqual((await ana.send({ replyTo: afterword.id })).to, ["bob"]);
});
