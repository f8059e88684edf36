import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createRange, getMessageIds, getMessageTexts, readInboxHistory, startLongPoll } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { canMountTmpfs, mountSmallDisk } from "../support/small_disk.ts";
import { createConditionalTest, testOnPosix } from "../support/platform.ts";

const mountTest = createConditionalTest(["a mount in a user namespace", canMountTmpfs()]);

function assertOneLine({ code, stdout, stderr }, cause) {
  assert.deepEqual([code, stdout], [1, ""], stderr);
  assert.match(stderr, /^mcpmessage: [^\n]+\n$/);
  assert.match(stderr, cause);
}

const NOT_MAILBOXES = {
  "a text file": [/not a mailbox/, (path) => Deno.writeTextFileSync(path, "my notes\n")],
  "another SQLite database": [/not a mailbox/, (path) => {
    const db = new DatabaseSync(path);
    db.exec("CREATE TABLE messages (body TEXT); INSERT INTO messages VALUES ('mine')");
    db.close();
  }],
  "another program's Deno KV": [/not a mailbox/, async (path) => {
    using kv = await Deno.openKv(path);
    await kv.set(["users", 1], { name: "someone" });
  }],
  "a newer format": [/format 999.*upgrade/i, async (path) => {
    using kv = await Deno.openKv(path);
    await kv.set(["mcpmessage", "format"], new TextEncoder().encode("999"));
  }],
};

for (const [kind, [cause, make]] of Object.entries(NOT_MAILBOXES)) {
  Deno.test(`--db naming ${kind} gets a one-line error, and the file is unchanged`, async () => {
    await using sandbox = createSandbox();
    const path = join(sandbox.project, "given.db");
    await make(path);
    const before = Deno.readFileSync(path);
    assertOneLine(await sandbox.run(["--db", path]), cause);
    assertOneLine(await sandbox.run(["chats", "--db", path]), cause);
    assert.ok(Buffer.from(before).equals(Deno.readFileSync(path)), "the file has changed");
  });
}

Deno.test("--db naming a directory or an unwritable path gets a one-line error", async () => {
  await using sandbox = createSandbox();
  // Permissions do not restrict root, but no user can create a directory inside a file.
  const file = join(sandbox.project, "notes.txt");
  Deno.writeTextFileSync(file, "my notes\n");
  assertOneLine(await sandbox.run(["--db", join(file, "mail.kv")]), /notes\.txt.*--db/);
  assertOneLine(await sandbox.run(["--db", sandbox.project]), /project.*--db/);
  assert.equal(Deno.readTextFileSync(file), "my notes\n");
});

Deno.test("--db overrides the environment, and ~, a relative path and a link resolve to one mailbox", async () => {
  await using sandbox = createSandbox();
  const env = { MCPMESSAGE_DB: "~/project/shared.kv" };
  const ana = await connectStdioChat(sandbox, { name: "ana", env });
  Deno.symlinkSync(join(sandbox.project, "shared.kv"), join(sandbox.root, "link.kv"));
  const [bob, cy, apart] = await Promise.all([
    connectStdioChat(sandbox, { name: "bob", args: ["--db", "shared.kv"] }),
    connectStdioChat(sandbox, { name: "cy", args: ["--db", join(sandbox.root, "link.kv")] }),
    connectStdioChat(sandbox, { name: "ana", env, args: ["--db", ":memory:"] }),
  ]);
  await ana.send({ to: "*", text: "one mailbox" });
  for (const chat of [bob, cy]) assert.deepEqual(getMessageTexts(await chat.inbox()), ["one mailbox"]);
  await assertErrorCode(apart.send({ to: "bob", text: "another mailbox" }), "unknown_chat");
  assert.throws(() => Deno.statSync(sandbox.db), Deno.errors.NotFound);
});

for (
  const [what, path] of [["file", (sandbox) => sandbox.db], [
    "directory",
    (sandbox) => join(sandbox.home, ".mcpmessage"),
  ]]
) {
  testOnPosix(
    `with the mailbox's ${what} deleted in use, nothing is acknowledged, and a new one starts clean`,
    async () => {
      await using sandbox = createSandbox();
      const ana = await connectStdioChat(sandbox, { name: "ana" });
      await ana.send({ to: "human", text: "before" });
      Deno.removeSync(path(sandbox), { recursive: true });
      assert.match(
        (await assertErrorCode(ana.send({ to: "human", text: "into the void" }), "mailbox_gone")).message,
        /deleted/,
      );
      assert.match((await assertErrorCode(ana.inbox(), "mailbox_gone")).message, /deleted/);

      const bob = await connectStdioChat(sandbox, { name: "bob" });
      assert.match(
        (await assertErrorCode(ana.send({ to: "human", text: "into the old file" }), "mailbox_gone")).message,
        /deleted/,
      );
      assert.equal((await bob.send({ to: "human", text: "anew" })).id, 1);
      await ana.close();
      const again = await connectStdioChat(sandbox, { name: "ana" });
      assert.deepEqual(getMessageTexts(await again.thread({ id: 1 })), ["anew"]);
    },
  );
}

