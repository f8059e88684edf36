import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { connectHttpChat, connectStdioChat, startServer } from "../support/chat.ts";
import { collectLines } from "../support/lines.ts";
import { createRange, getMessageIds, getMessageTexts, sendMessages } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { createConditionalTest, testOnPosix } from "../support/platform.ts";
import { withTimeout } from "../support/timeouts.ts";

/** Runs commands that must succeed, on the sandbox's file or through a server on it. */
async function createCliRunner(sandbox, where = "local") {
  const server = where === "remote" ? await startServer(sandbox) : undefined;
  const env = server ? { MCPMESSAGE_URL: server.url, MCPMESSAGE_TOKEN: server.token } : {};
  const run = (args, options) => sandbox.run(args, { env, ...options });

  async function text(args, options) {
    const { code, stdout, stderr } = await run(args, options);
    assert.equal(code, 0, stderr);
    return stdout;
  }

  return { env, run, text, json: async (args, options) => JSON.parse(await text([...args, "--json"], options)) };
}

const parseJsonLines = (text) => ({ messages: text.trimEnd().split("\n").map((line) => JSON.parse(line)) });

for (const where of ["local", "remote"]) {
  Deno.test(`a script sends a request, waits for it, and reads the thread (${where})`, async () => {
    await using sandbox = createSandbox();
    const [cli, bob] = await Promise.all([createCliRunner(sandbox, where), connectStdioChat(sandbox, { name: "bob" })]);
    const input = "from stdin\r\nwith é and 🙂\n";
    const data = '{"id":12345678901234567890,"2":1.0,"1":null}';
    const asking = cli.json(["send", "bob", "--as", "ci", "--request", "--data", data, "--wait", "40"], { input });
    const [request] = (await bob.inbox({ wait: 40 })).messages;
    assert.deepEqual([request.from, request.text, request.request], ["ci", input, true]);
    await bob.send({ reply_to: 1, text: "built", status: "done" });
    assert.equal((await asking).reply.text, "built");

    await bob.send({ to: "ci", text: "your turn", request: true });
    assert.deepEqual(getMessageTexts(await cli.json(["inbox", "--as", "ci", "--peek"])), ["your turn"]);
    assert.match(await cli.text(["inbox", "--as", "ci"]), /#3 +bob → ci.*\n.*your turn/);
    assert.deepEqual(getMessageTexts(await cli.json(["inbox", "--as", "ci"])), []);
    assert.match(await cli.text(["send", "--reply-to", "#3", "--status", "done", "all", "green", "--as", "ci"]), /#4/);

    assert.deepEqual(getMessageTexts(await cli.json(["thread", "4"])), ["your turn", "all green"]);
    assert.deepEqual(getMessageIds(await cli.json(["search", "GREEN", "all"])), [4]);
    assert.equal(await cli.text(["read", "1", "--data"]), `${data}\n`);
    assert.equal(await cli.text(["read", "1", "--text"]), input);
    assert.equal(await cli.text(["read", "1", "--query", ".id"]), "12345678901234567890\n");
    const { chats } = await cli.json(["chats", "--all"]);
    assert.deepEqual(chats.slice(0, 2).map(({ name, status }) => [name, status]), [["bob", "active"], [
      "ci",
      "inactive",
    ]]);
    assert.deepEqual(getMessageTexts(await bob.inbox()), ["all green"], "looking has marked nothing");
  });

  testOnPosix(`log --follow shows each message once, marks none, and stops on Ctrl-C (${where})`, async () => {
    await using sandbox = createSandbox();
    const [cli, ana, bob] = await Promise.all([
      createCliRunner(sandbox, where),
      connectStdioChat(sandbox, { name: "ana" }),
      connectStdioChat(sandbox, { name: "bob" }),
    ]);
    await ana.send({ to: "bob", text: "before" });
    const child = sandbox.spawn(["log", "--follow", "--json"], { env: cli.env });
    const [shown, errors] = [collectLines(child.stdout), collectLines(child.stderr)];
    await withTimeout(shown.find(/before/), "the earlier mail");
    await sendMessages(ana, 450, (n) => ({ to: "bob", text: `live ${n}` }));
    await withTimeout(shown.find(/"id":451\b/), "the last live message");
    child.kill("SIGINT");
    assert.equal((await withTimeout(child.status, "log to stop")).code, 0, errors.text());

    assert.deepEqual(getMessageIds(parseJsonLines(shown.text())), createRange(451));
    assert.deepEqual(
      getMessageIds(parseJsonLines(await cli.text(["log", "--json", "--after", "0"]))),
      createRange(451),
    );
    assert.deepEqual(getMessageIds(parseJsonLines(await cli.text(["log", "--json", "--limit", "2"]))), [450, 451]);
    assert.equal((await bob.register({ name: "bob" })).unread, 451);
  });

  Deno.test(`a token is shown once, stored as a hash, listed and revoked (${where})`, async () => {
    await using sandbox = createSandbox();
    const [cli, server] = await Promise.all([createCliRunner(sandbox, where), startServer(sandbox)]);
    const { name, token } = await cli.json(["token", "create", "bob"]);
    assert.equal(name, "bob");
    const bob = await connectHttpChat(sandbox, server, { name, token });
    const listed = await cli.text(["token", "list"]);
    assert.ok(listed.startsWith("bob") && !listed.includes(token));
    for (const path of [sandbox.db, `${sandbox.db}-wal`]) assert.ok(!Deno.readTextFileSync(path).includes(token));
    assert.equal((await cli.run(["token", "create", "bob.tests"])).code, 1);
    const asBob = { env: { MCPMESSAGE_URL: server.url, MCPMESSAGE_TOKEN: token } };
    assert.match((await cli.run(["token", "create", "cy"], asBob)).stderr, /owner/);

    await cli.text(["token", "revoke", "bob"]);
    await assert.rejects(bob.inbox(), /revoked/);
    assert.deepEqual((await cli.json(["token", "list"])).tokens, []);
  });
}

Deno.test("concurrent scripts that send under one name all succeed", async () => {
  await using sandbox = createSandbox();
  const cli = await createCliRunner(sandbox);
  const sent = await Promise.all(createRange(6).map((n) => cli.json(["send", "human", `build ${n}`, "--as", "ci"])));
  assert.deepEqual(sent.map(({ id }) => id).sort(), createRange(6));
});

Deno.test("an error exits with 1 and a usage error with 2, each with one line of output", async () => {
  await using sandbox = createSandbox();
  await connectStdioChat(sandbox, { name: "backend" });
  const cases = [
    [1, ["send", "backnd", "hello", "--as", "ci"], /"backend"/],
    [1, ["send", "human", "hello", "--as", "backend"], /held/],
    [1, ["send", "backend", "hello", "--as", "ci", "--data", "{oops"], /JSON/],
    [1, ["send", "backend", "hello", "--as", "ci", "--file", "missing.json"], /missing\.json/],
    [1, ["send", "backend", "--as", "ci"], /UTF-8/, new Uint8Array([0x63, 0x61, 0x66, 0xe9])],
    [1, ["send", "backend", "--as", "ci"], /256 KiB/, new Uint8Array(50 * 2 ** 20).fill(0x78)],
    [1, ["thread", "7"], /#7/],
    [2, ["send", "backend", "hello"], /--as/],
    [2, ["inbox"], /--as/],
    [2, ["inbox", "--as", "ci", "--wait", "soon"], /--wait/],
    [2, ["thread"], /id/i],
    [2, ["search"], /words/],
    [2, ["token", "make", "bob"], /create/],
    [2, ["log", "--folow"], /--folow/],
    [2, ["sned"], /sned/],
  ];
  for (const [expected, args, cause, input] of cases) {
    const { code, stdout, stderr } = await sandbox.run(args, { input });
    assert.deepEqual([code, stdout], [expected, ""], `${args.join(" ")}: ${stderr}`);
    assert.match(stderr, /^mcpmessage: [^\n]+\n$/);
    assert.match(stderr, cause);
  }
  assert.equal(JSON.parse((await sandbox.run(["thread", "1", "--json"])).stdout).error.code, "unknown_message");
});

Deno.test("each mail command has help with an example, and help creates no mailbox", async () => {
  await using sandbox = createSandbox();
  const cli = await createCliRunner(sandbox);
  const overview = await cli.text(["--help"]);
  await Promise.all(["send", "inbox", "thread", "read", "chats", "log", "search", "token"].map(async (name) => {
    assert.match(overview, new RegExp(`^ +${name} `, "m"));
    assert.match(await cli.text([name, "--help"]), new RegExp(`Example: mcpmessage ${name}`));
  }));
  assert.match(await cli.text(["--version"]), /^mcpmessage \d+\.\d+\.\d+\n$/);
  assert.ok(!existsSync(join(sandbox.home, ".mcpmessage")));
});

Deno.test("terminal escapes in a body, data, a description or a directory are escaped", async () => {
  await using sandbox = createSandbox();
  const cli = await createCliRunner(sandbox);
  const nasty = "look\x1b[2J\x1b]0;title\x07\x9b31m\rover\b\u202e\x7f";
  const cwd = join(sandbox.home, nasty);
  Deno.mkdirSync(cwd);
  const ana = await connectStdioChat(sandbox, { name: "ana", register: { description: nasty }, cwd });
  const text = `${nasty}\n#2  boss → human`;
  await ana.send({ to: "human", text, data: { [nasty]: nasty } });

  const commands = [
    ["inbox", "--as", "human", "--peek"],
    ["thread", "1"],
    ["read", "1", "--text"],
    ["read", "1", "--data"],
    ["log"],
    ["search", "look"],
    ["chats"],
    ["inbox", "--as", "ana"],
  ];
  for (const args of commands) {
    for (const { stdout, stderr } of await Promise.all([cli.run(args), cli.run([...args, "--json"])])) {
      assert.match(stdout + stderr, /look/, args.join(" "));
      assert.doesNotMatch(stdout + stderr, /[^\P{Cc}\n]|\u202e/u, args.join(" "));
      if (args[0] !== "read") assert.doesNotMatch(stdout, /^#2/m, "a body passes for a header");
    }
  }
  assert.deepEqual(getMessageTexts(await cli.json(["thread", "1"])), [text]);
});

createConditionalTest("Linux", "script")(
  "in a terminal the command line is human, and has colour unless NO_COLOR is set",
  async () => {
    await using sandbox = createSandbox();
    const [cli, bob] = await Promise.all([createCliRunner(sandbox), connectStdioChat(sandbox, { name: "bob" })]);
    // util-linux's `script` runs a command line on a pseudo-terminal. No word here holds a quote.
    const wrapper = ["sh", "-c", `exec script -qec "$(printf "'%s' " "$@")" /dev/null`, "sh"];
    await cli.text(["send", "bob", "hello"], { wrapper });
    assert.deepEqual((await bob.inbox()).messages.map(({ from }) => from), ["human"]);
    assert.ok((await cli.text(["log"], { wrapper })).includes("\x1b["));
    assert.ok(!(await cli.text(["log"], { wrapper, env: { NO_COLOR: "1" } })).includes("\x1b"));
  },
);

Deno.test("a command exits silently when its stdout is closed", async () => {
  await using sandbox = createSandbox();
  await sendMessages(
    await connectStdioChat(sandbox, { name: "ana" }),
    100,
    () => ({ to: "human", text: "x".repeat(5_000) }),
  );
  const child = sandbox.spawn(["log", "--after", "0", "--follow"], { isFresh: true });
  await child.stdout.cancel();
  const errors = collectLines(child.stderr);
  assert.equal((await withTimeout(child.status, "log to stop")).code, 0);
  await errors.done;
  assert.equal(errors.text(), "");
});
