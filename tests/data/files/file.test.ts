import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { listDocuments, openDocument } from "../../../lib/data/files/documents.ts";
import { readFileContent } from "../../../lib/data/files/file.ts";
import { readSource } from "../../../lib/data/reader.ts";
import { MAX_DATA_BYTES } from "../../../lib/limits.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

const readDocument = async (directory, id) => readSource(await openDocument(directory, id), {});

function writeTestFile(directory, name, content) {
  const path = join(directory, name);
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeFileSync(path, typeof content === "string" ? new TextEncoder().encode(content) : content);
  return path;
}

Deno.test("a file parses to the same value regardless of how it was saved", async () => {
  await using sandbox = createSandbox();
  const saved = [
    ["a.json", '\ufeff[\r\n\t{"n": 1.0},\r\n\t{"n": 2}\r\n]\r\n\r\n'],
    ["a.JSONL", '\ufeff{"n":1.0}\r\n\r\n  \r\n{"n":2}'],
    ["a.ndjson", '\n{"n":1.0} \r{"n":2}\r'],
    ["array.jsonl", '[{"n":1.0},{"n":2}]\n'],
    ["lines.json", '{"n":1.0}\n{\n  "n": 2\n}\n'],
    ["test.out", '{"n":1.0}\n{"n":2}\n'],
  ];
  for (const [name, content] of saved) {
    const payload = await readFileContent(writeTestFile(sandbox.project, name, content));
    assert.deepEqual(payload, { kind: "json", text: '[{"n":1.0},{"n":2}]' }, name);
  }
});

Deno.test("JSON Lines are an array even with one line or none", async () => {
  await using sandbox = createSandbox();
  assert.equal((await readFileContent(writeTestFile(sandbox.project, "one.jsonl", "{}\n"))).text, "[{}]");
  assert.equal((await readFileContent(writeTestFile(sandbox.project, "none.jsonl", "\n"))).text, "[]");
});

Deno.test("text in no structured format is kept unchanged", async () => {
  await using sandbox = createSandbox();
  for (const text of ["[INFO] started\r\n", "12\n", "", '{"a":1}\nthen words']) {
    assert.deepEqual(await readFileContent(writeTestFile(sandbox.project, "run.log", text)), { kind: "text", text });
  }
});

Deno.test("a file that cannot be read is rejected with the cause", async () => {
  await using sandbox = createSandbox();
  const large = writeTestFile(sandbox.project, "large.txt", "");
  Deno.truncateSync(large, MAX_DATA_BYTES + 1);
  const causes = [
    [writeTestFile(sandbox.project, "cut.jsonl", '{"n":1}\n\n{"n":'), /line 3/],
    [writeTestFile(sandbox.project, "cr.jsonl", '{"n":1}\r\r{"n":'), /line 3/],
    [writeTestFile(sandbox.project, "two.json", "{} {}"), /line 1, column 4/],
    [writeTestFile(sandbox.project, "empty.json", " \n"), /empty/],
    [writeTestFile(sandbox.project, "latin.json", Uint8Array.of(34, 0xe9, 34)), /Save it as UTF-8/],
    [writeTestFile(sandbox.project, "wide.json", Uint8Array.of(91, 0, 93, 0)), /Save it as UTF-8/],
    [large, /larger than 16 MiB/],
    [sandbox.project, /a directory/],
    [join(sandbox.project, "gone.json"), /does not exist/],
  ];
  for (const [path, message] of causes) await assert.rejects(readFileContent(path), { name: "AppError", message });
});

testOnPosix("a pipe is rejected without waiting for its writer", async () => {
  await using sandbox = createSandbox();
  const fifo = join(sandbox.project, "pipe");
  await new Deno.Command("mkfifo", { args: [fifo] }).output();
  await assert.rejects(readFileContent(fifo), { code: "not_a_file", message: /pipe or device/ });
});

Deno.test("documents are listed with their shape, and an invalid one affects only its own entry", async () => {
  await using sandbox = createSandbox();
  writeTestFile(sandbox.project, "report.json", '{"title":"Q1","rows":[1,2,3]}');
  writeTestFile(sandbox.project, "broken.json", "{");
  writeTestFile(sandbox.project, "cafe\u0301 menu.jsonl", '{"dish":"soup"}\n');
  writeTestFile(sandbox.project, "tests.csv", "name;ms\nlogin;12\n");
  for (const name of [".hidden.json", "notes.txt", "directory.json/inner.json"]) {
    writeTestFile(sandbox.project, name, "{}");
  }

  const [broken, ...others] = await listDocuments(sandbox.project);
  assert.match(broken.shape, /^unreadable.*line 1/);
  assert.deepEqual(others, [
    { id: "cafe\u0301 menu.jsonl", size: 16, shape: "1 item of {dish}" },
    { id: "report.json", size: 29, shape: "{title, rows[3]}" },
    { id: "tests.csv", size: 17, shape: "1 row of {name, ms}" },
  ]);
  assert.equal((await readDocument(sandbox.project, "tests")).text, '[{"name":"login","ms":12}]');
  for (const id of ["caf\u00e9 menu.jsonl", "cafe\u0301 menu"]) {
    assert.equal((await readDocument(sandbox.project, id)).text, '[{"dish":"soup"}]');
  }
});

Deno.test("a listed table has its note beside its row count", async () => {
  await using sandbox = createSandbox();
  writeTestFile(sandbox.project, "costs.csv", "name,amount\nann,10\nbob,20\nSumme,30\n");
  assert.match((await listDocuments(sandbox.project))[0].shape, /^3 rows of \{name, amount\}\. The row "Summe 30"/);
});

Deno.test("no document id resolves outside the directory, and no error shows a path", async () => {
  await using sandbox = createSandbox();
  const secret = writeTestFile(sandbox.home, "secret.json", "[1]");
  writeTestFile(sandbox.project, "broken.json", "{");
  writeTestFile(sandbox.project, ".hidden.json", "{}");
  Deno.symlinkSync(secret, join(sandbox.project, "link.json"));
  const isErrorWithoutPath = (error) => error.name === "AppError" && !error.message.includes(sandbox.root);

  const ids = [
    "../secret.json",
    "..%2fsecret.json",
    secret,
    "broken.json\0",
    "link.json",
    ".hidden.json",
    "broken",
    "",
  ];
  for (const id of ids) await assert.rejects(readDocument(sandbox.project, id), isErrorWithoutPath, id);
  assert.deepEqual((await listDocuments(sandbox.project)).map(({ id }) => id), ["broken.json"]);
  await assert.rejects(listDocuments(join(sandbox.root, "gone")), isErrorWithoutPath);
});
