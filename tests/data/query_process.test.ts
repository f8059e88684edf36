import assert from "node:assert/strict";
import { join } from "node:path";
import { createPayload } from "../../lib/data/payload_parser.ts";
import { runInQueryPool } from "../../lib/data/query/concurrency.ts";
import { readSource } from "../../lib/data/reader.ts";
import { createPayloadSource } from "../../lib/data/source.ts";
import { LARGE_DATA_BYTES, MAX_SMALL_QUERIES, MAX_WAITING_QUERIES } from "../../lib/limits.ts";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createSandbox, PRODUCT_SCRIPT_PATH } from "../support/sandbox.ts";

const BACKTRACKING = 'filter(regex(get(), "^(a+)+$"))';
const WORDS = createPayloadSource(createPayload([`${"a".repeat(60)}!`]));

Deno.test("a runaway query or pattern is terminated and blocks no other", async () => {
  const runaway = readSource(WORDS, { query: BACKTRACKING });
  assert.equal((await Promise.race([runaway, readSource(WORDS, { query: "size()" })])).text, "1");
  await Promise.all([
    assert.rejects(runaway, { code: "query_timeout" }),
    assert.rejects(readSource(WORDS, { grep: "(a+)+b" }), { code: "query_timeout" }),
  ]);
});

Deno.test("a regex that V8 cannot compile leaves the chat serving mail", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const { id } = await chat.send({ to: "ana", text: "x", data: { s: "aaab" } });
  const query = assertErrorCode(chat.read({ id, query: `regex(.s,"${"(".repeat(3000)}a${")*".repeat(3000)}")` }));
  assert.equal((await Promise.race([query, chat.send({ to: "ana", text: "meanwhile" })])).id, id + 1);
  assert.equal((await query).code, "query_timeout");
  assert.equal((await chat.read({ id, query: ".s" })).value, "aaab");
});

Deno.test("a cancelled query ends its process", async () => {
  const controller = new AbortController();
  const source = { ...WORDS, load: () => WORDS.load().finally(() => controller.abort()) };
  await assert.rejects(readSource(source, { query: BACKTRACKING }, undefined, controller), { code: "cancelled" });
});

Deno.test("concurrency is limited to one call per token, and a full queue rejects only its own token", async () => {
  const gate = Promise.withResolvers();
  const running = [];
  const submitQuery = (token, bytes = 1) => runInQueryPool(bytes, { token }, () => (running.push(token), gate.promise));
  const calls = Array.from({ length: MAX_WAITING_QUERIES + 1 }, () => submitQuery("greedy"));
  await assert.rejects(submitQuery("greedy"), { code: "overloaded" });
  calls.push(
    submitQuery("second"),
    submitQuery("third"),
    submitQuery("large", LARGE_DATA_BYTES + 1),
    submitQuery("larger", LARGE_DATA_BYTES + 2),
  );
  await new Promise((resolve) => setTimeout(resolve));
  assert.equal(MAX_SMALL_QUERIES, 2);
  assert.deepEqual(running, ["greedy", "second", "large"]);
  gate.resolve();
  await Promise.all(calls);
  await submitQuery("greedy");
});

Deno.test("if no process can be spawned, a query reports that and pagination still works", async () => {
  await using sandbox = createSandbox();
  const run = (...args) => sandbox.run(args, { denoArgs: ["--deny-run"] });
  Deno.writeTextFileSync(join(sandbox.project, "rows.json"), JSON.stringify(Array(400_000).fill(123)));
  assert.equal((await run("send", "human", "rows", "--as", "ci", "--file", "rows.json")).code, 0);
  const refused = await run("read", "1", "--query", "size()", "--json");
  assert.equal(JSON.parse(refused.stdout).error.code, "no_process");
  assert.ok(!refused.stdout.includes(PRODUCT_SCRIPT_PATH));
  assert.equal(JSON.parse((await run("read", "1")).stdout).length, 400_000);
});
