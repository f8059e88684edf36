import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { connectStdioChat } from "../support/chat.ts";
import { createFakeClock, HOUR_MS } from "../support/clock.ts";
import { createRange, drainInbox, getMessageIds, readFullText, sendMessages } from "../support/mail.ts";
import { createSandbox, MAIN_SCRIPT_PATH } from "../support/sandbox.ts";
import { createConditionalTest, testOnPosix } from "../support/platform.ts";
import { waitUntil } from "../support/timeouts.ts";

const parseJsonLines = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line));
const getFileMode = (path) => Deno.statSync(path).mode & 0o777;
const connectChats = (sandbox, args, ...names) =>
  Promise.all(names.map((name) => connectStdioChat(sandbox, { name, args })));

/** The stdout of a command that must succeed. */
async function runForStdout(sandbox, args, options) {
  const { code, stdout, stderr } = await sandbox.run(args, options);
  assert.equal(code, 0, stderr);
  return stdout;
}

async function assertRefused(sandbox, args, message, options) {
  const { code, stderr } = await sandbox.run(args, options);
  assert.match(stderr, message);
  assert.equal(code, 1);
}

/** The export of a mailbox in which ana has sent bob this many messages. */
async function createExport(sandbox, count) {
  const [ana] = await connectChats(sandbox, [], "ana", "bob");
  await sendMessages(ana, count, (n) => ({ to: "bob", text: `message ${n}` }));
  return await runForStdout(sandbox, ["export"]);
}

Deno.test("export, import and export again give the same bytes, and the chats keep working", async () => {
  await using sandbox = createSandbox();
  const long = `\ud800 ${"Größe 語\n".repeat(15_000)}`;
  const rows = `[${createRange(60_000).map((n) => `{"n":${n}.0,"big":12345678901234567890}`)}]`;
  const [ana, bob] = await connectChats(sandbox, [], "ana", "bob");
  await bob.register({ name: "bob", groups: ["ops"] });
  await ana.send({ to: "#ops", text: "a job", request: true });
  await ana.send({ to: "bob", text: long });
  await drainInbox(bob);
  await bob.send({ reply_to: 1, text: "mine", status: "working" });
  await ana.send({ to: "bob", text: "rows", data: rows });
  await runForStdout(sandbox, ["token", "create", "guest"]);

  await runForStdout(sandbox, ["export", "first.jsonl"]);
  const args = ["--db", "copy.kv"];
  assert.equal(
    await runForStdout(sandbox, ["import", "first.jsonl", ...args]),
    "Imported 4 messages, 2 chats and 1 token.\n",
  );
  const first = Deno.readTextFileSync(join(sandbox.project, "first.jsonl"));
  assert.ok(await runForStdout(sandbox, ["export", ...args]) === first);
  assert.ok(parseJsonLines(first).find(({ id }) => id === 4).data.text === rows);

  const [restored] = await connectChats(sandbox, args, "bob");
  assert.deepEqual([getMessageIds(await restored.inbox()), getMessageIds(await restored.inbox({ view: "open" }))], [
    [4],
    [1],
  ]);
  assert.ok(await readFullText(restored, 2) === long);
  assert.equal((await restored.send({ reply_to: 1, text: "finished", status: "done" })).id, 5);
  assert.deepEqual(getMessageIds(await restored.thread({ id: 1 })), [1, 3, 5]);
});

Deno.test("an export during writes contains all mail up to one id and can be imported", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await connectChats(sandbox, [], "ana", "bob");
  await sendMessages(ana, 1_000, () => ({ to: "bob", text: "x".repeat(500), request: true }));
  await bob.send({ reply_to: 1_000, text: "early", status: "done" });
  // Its pipe is full, so the export blocks until the test resumes reading.
  const child = sandbox.spawn(["export"], { stderr: "null" });
  let text = "";
  for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
    if (text === "") await sendMessages(bob, 999, (n) => ({ reply_to: n, text: "late", status: "done" }));
    text += chunk;
  }
  assert.deepEqual(
    parseJsonLines(text).filter(({ type }) => type === "message").map(({ id }) => id),
    createRange(1_001),
  );
  await runForStdout(sandbox, ["import", "--db", "copy.kv"], { input: text });
  const [restored] = await connectChats(sandbox, ["--db", "copy.kv"], "bob");
  assert.deepEqual([restored.registered.unread, restored.registered.owed], [1_000, 999]);
});

Deno.test("a truncated export is rejected and leaves the mailbox empty", async () => {
  await using sandbox = createSandbox();
  const text = await createExport(sandbox, 500);
  const args = ["--db", "copy.kv"];
  for (const end of [text.length - 5, text.lastIndexOf("\n", text.length - 2) + 1, text.length >> 1]) {
    await assertRefused(sandbox, ["import", ...args], /cut short.*the mailbox is empty/, { input: text.slice(0, end) });
    assert.deepEqual(parseJsonLines(await runForStdout(sandbox, ["export", ...args])).map(({ type }) => type), [
      "mcpmessage",
      "end",
    ]);
  }
  const { messages, last_id } = JSON.parse(await runForStdout(sandbox, ["import", "--json", ...args], { input: text }));
  assert.deepEqual([messages, last_id], [500, 500]);
});