testOnPosix("a lost change notification delays a wait but loses no mail", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectStdioChat(sandbox, { name: "bob" }),
  ]);
  const bells = `${sandbox.db}.run/bells`;
  const waiting = await startLongPoll(bob, "inbox", { wait: 50 });
  // A file replaces the directory, so no notification file can be written, watched or recreated.
  Deno.removeSync(bells, { recursive: true });
  Deno.writeTextFileSync(bells, "");
  await ana.send({ to: "bob", text: "unannounced" });
  const started = Date.now();
  assert.deepEqual(getMessageTexts(await waiting.result), ["unannounced"]);
  assert.ok(Date.now() - started < 40_000, "the mail was found only when the wait ran out");

  Deno.removeSync(bells);
  const next = await startLongPoll(bob, "inbox");
  await ana.send({ to: "bob", text: "announced" });
  assert.deepEqual(getMessageTexts(await next.result), ["announced"]);
});

testOnPosix("with the write lock and process lock files deleted, writers lose and duplicate nothing", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectStdioChat(sandbox, { name: "bob" }),
  ]);
  Deno.removeSync(`${sandbox.db}.run`, { recursive: true });
  const cy = await connectStdioChat(sandbox, { name: "cy" });
  await Promise.all([ana, cy].map(async (chat) => {
    for (const n of createRange(100)) await chat.send({ to: "bob", text: `${chat.name} ${n}` });
  }));
  const all = await readInboxHistory(bob);
  assert.deepEqual(getMessageIds(all), createRange(200));
  assert.equal(new Set(getMessageTexts(all)).size, 200);
});

mountTest(
  "a full disk at startup gets a one-line error, and the mailbox works once space is freed",
  async () => {
    await using sandbox = createSandbox();
    const disk = await mountSmallDisk(sandbox, 2);
    disk.fill();
    assertOneLine(await sandbox.run([], disk.options), /full|space/i);

    disk.free();
    const ana = await connectStdioChat(sandbox, { name: "ana", ...disk.options });
    assert.equal((await ana.send({ to: "human", text: "room at last" })).id, 1);
  },
);

mountTest("on a full disk nothing is acknowledged that is not stored, even in mid-payload", async () => {
  await using sandbox = createSandbox();
  const disk = await mountSmallDisk(sandbox, 12);
  const start = (name) => connectStdioChat(sandbox, { name, ...disk.options });
  const [ana, bob] = await Promise.all([start("ana"), start("bob")]);
  const acknowledged = [];
  const send = async (text, data) => {
    await ana.send({ to: "bob", text, data });
    acknowledged.push(text);
  };

  await send("before");
  disk.fill();
  const full = await assertErrorCode((async () => {
    for (const n of createRange(5_000)) await send(`squeezed in ${n}`);
  })());
  assert.match(full.message, /nothing was stored.*full/i);
  assert.deepEqual(getMessageTexts(await readInboxHistory(bob)), acknowledged, "mail can still be looked at");

  disk.free();
  await send("with room again");
  const payload = await assertErrorCode(
    send("more than the disk holds", JSON.stringify(["x".repeat(15 * 2 ** 20)])),
    "disk_full",
  );
  assert.match(payload.message, /nothing was stored.*full/i);

  await Promise.all([ana.kill(), bob.kill()]);
  disk.grow(40);
  const all = await readInboxHistory(await start("bob"));
  assert.deepEqual(getMessageTexts(all), acknowledged);
  assert.deepEqual(getMessageIds(all), createRange(acknowledged.length));
});

for (const isChatRunning of [true, false]) {
  const condition = isChatRunning ? "a chat is running" : "no process is running";
  mountTest(`prune frees space on a disk that the mailbox has filled while ${condition}`, async () => {
    await using sandbox = createSandbox();
    const disk = await mountSmallDisk(sandbox, 32);
    const connectChat = () => connectStdioChat(sandbox, { name: "ana", ...disk.options });
    const ana = await connectChat();
    const data = JSON.stringify(["x".repeat(500_000)]);
    for (const n of createRange(8)) await ana.send({ to: "human", text: `old ${n}`, data });
    assert.equal((await sandbox.run(["inbox", "--as", "human"], disk.options)).code, 0);
    const keptIds = [];
    await assertErrorCode(
      (async () => {
        while (true) keptIds.push((await ana.send({ to: "human", text: "unread", data })).id);
      })(),
      "disk_full",
    );
    if (!isChatRunning) await ana.close();
    disk.fill();

    const { stdout, stderr } = await sandbox.run(["prune", "--older-than", "0s", "--yes", "--json"], disk.options);
    assert.equal(stderr, "");
    const { messages, kept_unread, file } = JSON.parse(stdout);
    assert.deepEqual([messages, kept_unread, file.obstacle], [8, keptIds.length, undefined]);
    assert.ok(file.bytes_before - file.bytes_after > 3e6, stdout);
    const sender = isChatRunning ? ana : await connectChat();
    assert.equal((await sender.send({ to: "human", text: "after", data })).id, keptIds.at(-1) + 1);
  });
}
