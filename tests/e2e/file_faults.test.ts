// File operations on a mailbox: copying, restoring copies, moving, linking and deleting.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { assertErrorCode, connectStdioChat, startServer } from "../support/chat.ts";
import { createFakeClock } from "../support/clock.ts";
import { createRange, drainInbox, getMessageTexts, readInboxHistory, sendMessages } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";

const connectChats = (sandbox, ...names) => Promise.all(names.map((name) => connectStdioChat(sandbox, { name })));
const send = (sandbox, text, ...args) => sandbox.run(["send", "--as", "script", "--to", "human", ...args, text]);
/** Overwrites the existing file in place, as `cp` does. */
const copyInPlace = (from, to) => Deno.writeFileSync(to, Deno.readFileSync(from));

async function runExport(sandbox, db) {
  const { code, stdout, stderr } = await sandbox.run(["export", "--db", db]);
  assert.equal(code, 0, stderr);
  return stdout.trim().split("\n").map((line) => JSON.parse(line)).flatMap(({ text }) => text ?? []);
}

const ENDINGS = {
  "commands": async (sandbox) => assert.equal((await send(sandbox, "kept")).code, 0),
  "chats that end together": async (sandbox) => {
    const all = await connectChats(sandbox, "a", "b", "c", "d");
    await all[0].send({ to: "b", text: "kept" });
    await Promise.all(all.map((chat, i) => i % 2 ? chat.close() : chat.kill("SIGTERM")));
  },
  "a server": async (sandbox) => {
    const server = await startServer(sandbox);
    await send(sandbox, "kept");
    await server.kill("SIGTERM");
  },
  "a kill and then a hook": async (sandbox) => {
    const [ana] = await connectChats(sandbox, "ana");
    await ana.send({ to: "human", text: "kept" });
    await ana.kill();
    const input = JSON.stringify({ hook_event_name: "SessionStart", session_id: "1", cwd: sandbox.project });
    await sandbox.run(["hook", "--client", "codex"], { input });
  },
};

for (const [what, use] of Object.entries(ENDINGS)) {
  testOnPosix(`after ${what}, the database file alone contains the whole mailbox`, async () => {
    await using sandbox = createSandbox();
    await use(sandbox);
    assert.equal(existsSync(`${sandbox.db}-wal`), false);
    copyInPlace(sandbox.db, join(sandbox.root, "copy.kv"));
    assert.deepEqual(await runExport(sandbox, join(sandbox.root, "copy.kv")), ["kept"]);
  });
}

/** Creates a mailbox that has changed since it was copied. Returns the copy. */
async function withOlderCopy(sandbox) {
  await send(sandbox, "in the copy");
  copyInPlace(sandbox.db, join(sandbox.root, "copy.kv"));
  await send(sandbox, "later");
  return join(sandbox.root, "copy.kv");
}

Deno.test("a copy restored while no process runs opens as the mailbox", async () => {
  await using sandbox = createSandbox();
  copyInPlace(await withOlderCopy(sandbox), sandbox.db);
  assert.equal((await send(sandbox, "anew")).code, 0);
  assert.deepEqual(await runExport(sandbox, sandbox.db), ["in the copy", "anew"]);
});

for (const state of ["running", "killed"]) {
  testOnPosix(
    `a copy restored beside the WAL of a ${state} chat acknowledges nothing until the WAL is removed`,
    async () => {
      await using sandbox = createSandbox();
      const older = await withOlderCopy(sandbox);
      const [ana] = await connectChats(sandbox, "ana");
      if (state === "killed") await ana.kill();
      copyInPlace(older, sandbox.db);
      if (state === "running") {
        assert.equal((await assertErrorCode(ana.send({ to: "human", text: "lost" }))).code, "damaged");
        await ana.close();
      }
      const { code, stdout } = await send(sandbox, "lost", "--json");
      assert.deepEqual([code, JSON.parse(stdout).error.code], [1, "damaged"]);

      for (const suffix of ["", "-wal", "-shm"]) Deno.removeSync(sandbox.db + suffix);
      copyInPlace(older, sandbox.db);
      assert.deepEqual(await runExport(sandbox, sandbox.db), ["in the copy"]);
    },
  );
}

