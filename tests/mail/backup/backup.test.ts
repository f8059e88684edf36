import assert from "node:assert/strict";
import * as fc from "fast-check";
import { join } from "node:path";
import { listUnreferencedBlobs, writeBlob } from "../../../lib/kv/blob.ts";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { listChats } from "../../../lib/mail/commands/chats/list_chats.ts";
import { readLog } from "../../../lib/mail/commands/history/read_log.ts";
import { readThread } from "../../../lib/mail/commands/history/read_thread.ts";
import { searchMessages } from "../../../lib/mail/commands/history/search_messages.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { getCounters } from "../../../lib/mail/storage/counters.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/clock.ts";
import { createRange, getMessageIds } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const formatJsonLines = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const exportLines = ({ mailbox }) => Array.fromAsync(exportMailbox(mailbox));
const exportText = async (local) => formatJsonLines(await exportLines(local));
const importText = ({ mailbox }, input) => importMailbox(mailbox, new Blob([input]).stream());
const pruneAll = ({ mailbox, clock }, confirmed = true) => pruneMailbox(mailbox, { before: clock.ms + 1, confirmed });
const listStoredIds = async (local) =>
  (await exportLines(local)).filter(({ type }) => type === "message").map(({ id }) => id);

/** Every key of a mailbox file, but for the store's own and the format's. */
async function listKeys(path) {
  using kv = await Deno.openKv(path);
  const entries = await Array.fromAsync(kv.list({ prefix: [] }));
  return entries.map(({ key }) => key.join("/")).filter((key) => !["head", "mcpmessage/format"].includes(key));
}

/** One of each thing that an export holds. */
async function populateMailbox(local, largeChars = 30_000) {
  const ana = await local.chat("Ana", { description: "backend", conversation: "c-1", cwd: "/srv/api" });
  const [bob] = await Promise.all(["bob", "Zoë"].map((name) => local.chat(name, { groups: ["ops"] })));
  await createToken(local.mailbox, "guest");
  const job = await ana.send({ to: ["#ops"], request: true, key: "job" });
  await bob.claim();
  await bob.send({ replyTo: job.id, status: "working", data: { kind: "json", text: '{"n":1.0}' } });
  await local.human.send({ to: ["Ana", "Zoë", "human"], text: "é".repeat(largeChars) });
  await ana.send({ to: ["bob"], request: true, data: { kind: "text", text: "log\n".repeat(largeChars / 2) } });
  return { ana, bob };
}

/** The counters of each chat agree with its views. */
async function assertCountersAgree(local) {
  const { chats } = await listChats(local.mailbox, local.human.context, true);
  for (const { name, unread, owed } of chats) {
    const lists = await local.mailbox.store.read((reader) =>
      Promise.all([keys.unread(name), keys.owed(name)].map((index) => reader.list(index)))
    );
    assert.deepEqual([unread, owed], lists.map(({ length }) => length), name);
  }
}

Deno.test("an export that began before some replies shows their requests as they were", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const [bob, eve] = await Promise.all(["bob", "eve"].map((name) => local.chat(name, { groups: ["ops"] })));
  await Promise.all(createRange(450).map(() => local.human.send({ to: ["#ops"], request: true })));
  await bob.send({ replyTo: 300, status: "working" });
  await bob.send({ replyTo: 440, status: "done" });
  const before = await exportText(local);

  const lines = [];
  for await (const line of exportMailbox(local.mailbox)) {
    lines.push(line);
    if (line.type === "mcpmessage") await eve.send({ replyTo: 1, status: "done", key: "late" });
    if (line.id !== 10) continue;
    await bob.send({ replyTo: 300, status: "rejected" });
    await eve.send({ replyTo: 300, status: "done" });
    await local.human.send({ replyTo: 440, status: "open" });
    await local.human.send({ replyTo: 450, status: "cancelled" });
  }
  assert.equal(formatJsonLines(lines), before);
  await importText(copy, before);
  assert.equal((await copy.chat("bob")).registered.owed, 1);
  assert.equal((await copy.chat("eve")).registered.owed, 0);
  const queued = await copy.mailbox.store.read((reader) => reader.list(keys.queue({ name: "ops" })));
  assert.deepEqual(queued.map(({ id }) => id), createRange(450).filter((id) => id !== 300 && id !== 440));
});

Deno.test("a message that is pruned during an export is left out, and the export imports", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  for (const text of ["short", "x".repeat(30_000)]) await local.human.send({ to: ["human"], text });
  await local.human.inbox();
  const lines = [];
  for await (const line of exportMailbox(local.mailbox)) {
    lines.push(line);
    if (line.id === 1) await pruneAll(local);
  }
  assert.equal((await importText(copy, formatJsonLines(lines))).messages, 1);
  assert.equal((await copy.human.send({ to: ["human"] })).id, 3);
});