Deno.test("an import blocks the mailbox, also once it is killed, and can then be run again", async () => {
  await using sandbox = createSandbox();
  const text = await createExport(sandbox, 1_500);
  const args = ["--db", "copy.kv"];
  const child = sandbox.spawn(["import", ...args], { stdout: "null", stderr: "null" });
  const stdin = child.stdin.getWriter();
  await stdin.write(new TextEncoder().encode(text.slice(0, -100)));
  await waitUntil(
    async () => /import.*incomplete/.test((await sandbox.run(["log", ...args])).stderr),
    "the import to begin",
  );
  await assertRefused(sandbox, ["import", ...args], /Another import.*is running/, { input: text });
  child.kill("SIGKILL");
  await child.status;
  await stdin.close().catch(() => {});

  for (
    const command of [["send", "--as", "ana", "--to", "bob", "hello"], ["export"], ["prune", "--older-than", "0s"]]
  ) {
    await assertRefused(sandbox, [...command, ...args], /import.*incomplete/);
  }
  await runForStdout(sandbox, ["import", ...args], { input: text });
  assert.ok(await runForStdout(sandbox, ["export", ...args]) === text);
  assert.equal((await connectChats(sandbox, args, "bob"))[0].registered.unread, 1_500);
});

Deno.test("import leaves a mailbox that is in use untouched", async () => {
  await using sandbox = createSandbox();
  const text = await createExport(sandbox, 2);
  await assertRefused(sandbox, ["import"], /not empty/, { input: text });
  assert.equal(await runForStdout(sandbox, ["export"]), text);
});

testOnPosix("export writes a private file, overwrites nothing, and requires an existing mailbox", async () => {
  await using sandbox = createSandbox();
  await assertRefused(sandbox, ["export", "a.jsonl"], /no mailbox at/);
  await assertRefused(sandbox, ["import", "a.jsonl"], /does not exist/);
  assert.equal(existsSync(sandbox.db), false);
  await createExport(sandbox, 1);
  await runForStdout(sandbox, ["export", "a.jsonl"]);
  await runForStdout(sandbox, ["export"], { wrapper: ["sh", "-c", 'umask 022; exec "$@" > b.jsonl', "sh"] });
  await assertRefused(sandbox, ["export", sandbox.db], /exists, and was left untouched/);
  await assertRefused(sandbox, ["export", "missing/c.jsonl"], /was not written.*no such file/i);
  const files = readdirSync(sandbox.project).sort();
  assert.deepEqual(files.map((name) => [name, getFileMode(join(sandbox.project, name))]), [["a.jsonl", 0o600], [
    "b.jsonl",
    0o600,
  ]]);
});

Deno.test("prune reports what it would delete, and deletes it only with --yes", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await connectChats(sandbox, [], "ana", "bob");
  await ana.send({ to: "bob", text: "read" });
  await ana.send({ to: "bob", text: "owed", request: true });
  await bob.inbox();
  await ana.send({ to: "bob", text: "unread" });
  const clock = createFakeClock(sandbox);
  clock.shift(49 * HOUR_MS);
  const runPrune = (...args) => runForStdout(sandbox, ["prune", "--older-than", ...args], clock.options);

  assert.match(await runPrune("2d"), /^Would delete 1 message from .*\n.*1 unread, 1 in open requests.*\n.*--yes/);
  assert.equal(JSON.parse(await runPrune("50h", "--yes", "--json")).messages, 0);
  assert.deepEqual(getMessageIds(await bob.inbox({ view: "all" })), [1, 2, 3]);
  assert.match(await runPrune("2d", "--yes"), /^Deleted 1 message /);
  assert.deepEqual(getMessageIds(await bob.inbox({ view: "all" })), [2, 3]);
});

Deno.test("an age with an ambiguous unit and --remote are usage errors", async () => {
  await using sandbox = createSandbox();
  const ages = [[], ["--older-than", "30"], ["--older-than", "6M"], ["--older-than=-1d"]];
  for (const args of [...ages.map((age) => ["prune", "--yes", ...age]), ["export", "--remote", "http://127.0.0.1:1"]]) {
    const { code, stderr } = await sandbox.run(args);
    assert.equal(code, 2, stderr);
  }
});

createConditionalTest("Linux", "script")("a slow import shows its progress on a terminal, and erases it", async () => {
  await using sandbox = createSandbox();
  Deno.writeTextFileSync(join(sandbox.project, "a.jsonl"), await createExport(sandbox, 25));
  // A line every 100 ms, for as long as the import takes them.
  const slowly = 'while read -r line; do printf "%s\\n" "$line"; [ -e copy.kv ] || sleep 2; sleep 0.1; done < a.jsonl';
  const { stdout } = await new Deno.Command("script", {
    args: ["-qec", `${slowly} | "$DENO" run -A "$MAIN" import --db copy.kv`, "/dev/null"],
    cwd: sandbox.project,
    clearEnv: true,
    env: { ...sandbox.env, DENO: Deno.execPath(), MAIN: MAIN_SCRIPT_PATH },
  }).output();
  const screen = new TextDecoder().decode(stdout).split("\r\x1b[K");
  assert.match(stripVTControlCharacters(screen[1]), /^Importing \d+% \(#\d+ of #25\)$/);
  assert.match(screen.at(-1), /^Imported 25 messages/);
});