const DAMAGE = {
  "cut short": (bytes) => bytes.subarray(0, bytes.length / 2),
  "with a page wiped": (bytes) => bytes.fill(0, 4096 * 20, 4096 * 21),
};

for (const [how, damage] of Object.entries(DAMAGE)) {
  Deno.test(`a file ${how} acknowledges nothing and is left unchanged`, async () => {
    await using sandbox = createSandbox();
    await send(sandbox, "x".repeat(100_000));
    const bytes = damage(Deno.readFileSync(sandbox.db));
    Deno.writeFileSync(sandbox.db, bytes);
    const { code, stdout } = await send(sandbox, "lost", "--json");
    assert.deepEqual([code, JSON.parse(stdout).error.code], [1, "damaged"]);
    assert.deepEqual(Deno.readFileSync(sandbox.db), bytes);
  });
}

Deno.test("a file whose mtime alone changed keeps working, in use and after a kill", async () => {
  await using sandbox = createSandbox();
  const [ana] = await connectChats(sandbox, "ana");
  await sendMessages(ana, 30, (n) => ({ to: "human", text: `${n} `.repeat(60_000) }));
  Deno.utimeSync(sandbox.db, 1, 1);
  await ana.send({ to: "human", text: "in use" });
  await ana.kill();
  Deno.utimeSync(sandbox.db, 2, 2);
  assert.equal(JSON.parse((await send(sandbox, "after", "--json")).stdout).id, 32);
});

testOnPosix("calls that fail while the directory is moved have no effect after it is restored", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await connectChats(sandbox, "ana", "bob");
  await ana.send({ to: "bob", text: "before" });
  const [directory, away] = [dirname(sandbox.db), join(sandbox.home, "away")];
  Deno.renameSync(directory, away);
  for (const call of [bob.inbox, () => ana.send({ to: "bob", text: "meanwhile" })]) {
    const { code, message } = await assertErrorCode(call());
    assert.deepEqual([code, message.startsWith("Nothing was stored.")], ["mailbox_gone", true]);
  }
  assert.equal((await assertErrorCode(ana.listChats())).code, "mailbox_gone");
  assert.equal(existsSync(directory), false);
  Deno.renameSync(away, directory);
  await ana.send({ to: "bob", text: "after" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["before", "after"]);
});

testOnPosix(
  "with the process lock files deleted, a live chat keeps its name and a dead chat's name is released",
  async () => {
    await using sandbox = createSandbox();
    const [ana, bob] = await connectChats(sandbox, "ana", "bob");
    const clock = createFakeClock(sandbox);
    await bob.kill();
    Deno.removeSync(`${sandbox.db}.run`, { recursive: true });
    const other = await connectStdioChat(sandbox, clock.options);
    assert.equal((await assertErrorCode(other.register({ name: "ana" }))).code, "name_taken");

    while (readdirSync(`${sandbox.db}.run/holders`).filter((name) => /^[\da-f-]{36}$/.test(name)).length === 0) {
      await sleep(50);
    }
    clock.shift(10_000);
    assert.equal((await assertErrorCode(other.register({ name: "ana" }))).code, "name_taken");
    await other.register({ name: "bob" });
    await ana.kill();
    await other.register({ name: "ana" });
  },
);

Deno.test("a dangling link and its target resolve to one mailbox", async () => {
  await using sandbox = createSandbox();
  const [link, target] = [join(sandbox.root, "link.kv"), join(sandbox.project, "target.kv")];
  Deno.symlinkSync(target, link);
  await connectStdioChat(sandbox, { name: "ana", args: ["--db", link] });
  for (const db of [link, target]) {
    const other = await connectStdioChat(sandbox, { args: ["--db", db] });
    assert.equal((await assertErrorCode(other.register({ name: "ana" }))).code, "name_taken");
  }
  assert.equal(existsSync(`${link}.run`), false);
});

