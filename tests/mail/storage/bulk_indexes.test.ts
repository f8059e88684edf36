// The bulk indexes give the same results regardless of their progress.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { INDEX_EVERY, indexUpTo } from "../../../lib/mail/storage/bulk_indexes.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { listChatMessageIds } from "../../../lib/mail/storage/message_ids.ts";
import { searchMessages } from "../../../lib/mail/commands/history/search_messages.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { createRange, getMessageIds, sendMessages } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const COUNT = 2 * INDEX_EVERY + 100;
const isAnas = (id) => id % 7 === 0 || id % INDEX_EVERY <= 1;
const ANAS = createRange(COUNT).filter(isAnas);

const listSentIds = ({ mailbox }, name, range = {}) =>
  mailbox.store.read((reader) => listChatMessageIds(reader, name, ["sent"], range));

async function createExportStream({ mailbox }) {
  return new Blob(await Array.fromAsync(exportMailbox(mailbox), (line) => `${JSON.stringify(line)}\n`));
}

async function populateMailbox(local) {
  const [ana, bob] = [await local.chat("Ana"), await local.chat("bob")];
  await Promise.all(createRange(COUNT).map((id) => (isAnas(id) ? ana : bob).send({ to: ["bob"], text: `word${id}.` })));
  return { ana, bob };
}

Deno.test("a range of a chat's sent mail is the same before, across and after the end of the index", async () => {
  await using local = await openLocalMailbox();
  // Indexing that is in progress prevents sends from starting more.
  local.mailbox.indexing = Promise.resolve();
  const { ana } = await populateMailbox(local);
  const bound = fc.option(fc.nat(COUNT + 1), { nil: undefined });
  const range = fc.record({
    after: bound,
    before: bound,
    limit: fc.integer({ min: 1, max: 60 }),
    reverse: fc.boolean(),
  });

  for (const indexed of [0, 1, INDEX_EVERY, 300, COUNT]) {
    await indexUpTo(local.mailbox, indexed);
    const property = fc.asyncProperty(range, async ({ after = 0, before = Infinity, limit, reverse }) => {
      const within = ANAS.filter((id) => id > after && id < before);
      const found = await listSentIds(local, "ana", { after, before, limit, reverse });
      assert.deepEqual(found, (reverse ? within.reverse() : within).slice(0, limit));
    });
    await fc.assert(property, { seed: 11, numRuns: 40 });
    assert.deepEqual(getMessageIds(await ana.inbox({ view: "sent", limit: 30 })), ANAS.slice(-30));
  }
});

Deno.test("two concurrent indexers index each message once", async () => {
  await using local = await openLocalMailbox();
  const { ana } = await populateMailbox(local);
  await Promise.all([indexUpTo(local.mailbox, COUNT), indexUpTo(local.mailbox, COUNT - 50)]);
  assert.deepEqual(await listSentIds(local, "Ana"), ANAS);
  assert.deepEqual(getMessageIds(await searchMessages(local.mailbox, ana.context, { search: "word55", limit: 50 })), [
    ...createRange(10).map((n) => 560 - n),
    55,
  ]);
});

Deno.test("mail that is pruned while it is being indexed stays in no index", async () => {
  await using local = await openLocalMailbox();
  local.mailbox.indexing = Promise.resolve();
  const { bob } = await populateMailbox(local);
  while ((await bob.inbox({ limit: 200 })).more);

  const { store } = local.mailbox;
  const [hasRead, pruned] = [Promise.withResolvers(), Promise.withResolvers()];
  const transact = (work) => (hasRead.resolve(), pruned.promise.then(() => store.transact(work)));
  const late = indexUpTo({ ...local.mailbox, store: { ...store, transact } }, COUNT);
  await hasRead.promise;
  assert.equal((await pruneMailbox(local.mailbox, { before: local.clock.ms + 1, confirmed: true })).messages, COUNT);
  pruned.resolve();
  await late;
  assert.deepEqual([await listSentIds(local, "ana"), await store.listBytes(keys.segments, {})], [[], []]);
});

Deno.test("an import that fails while indexing leaves no entries that affect the next import", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const { ana } = await populateMailbox(local);
  const exported = await createExportStream(local);
  const { store } = copy.mailbox;
  let failures = 1;
  async function transact(work) {
    if (await store.read((reader) => reader.get(keys.indexed)) && failures-- > 0) throw new Error("The disk broke.");
    return store.transact(work);
  }
  const failing = { ...copy.mailbox, store: { ...store, transact } };
  await assert.rejects(importMailbox(failing, exported.stream()), /Nothing was imported/);

  await importMailbox(copy.mailbox, exported.stream());
  assert.deepEqual(await listSentIds(copy, "ana"), ANAS);
  assert.deepEqual(getMessageIds(await searchMessages(copy.mailbox, ana.context, { search: "word7." })), [7]);
});

Deno.test("a command whose send triggers indexing completes it before exiting", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await sendMessages(ana, INDEX_EVERY - 1, () => ({ to: "human", text: "filler" }));
  await sandbox.run(["send", "--as", "human", "--to", "ana", "the last"]);
  await using local = await openLocalMailbox(sandbox.db);
  assert.equal(await local.mailbox.store.read((reader) => reader.get(keys.indexed)), INDEX_EVERY);
});

Deno.test("an import that is replaced while it indexes writes nothing into its successor's indexes", async () => {
  await using copy = await openLocalMailbox();
  const exports = [];
  for (const name of ["ana", "bob"]) {
    await using local = await openLocalMailbox();
    await (await local.chat(name)).send({ to: [name] });
    exports.push(await createExportStream(local));
  }
  const { store } = copy.mailbox;
  const [hasRead, replaced] = [Promise.withResolvers(), Promise.withResolvers()];
  // Only the indexer reads stored messages during an import that goes well.
  async function read(work) {
    const result = await store.read(work);
    if (result?.[0]?.value?.from) await (hasRead.resolve(), replaced.promise);
    return result;
  }
  const first = importMailbox({ ...copy.mailbox, store: { ...store, read } }, exports[0].stream());
  await hasRead.promise;
  async function* streamSecondImport() {
    replaced.resolve();
    await assert.rejects(first, { code: "import_replaced" });
    yield* exports[1].stream();
  }
  await importMailbox(copy.mailbox, streamSecondImport());
  assert.deepEqual([await listSentIds(copy, "ana"), await listSentIds(copy, "bob")], [[], [1]]);
});
