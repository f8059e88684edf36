import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";

Deno.test("a result lists ignored arguments, except defaults filled in by a client or model", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectStdioChat(sandbox, { name: "bob", output: "text" }),
  ]);
  const extra = { attachment: "a.json", cc: ["human"], wait_for_previous: true, bcc: null };
  assert.deepEqual((await ana.send({ to: "bob", text: "hello", ...extra })).ignored, ["attachment", "cc"]);
  assert.match(await bob.send({ to: "ana", text: "hello", ...extra }), /\nIgnored .*: "attachment", "cc"\.$/);
  assert.deepEqual((await ana.inbox({ search: "hello", view: "open", wait: 5 })).ignored, ["view", "wait"]);
  assert.equal((await ana.inbox({ search: "hello", view: "all", wait: 0, peek: false })).ignored, undefined);
  assert.equal((await ana.inbox({ wait_for_previous: false })).ignored, undefined);
  assert.deepEqual((await ana.register({ name: "ana", leave: true, groups: ["a"] })).ignored, ["groups"]);

  const flood = Object.fromEntries(Array.from({ length: 1_000 }, (_, i) => [`${i}`.padEnd(1_000, "\n"), 1]));
  assert.ok((await bob.listChats(flood)).length < 2_000);
});

Deno.test("an option that cannot be applied is rejected", async () => {
  await using sandbox = createSandbox();
  const cases = [
    [["send", "human", "hi", "--as", "ci", "--data", "1", "--data", "2"], /--data was given twice/],
    [["send", "hi", "--as", "ci", "--to", "a", "--to=b"], /--to was given twice/],
    [["send", "human", "hi", "--as"], /--as needs a value\./],
    [["send", "human", "hi", "--wait", "--request"], /--wait needs a value; .* --wait=VALUE/],
    [["log", "--limit", "0"], /--limit is at least 1/],
    [["send", "human", "hi", "--as", "ci", "--db", ":memory:"], /in memory is for a server/],
    [["token", "create", "ana", "--db", ":memory:"], /in memory is for a server/],
    [["import", "--db", ":memory:"], /in memory is for a server/],
    [["agent", "add", "reviewer"], /Specify --client/],
    [["--db", "a.kv", "chats", "--db", "b.kv"], /--db was given twice/],
    [["inbox", "--as", "human", "--takeover"], /--takeover has no effect/],
    [["read", "1", "--text", "--data"], /--data has no effect/],
    [["--port", "8000"], /--port has no effect over stdio/],
    [["--transport", "http", "--wake"], /--wake has no effect over HTTP/],
    [["--max-wait", "1801"], /1 to 1800/],
  ];
  await Promise.all(cases.map(async ([args, cause]) => {
    const { code, stderr } = await sandbox.run(args);
    assert.equal(code, 2, stderr);
    assert.match(stderr, cause);
  }));
});