Deno.test("a second hard link is rejected", async () => {
  await using sandbox = createSandbox();
  await send(sandbox, "kept");
  const link = join(sandbox.root, "link.kv");
  Deno.linkSync(sandbox.db, link);
  const { error } = JSON.parse((await send(sandbox, "lost", "--json", "--db", link)).stdout);
  assert.deepEqual([error.code, /hard link/.test(error.message)], ["cannot_open", true]);
  Deno.removeSync(link);
  assert.deepEqual(await runExport(sandbox, sandbox.db), ["kept"]);
});

Deno.test("a command that requires an existing mailbox rejects a mistyped path", async () => {
  await using sandbox = createSandbox();
  const db = join(sandbox.project, "no", "such.kv");
  const commands = ["inbox --as a", "log", "chats", "search a", "thread 1", "read 1", "token list", "export"];
  await Promise.all([...commands, "prune --older-than 1d --yes", "ui --no-open"].map(async (command, i) => {
    const args = command.split(" ");
    const { code, stderr } =
      await (i % 2 ? sandbox.run([...args, "--db", db]) : sandbox.run(args, { env: { MCPMESSAGE_DB: db } }));
    assert.deepEqual([code, stderr], [1, `mcpmessage: There is no mailbox at ${db}. Name it with --db.\n`], command);
  }));
  assert.deepEqual(readdirSync(sandbox.project), []);
});

const SECRET = "zq7secret";

/** Two running chats, and read mail with the secret in each location that stores text. */
async function withSecrets(sandbox) {
  const [ana, bob] = await connectChats(sandbox, "ana", "bob");
  await ana.send({ to: "bob", text: `${SECRET} `.repeat(20_000) });
  await sendMessages(ana, 300, (n) => ({ to: "bob", text: `${SECRET} ${n}` }));
  await ana.send({ to: "bob", text: SECRET, data: JSON.stringify(createRange(20_000).map(() => SECRET)) });
  await drainInbox(bob);
  await ana.send({ to: "bob", text: "unread" });
  return [ana, bob];
}

function listFilesWithSecret(sandbox) {
  const entries = readdirSync(dirname(sandbox.db), { recursive: true, withFileTypes: true });
  return entries.filter((entry) =>
    entry.isFile() && Deno.readTextFileSync(join(entry.parentPath, entry.name)).includes(SECRET)
  ).map(({ name }) => name);
}

const runPrune = (sandbox, ...args) => sandbox.run(["prune", "--older-than", "0s", "--yes", ...args]);

Deno.test("prune erases text from every file and reclaims its space while chats are running", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await withSecrets(sandbox);
  assert.ok(listFilesWithSecret(sandbox).includes("mail.kv-wal"));
  const { messages, file } = JSON.parse((await runPrune(sandbox, "--json")).stdout);
  assert.deepEqual([messages, file.obstacle, listFilesWithSecret(sandbox)], [302, undefined, []]);
  assert.ok(file.bytes_before > 1e6 && file.bytes_after < 1e5, JSON.stringify(file));
  assert.equal(Deno.statSync(sandbox.db).size + Deno.statSync(`${sandbox.db}-wal`).size, file.bytes_after);
  await ana.send({ to: "bob", text: "after" });
  assert.deepEqual(getMessageTexts(await readInboxHistory(bob)), ["unread", "after"]);
});

Deno.test("prune reports when a reader prevents erasure, and the next prune completes it", async () => {
  await using sandbox = createSandbox();
  await withSecrets(sandbox);
  {
    using reader = new DatabaseSync(sandbox.db);
    reader.exec("BEGIN; SELECT count(*) FROM kv");
    assert.match(
      (await runPrune(sandbox)).stdout,
      /^Deleted 302 messages.*still in the mailbox's files: another.*again/s,
    );
  }
  assert.match((await runPrune(sandbox)).stdout, /hold no deleted text/);
  assert.deepEqual(listFilesWithSecret(sandbox), []);
});
