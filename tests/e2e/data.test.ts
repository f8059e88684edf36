import assert from "node:assert/strict";
import { join } from "node:path";
import { unpackJson } from "../../lib/data/pack/unpack.ts";
import { MAX_RESULT_CHARS } from "../../lib/limits.ts";
import { readAllPages } from "../data/pages.ts";
import { assertErrorCode, connectHttpChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";

const rows = Array.from(
  { length: 3000 },
  (_, id) => ({ id, category: ["food", "rent", "travel"][id % 3], amount: 0.1 }),
);
const TOTALS = ".rows | groupBy(.category) | mapValues(sum(.amount))";
const EXACT = '{"b":1.0,"2":12345678901234567890,"1":-0}';

const writeProjectFile = (sandbox, name, text) => Deno.writeTextFileSync(join(sandbox.project, name), text);

Deno.test("pack and unpack restore a file exactly, by path and by pipe", async () => {
  await using sandbox = createSandbox();
  const lines = [...rows.slice(0, 50).map((row) => JSON.stringify(row)), EXACT, '"\\u001b[2J \\u202e"'];
  const saved = `\ufeff${lines.join("\r\n\r\n")}\r\n`;
  writeProjectFile(sandbox, "rows.jsonl", saved);

  const [byPath, byPipe] = await Promise.all([
    sandbox.run(["pack", "rows.jsonl"]),
    sandbox.run(["pack"], { input: saved }),
  ]);
  assert.match(byPath.stdout, /^Packed JSON.*\n\[52 rows: /);
  assert.equal(byPipe.stdout, byPath.stdout);
  writeProjectFile(sandbox, "rows.packed", byPath.stdout);
  const restored = await Promise.all([
    sandbox.run(["unpack", "rows.packed"]),
    sandbox.run(["unpack"], { input: byPath.stdout }),
    sandbox.run(["pack", "--no-compression", "rows.jsonl"]),
  ]);
  for (const { stdout } of restored) assert.equal(stdout, `[${lines.join(",")}]\n`);
});

Deno.test("pack reports the position of a JSON syntax error", async () => {
  await using sandbox = createSandbox();
  const { code, stdout, stderr } = await sandbox.run(["pack"], { input: '{"a":\n  NaN}' });
  assert.deepEqual([code, stdout], [1, ""]);
  assert.match(stderr, /line 2, column 3/);
});

Deno.test("a large file arrives as an outline and answers a query", async () => {
  await using sandbox = createSandbox();
  writeProjectFile(sandbox, "report.json", JSON.stringify({ rows }, null, 2));
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, output: "text" })),
  );
  await ana.send({ to: "bob", text: "The report.", files: ["report.json"] });

  const inbox = await bob.inbox();
  assert.match(inbox, /3000 items.*category/);
  assert.ok(inbox.length < 1000);
  assert.ok((await bob.read({ id: 1, query: TOTALS })).includes('{"food":100,"rent":100,"travel":100}'));
  assert.match(
    (await assertErrorCode(bob.read({ id: 1, query: ".rows | sum(.cost)" }))).message,
    /id, category, amount/,
  );
});

Deno.test("a message's data is paged to its last row without loss", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const large = await chat.send({ to: "ana", text: "rows", data: rows });
  const pages = await readAllPages((cursor) => chat.read({ id: large.id, cursor }));
  assert.ok(pages.length > 1);
  assert.deepEqual(pages.flatMap(({ value }) => value), rows);

  const { id } = await chat.send({ to: "ana", text: "exact", data: EXACT });
  assert.ok((await chat.raw("mcpmessage_read", { id })).content[0].text.includes(EXACT));
});

Deno.test("a chat attaches nothing from outside its project, and nothing at all over HTTP", async () => {
  await using sandbox = createSandbox();
  Deno.writeTextFileSync(join(sandbox.home, "private.json"), "[1]");
  writeProjectFile(sandbox, "report.json", "[2]");
  const local = await connectStdioChat(sandbox, { name: "ana" });
  const remote = await connectHttpChat(sandbox, await startServer(sandbox), { name: "bob" });
  await assertErrorCode(local.send({ to: "bob", text: "x", files: ["../private.json"] }), "forbidden_path");
  await assertErrorCode(remote.send({ to: "bob", text: "x", files: ["report.json"] }), "forbidden_path");
  assert.deepEqual((await remote.inbox()).messages, []);
});

Deno.test("documents are listed, queried and paged, and packed unless that is turned off", async () => {
  await using sandbox = createSandbox();
  writeProjectFile(sandbox, "année 2026.json", JSON.stringify({ rows }));
  writeProjectFile(sandbox, "short.json", JSON.stringify(rows.slice(0, 700)));
  const args = ["--documents", sandbox.project];
  const [program, model, plain] = await Promise.all([
    connectStdioChat(sandbox, { args }),
    connectStdioChat(sandbox, { args, output: "text" }),
    connectStdioChat(sandbox, { args: [...args, "--no-compression"], output: "text" }),
  ]);
  const read = (chat, more) => chat.call("read_document", { document_id: "année 2026.json", ...more });

  assert.match(await model.call("list_documents"), /année 2026\.json.*rows\[3000\]/);
  assert.deepEqual((await read(program, { query: TOTALS })).value, { food: 100, rent: 100, travel: 100 });
  const pages = await readAllPages((cursor) => read(program, { cursor }));
  assert.deepEqual(pages.flatMap(({ value }) => value.rows), rows);
  await assertErrorCode(read(program, { document_id: "../project/short.json" }), "unknown_document");

  const whole = await read(model, { document_id: "short.json" });
  assert.ok(whole.length <= MAX_RESULT_CHARS);
  assert.deepEqual(JSON.parse(unpackJson(whole.match(/Packed JSON.*\n\]/s)[0])), rows.slice(0, 700));
  assert.ok((await read(plain, { query: ".rows | limit(50)" })).includes(JSON.stringify(rows.slice(0, 50))));
});