Deno.test("a restored mailbox resumes conversations, keeps its idempotency keys and wakes for the same mail", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  await populateMailbox(local);
  await importText(copy, await exportText(local));
  await assertCountersAgree(copy);
  for (const name of ["Ana", "bob", "Zoë", "human"]) {
    const [was, is] = await Promise.all(
      [local, copy].map(({ mailbox }) => mailbox.store.read((reader) => getCounters(reader, name))),
    );
    for (const field of ["unread", "owed", "newest", "urgent", "awaited", "underWay", "claimed"]) {
      assert.equal(is[field], was[field], `${name} ${field}`);
    }
  }
  const resumed = copy.connection({ conversation: "c-1" });
  const { id, chat, repeated } = await resumed.send({ to: ["#ops"], request: true, key: "job" });
  assert.deepEqual({ id, chat, repeated }, { id: 1, chat: "Ana", repeated: true });
  await assert.rejects(copy.chat("guest.1"), { code: "name_reserved" });
});

Deno.test("a message to the most recipients with the longest names is restored", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const names = createRange(200).map((n) => `${"𠀀".repeat(61)}${n}`);
  await Promise.all(names.map((name) => local.chat(name, { groups: ["all"] })));
  const data = { kind: "json", text: JSON.stringify(createRange(2_000)) };
  await local.human.send({ to: ["#all"], request: true, text: "語".repeat(9_000), data });
  const text = await exportText(local);
  await importText(copy, text);
  assert.ok(await exportText(copy) === text);
});

Deno.test("a server that was running before an import cannot use the mailbox during it", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const { ana } = await populateMailbox(local);
  await Promise.all(createRange(300).map(() => ana.send({ to: ["bob"] })));
  const lines = await exportLines(local);
  async function* streamInHalves() {
    yield new TextEncoder().encode(formatJsonLines(lines.slice(0, 250)));
    await assert.rejects(copy.chat("new"), { code: "importing" });
    await assert.rejects(copy.human.send({ to: ["bob"] }), { code: "importing" });
    await assert.rejects(createToken(copy.mailbox, "new"), { code: "importing" });
    const resumed = copy.connection({ conversation: "c-1" });
    await assert.rejects(resumed.send({ to: ["bob"] }), { code: "not_registered" });
    await assert.rejects(readLog(copy.mailbox, { context: resumed.context }, {}), { code: "importing" });
    yield new TextEncoder().encode(formatJsonLines(lines.slice(250)));
  }
  await importMailbox(copy.mailbox, streamInHalves());
  assert.ok(await exportText(copy) === formatJsonLines(lines));
});

Deno.test("without process liveness checks, a second import replaces the first, which then deletes nothing", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  await populateMailbox(local, 10);
  const text = await exportText(local);
  async function* streamAfterSecondImport() {
    await importText(copy, text);
    yield new TextEncoder().encode(text);
  }
  await assert.rejects(importMailbox(copy.mailbox, streamAfterSecondImport()), { code: "import_replaced" });
  assert.equal(await exportText(copy), text);
});

Deno.test("an import that fails late leaves no key", async () => {
  await using sandbox = createSandbox();
  const path = join(sandbox.root, "copy.kv");
  {
    await using local = await openLocalMailbox();
    await using copy = await openLocalMailbox(path);
    const { ana } = await populateMailbox(local);
    await Promise.all(createRange(500).map((n) => ana.send({ to: ["bob"], replyTo: 1, key: `k${n}` })));
    await assert.rejects(importText(copy, formatJsonLines((await exportLines(local)).slice(0, -1))), {
      code: "bad_export",
    });
    assert.equal(await copy.mailbox.store.getLastId(), 0);
  }
  assert.deepEqual(await listKeys(path), []);
});

Deno.test("an invalid line is reported with its number and cause", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  await populateMailbox(local, 10);
  const lines = await exportLines(local);
  const replaceLineFields = (number, fields) =>
    formatJsonLines(lines.with(number - 1, { ...lines[number - 1], ...fields }));
  const cases = [
    ["", /The file is empty/],
    ['{"hello":1}\n', /^Line 1: This is not an export/],
    [replaceLineFields(1, { format: 999 }), /format 999.*upgrade/],
    [replaceLineFields(1, { last_id: 3 }), /^Line 9: #4 is past/],
    [replaceLineFields(3, { name: "ANA" }), /^Line 3: The name "ANA" is there twice/],
    [replaceLineFields(8, { to: ["Ana", "nobody", "human"] }), /^Line 8: "Zoë" is in "unread_by" but not in "to"/],
    [
      replaceLineFields(7, { to: ["nobody"], unread_by: ["nobody"], urgent_for: [] }),
      /^Line 7: No line before it describes the chat "nobody"/,
    ],
    [replaceLineFields(7, { id: 1, reply_to: undefined }), /^Line 7: #1 comes after #1/],
    [replaceLineFields(6, { groups: undefined }), /^Line 6: A job has both/],
    [
      replaceLineFields(6, { request: { ...lines[5].request, needs: [2] } }),
      /^Line 6: "request.needs" refers to a message that is not before/,
    ],
    [replaceLineFields(7, { sent_at: "yesterday" }), /^Line 7: Field "sent_at"/],
    [replaceLineFields(7, { data: { kind: "json", text: "{" } }), /^Line 7: Not valid JSON/],
    [replaceLineFields(7, { text: "x".repeat(256 * 1024 + 1) }), /^Line 7: "text" exceeds 256 KiB/],
    [replaceLineFields(7, { status: "x".repeat(70_000) }), /^Line 7: .*more than one record holds/],
    [formatJsonLines(lines.toSpliced(7, 1)), /^Line 10: It counts 4 messages, but the file has 3/],
    [formatJsonLines([...lines, ...lines]), /^Line 12: It comes after the "end" line/],
    [new Uint8Array([0x1f, 0x8b, 8, 0]), /not UTF-8.*compressed/],
  ];
  for (const [input, message] of cases) await assert.rejects(importText(copy, input), { message });
  assert.equal((await importText(copy, formatJsonLines(lines))).messages, 4);
});

Deno.test("a BOM, CRLF, blank lines, decomposed names and chunk boundaries do not affect an import", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  await populateMailbox(local, 10);
  const text = await exportText(local);
  const resaved = text.trimEnd().replaceAll("\n", "\r\n\r\n").replaceAll("Zoë", "Zoe\u0308");
  const bytes = new TextEncoder().encode(`\ufeff${resaved}`);
  await importMailbox(copy.mailbox, ReadableStream.from([...bytes].map((byte) => Uint8Array.of(byte))));
  assert.equal(await exportText(copy), text);
});

Deno.test("an unterminated line is rejected before it exhausts memory", async () => {
  await using copy = await openLocalMailbox();
  let megabytes = 0;
  async function* streamEndlessLine() {
    for (const chunk = new Uint8Array(2 ** 20).fill(120); ++megabytes < 1000;) yield chunk;
  }
  await assert.rejects(importMailbox(copy.mailbox, streamEndlessLine()), {
    code: "bad_export",
    message: /line is longer/,
  });
  assert.ok(megabytes <= 100);
});

Deno.test("a corrupted export is either rejected without leftovers or gives a consistent mailbox", async () => {
  await using local = await openLocalMailbox();
  await populateMailbox(local, 10);
  const text = await exportText(local);
  const lines = text.trimEnd().split("\n").map((line) => JSON.parse(line));
  const bytes = new TextEncoder().encode(text);
  const [line, offset] = [fc.nat(lines.length - 1), fc.nat(bytes.length - 2)];
  const fields = lines.flatMap((line, i) => Object.keys(line).map((field) => [i, field]));
  const known = lines.flatMap((line) => Object.values(line));
  const value = fc.oneof(fc.constantFrom(undefined, 0, -1, 2 ** 53, "", [], ...known), fc.jsonValue({ maxDepth: 2 }));
  const damaged = fc.oneof(
    offset.map((end) => bytes.slice(0, end)),
    fc.tuple(offset, fc.nat(255)).map(([at, byte]) => bytes.with(at, byte)),
    fc.tuple(line, line).map(([a, b]) => formatJsonLines(lines.with(a, lines[b]).with(b, lines[a]))),
    fc.tuple(line, line).map(([a, b]) => formatJsonLines(lines.toSpliced(a, 0, lines[b]))),
    {
      weight: 5,
      arbitrary: fc.tuple(fc.constantFrom(...fields), value)
        .map(([[i, field], value]) => formatJsonLines(lines.with(i, { ...lines[i], [field]: value }))),
    },
  );
  const outcomes = { refused: 0, imported: 0 };
  for (
    const input of await fc.sample(fc.noBias(damaged), { seed: 6, numRuns: 400 })
  ) {
    await using copy = await openLocalMailbox();
    const empty = await exportText(copy);
    const importError = await importText(copy, input).then(() => undefined, (error) => error);
    outcomes[importError ? "refused" : "imported"]++;
    if (importError) {
      assert.match(importError.code, /^(bad_export|newer_format)$/, importError.message);
      assert.equal(await exportText(copy), empty);
      continue;
    }
    await assertCountersAgree(copy);
    await using again = await openLocalMailbox();
    await importText(again, await exportText(copy));
    assert.equal(await exportText(again), await exportText(copy));
  }
  assert.ok(outcomes.refused > 100 && outcomes.imported > 20, JSON.stringify(outcomes));
});

Deno.test("prune keeps unread mail, open requests with their replies, and what is recent", async () => {
  await using local = await openLocalMailbox();
  const { human, clock } = local;
  const [bob, eve] = [await local.chat("bob"), await local.chat("eve")];
  await human.send({ to: ["bob"] });
  await human.send({ to: ["bob", "eve"] });
  await human.send({ to: ["bob"], request: true });
  await bob.send({ replyTo: 3, status: "needs_input" });
  await human.send({ to: ["bob"], request: true });
  await bob.send({ replyTo: 5, status: "done" });
  const before = clock.ms += HOUR_MS;
  await bob.send({ replyTo: 1 });
  await Promise.all([bob.inbox(), human.inbox()]);

  const expected = { messages: 3, kept_unread: 1, kept_open: 2, orphaned_payloads: 0, chats: 0 };
  assert.deepEqual(await pruneMailbox(local.mailbox, { before, confirmed: false }), expected);
  assert.deepEqual(await listStoredIds(local), createRange(7));
  assert.deepEqual(await pruneMailbox(local.mailbox, { before, confirmed: true }), expected);
  assert.deepEqual(await listStoredIds(local), [2, 3, 4, 7]);
  await assertCountersAgree(local);
  const all = await bob.inbox({ view: "all", limit: 2 });
  assert.deepEqual([getMessageIds(all), all.more, getMessageIds(await eve.inbox())], [[2, 3], false, [2]]);
  assert.deepEqual(getMessageIds(await readThread(local.mailbox, bob.context, { id: 7 })), [7]);
});

Deno.test("pruning everything leaves no key of any message, and no id is used again", async () => {
  await using sandbox = createSandbox();
  const path = join(sandbox.root, "mail.kv");
  {
    await using local = await openLocalMailbox(path);
    await using copy = await openLocalMailbox();
    const { human, clock, mailbox } = local;
    const data = { kind: "text", text: "x".repeat(200_000) };
    await human.send({ to: ["human"], request: true, text: "y".repeat(30_000), data, key: "k" });
    await Promise.all(createRange(300).map((n) => human.send({ replyTo: 1, status: n === 1 ? "done" : undefined })));
    while ((await human.inbox({ limit: 200 })).more);
    await writeBlob(mailbox.store, "orphan", clock.ms);
    await mailbox.indexing;
    clock.ms += 24 * HOUR_MS;
    assert.deepEqual(await pruneAll(local), {
      messages: 301,
      kept_unread: 0,
      kept_open: 0,
      orphaned_payloads: 1,
      chats: 0,
    });
    await importText(copy, await exportText(local));
    assert.equal((await copy.human.send({ to: ["human"] })).id, 302);
    await assert.rejects(importText(local, await exportText(copy)), { code: "not_empty" });
  }
  assert.deepEqual(await listKeys(path), ["box/human", "indexed", "pruned", "receipts/human"]);
});

Deno.test("prune keeps the payload of an in-flight send and an unexpired idempotency key", async () => {
  await using local = await openLocalMailbox();
  const { human, clock, mailbox } = local;
  await human.send({ to: ["human"], key: "k" });
  await writeBlob(mailbox.store, "left by a crash", clock.ms);
  await writeBlob(mailbox.store, "being sent", clock.ms += HOUR_MS);
  clock.ms += MINUTE_MS;
  assert.equal((await pruneMailbox(mailbox, { before: 0, confirmed: true })).orphaned_payloads, 1);
  assert.equal((await listUnreferencedBlobs(mailbox.store, Infinity)).length, 1);
  assert.equal((await human.send({ to: ["human"], key: "k" })).repeated, true);
});

Deno.test("the search index covers an import, and prune removes only the terms of pruned mail", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  await local.chat("bob");
  const createDraft = (n) => n % 100 === 0 ? { to: ["bob"], text: "lasting" } : { to: ["human"], text: "fleeting" };
  await Promise.all(createRange(600).map((n) => local.human.send(createDraft(n))));
  while ((await local.human.inbox({ limit: 200 })).more);
  await importText(copy, await exportText(local));
  const index = async () =>
    (await copy.mailbox.store.listBytes(keys.segments, {})).map(({ value }) => new TextDecoder().decode(value)).join(
      "",
    );
  assert.equal((await index()).match(/fleeting|lasting/g).length, 600);
  await pruneAll(copy);
  assert.equal(await index(), createRange(6).map((n) => `${n}00\tlasting\x1f\n`).join(""));
  const found = await searchMessages(copy.mailbox, copy.human.context, { search: "ing" });
  assert.deepEqual(getMessageIds(found), [600, 500, 400, 300, 200, 100]);
});
