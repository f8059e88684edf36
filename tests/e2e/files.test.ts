import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { MAX_DATA_BYTES, MAX_FILES, MAX_IMAGE_PIXELS, MAX_RESULT_CHARS } from "../../lib/limits.ts";
import {
  assertErrorCode,
  connectHttpChat,
  connectRemoteChat,
  connectStdioChat,
  OWNER_TOKEN,
  startServer,
} from "../support/chat.ts";
import { startDashboard } from "../support/dashboard.ts";
import { createPng } from "../support/images.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { assertFileMode } from "../support/platform.ts";

const encodeLatin1 = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));
const formatLogLine = (at) => at === 2_500 ? "\x1b[31mFAIL\x1b[0m checkout, caf\xe9" : `\x1b[32mok\x1b[0m step ${at}`;
const test = (at) => `"case ${at}, slow";${at % 10 === 0 ? "failed" : "passed"};0,${at % 9}1\r\n`;

/** The artifacts of a failed CI run. */
const REPORT = {
  "build.log": encodeLatin1(`${Array.from({ length: 3_000 }, (_, at) => formatLogLine(at + 1)).join("\n")}\nexit 1\n`),
  "tests.csv": encodeLatin1(
    `\xef\xbb\xbfname;status;seconds\r\n${Array.from({ length: 310 }, (_, at) => test(at)).join("")}`,
  ),
  "junit.xml": encodeLatin1("<script>alert(1)</script>"),
  "page.png": createPng(64, 48),
  "core dump.bin": Uint8Array.from({ length: 70_000 }, (_, at) => at * 7),
  "empty": new Uint8Array(),
};
const KINDS = ["text", "table", "text", "image", "binary", "text"];
const FAILURES = { file: "tests.csv", query: 'filter(.status == "failed") | size()' };

function writeProjectFiles(sandbox, files) {
  for (const [name, content] of Object.entries(files)) {
    Deno.writeFileSync(
      join(sandbox.project, name),
      typeof content === "string" ? new TextEncoder().encode(content) : content,
    );
  }
  return Object.keys(files);
}

const sendReport = (sandbox, ...args) =>
  sandbox.run([
    "send",
    "human",
    "CI failed",
    "--as",
    "ci",
    ...writeProjectFiles(sandbox, REPORT).flatMap((name) => ["--file", name]),
    ...args,
  ]);

async function assertExact(sandbox, id, args = [], env = {}) {
  await Promise.all(
    Object.entries(REPORT).map(async ([name, bytes]) => {
      const { stdout } = await sandbox.spawn(["read", `${id}`, "--file", name, ...args], { stdin: "null", env })
        .output();
      assert.deepEqual(stdout, bytes, name);
    }),
  );
}

Deno.test("grep never reports no match for a log that it cannot read", async () => {
  await using sandbox = createSandbox();
  const files = writeProjectFiles(sandbox, {
    "wide.log": encodeLatin1("\xff\xfeF\0A\0I\0L\0"),
    "old.log": encodeLatin1("FAIL \xee\xf8\xe8\xe1\xea\xe0"),
  });
  const chat = await connectStdioChat(sandbox, { name: "ci" });
  const { id } = await chat.send({ to: "human", text: "CI failed", files });
  await assertErrorCode(chat.read({ id, file: "wide.log", grep: "fail" }), "not_text");
  assert.match((await chat.read({ id, file: "old.log", grep: "fail" })).text, /^1:FAIL/);
});

Deno.test("files arrive with their names beside data, and each is read according to its type", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const { id } = await chat.send({
    to: "ana",
    text: "CI failed",
    data: { run: 7 },
    files: writeProjectFiles(sandbox, REPORT),
  });
  const [{ files, data }] = (await chat.inbox()).messages;
  assert.deepEqual(data, { run: 7 });
  assert.deepEqual(
    files.map(({ name, bytes, kind }) => [name, bytes, kind]),
    Object.entries(REPORT).map(([name, bytes], at) => [name, bytes.length, KINDS[at]]),
  );
  assert.match(files[0].outline, /in 3001 lines, starting "ok step 1\\n.*exit 1"$/);
  assert.match(files[1].outline, /310 rows, first: .*seconds: 0\.01/);
  assert.equal(files[2].data, "<script>alert(1)</script>");
  assert.match(files[3].outline, /PNG image, 64x48/);

  const found = await chat.read({ id, file: "build.log", grep: "fail" });
  assert.match(found.text, /^2498-ok step 2498\n.*\n2500:FAIL checkout, caf\ufffd\n/);
  assert.equal(found.note, "1 matching line in 3001 lines.");
  assert.equal((await chat.read({ id, file: "build.log", lines: -1 })).text, "exit 1\n");
  assert.equal((await chat.read({ id, ...FAILURES })).value, 31);
  assert.equal((await chat.read({ id, query: ".run" })).value, 7);
  assert.match(
    (await assertErrorCode(chat.read({ id, grep: "fail" }), "unknown_file")).message,
    /"build.log", "tests.csv"/,
  );
  await assertErrorCode(chat.read({ id, file: "other.log" }), "unknown_file");
  await assertErrorCode(chat.read({ id, ...FAILURES, grep: "x" }), "bad_arguments");
  await assertErrorCode(chat.read({ id, file: "page.png", query: "size()" }), "not_text");
  await assertExact(sandbox, id);
});

Deno.test("a model is shown each file between fences, and an image as an image", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana", output: "text", env: { TMPDIR: sandbox.root } });
  await chat.send({ to: "ana", text: "CI failed", files: writeProjectFiles(sandbox, REPORT) });
  const inbox = await chat.inbox();
  assert.match(inbox, /^file "junit.xml":\n```\n<script>.*\n```$/m);
  assert.ok(inbox.length < 2_000 && !inbox.includes("[32m"));
  const { content: [text, image] } = await chat.raw("mcpmessage_read", { id: 1, file: "page.png" });
  assert.match(text.text, /PNG image, 64x48/);
  assert.deepEqual(image, { type: "image", mimeType: "image/png", data: REPORT["page.png"].toBase64() });
});

Deno.test("a file that a model cannot view is saved privately for the lifetime of a local chat", async () => {
  await using sandbox = createSandbox();
  const files = {
    "$(core) dump.bin": REPORT["core dump.bin"],
    "cut.png": createPng(64, 48).slice(0, -9),
    "tall.png": createPng(1, MAX_IMAGE_PIXELS + 1),
  };
  const chat = await connectStdioChat(sandbox, { name: "ana", env: { TMPDIR: sandbox.root } });
  const { id } = await chat.send({ to: "ana", text: "", files: writeProjectFiles(sandbox, files) });
  const saved = await Promise.all(Object.keys(files).map((file) => chat.read({ id, file })));
  assert.deepEqual(saved.map(({ path }) => Deno.readFileSync(path)), Object.values(files));
  assert.match(saved.map(({ note }) => note).join(), /binary.*cut off.*8000 pixels/);
  assert.match(saved[0].path, /[\\/]_core_dump\.bin$/);
  assertFileMode(saved[0].path, 0o600);
  assertFileMode(dirname(saved[0].path), 0o700);
  await assertErrorCode(
    (await connectHttpChat(sandbox, await startServer(sandbox))).read({ id, file: "cut.png" }),
    "not_text",
  );
  await chat.close();
  assert.equal(existsSync(dirname(saved[0].path)), false);
});

Deno.test("a single file is the message's data, and a file that does not match its extension is still sent", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  writeProjectFiles(sandbox, { "a.json": '{ "n": [1, 2] }', "cut.json": '{"n":\n[1,' });
  await chat.send({ to: "ana", text: "whole", files: ["a.json"] });
  const { files: [{ kind, note }] } = await chat.send({ to: "ana", text: "cut", files: ["cut.json"] });
  assert.match(`${kind} ${note}`, /^text Not valid JSON at line 2/);
  const [whole] = (await chat.inbox()).messages;
  assert.deepEqual([whole.data, whole.files[0].name], [{ n: [1, 2] }, "a.json"]);
  assert.equal((await chat.read({ id: 1, query: ".n | sum()" })).value, 3);
  assert.equal((await chat.read({ id: 2 })).text, '{"n":\n[1,');
  await assertErrorCode(chat.read({ id: 2, query: "size()" }), "invalid_json");
});

Deno.test("the maximum number of files, with long names, text and data, fits one record and one result", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana", output: "text" });
  const names = Array.from({ length: MAX_FILES }, (_, at) => `${'"'.repeat(190)}${at}.json`);
  const files = writeProjectFiles(sandbox, Object.fromEntries(names.map((name) => [name, "`\x07€".repeat(99)])));
  const sent = await chat.send({ to: "ana", text: "€".repeat(20_000), data: { a: "€".repeat(11_000) }, files });
  const inbox = await chat.inbox();
  assert.ok(Math.max(sent.length, inbox.length) <= MAX_RESULT_CHARS);
  assert.equal(inbox.match(/^file "/gm).length, MAX_FILES);
});

Deno.test("an idempotency key covers the attached files", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const send = (text) =>
    chat.send({ to: "ana", text: "log", key: "k", files: writeProjectFiles(sandbox, { "a.log": text }) });
  await send("one");
  assert.equal((await send("one")).repeated, true);
  await assertErrorCode(send("two"), "key_reused");
});

Deno.test("a chat sends a review request with its diff attached", async () => {
  await using sandbox = createSandbox();
  createRepositoryFactory(sandbox).init("project");
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  await assertErrorCode(chat.send({ to: "ana", text: "Review", diff: "true" }), "no_changes");
  writeProjectFiles(sandbox, { "new.ts": "let a;\n", ".env": "SECRET=1\n" });
  assert.match((await chat.send({ to: "ana", text: "Review", diff: true })).diff_note, /\.env/);
  await chat.send({ to: "ana", text: "No diff", diff: false });
  const [asked, plain] = (await chat.inbox()).messages;
  assert.match(asked.data, /^The diff leaves out .*"\.env"\.\n\ndiff --git a\/new.ts[^]*\+let a;\n$/);
  assert.deepEqual([asked.files[0].name, plain.files], ["changes.diff", undefined]);
  for (const options of [["--diff", "HEAD", "--json"], ["--diff", "--json"], ["--json", "--diff"]]) {
    const { stdout } = await sandbox.run(["send", "ana", "Review", "--as", "ci", ...options]);
    assert.equal(JSON.parse(stdout).files[0].bytes, asked.files[0].bytes);
  }
});

Deno.test("files are sent over --remote up to the limit, and count against a token's storage until pruned", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [remote, env] = [["--remote", server.url], { MCPMESSAGE_TOKEN: OWNER_TOKEN }];
  const created = await sandbox.run(["token", "create", "ana", "--storage", "17", "--json"]);
  const chat = await connectRemoteChat(sandbox, server, { name: "ana", token: JSON.parse(created.stdout).token });
  const { id } = await chat.send({ to: "ana", text: "CI failed", files: writeProjectFiles(sandbox, REPORT) });
  assert.equal((await chat.read({ id, ...FAILURES })).value, 31);
  await assertExact(sandbox, id, remote, env);

  const large = {
    to: "ana",
    text: "large",
    files: writeProjectFiles(sandbox, { "large.bin": new Uint8Array(MAX_DATA_BYTES) }),
  };
  await chat.send(large);
  await assertErrorCode(chat.send(large), "over_quota");
  await chat.inbox();
  assert.equal((await sandbox.run(["prune", "--older-than", "0s", "--yes"])).code, 0);
  await chat.send(large);
});

Deno.test("files survive export and import, and the CLI reads their lines", async () => {
  await using sandbox = createSandbox();
  await sendReport(sandbox);
  const copy = ["--db", join(sandbox.root, "copy.kv")];
  const { stdout: exported } = await sandbox.run(["export"]);
  assert.equal((await sandbox.run(["import", "-", ...copy], { input: exported })).code, 0);
  await assertExact(sandbox, 1, copy);
  const [before, after] = await Promise.all([sandbox.run(["log"]), sandbox.run(["log", ...copy])]);
  assert.match(after.stdout, /--file/);
  assert.equal(after.stdout, before.stdout);

  const read = (...args) => sandbox.run(["read", "1", "--file", "build.log", ...args]);
  assert.equal((await read("--lines", "-2")).stdout, "ok step 3000\nexit 1\n");
  assert.match((await read("--grep", "FAIL")).stdout, /^2500:FAIL/m);
});

Deno.test("the dashboard lists files, shows images, and serves nothing else as a page", async () => {
  await using sandbox = createSandbox();
  const pages = writeProjectFiles(sandbox, { "page.html": "<p>", "not.png": '<svg onload="alert(1)"/>' });
  await sendReport(sandbox, ...pages.map((name) => `--file=${name}`));
  const { link } = await startDashboard(sandbox);
  const entry = await fetch(link, { redirect: "manual" });
  await entry.body?.cancel();
  const home = new URL(entry.headers.get("location"), link);
  const headers = { cookie: entry.headers.getSetCookie()[0].split(";")[0] };
  const get = (page, parameters) =>
    fetch(new URL(`${page}?${new URLSearchParams({ id: 1, ...parameters })}`, home), { headers });

  assert.match(await (await get("thread")).text(), /tests\.csv[^]*<img src="\.\/file\?id=1&amp;file=page\.png"/);
  assert.match(await (await get("message", { file: "junit.xml" })).text(), /"line-text">&lt;script&gt;alert/);
  assert.match(await (await get("message", FAILURES)).text(), /<pre>31</);
  assert.match(
    await (await get("message", { file: "build.log", grep: "fail" })).text(),
    />2500<\/a><\/td><td class="line-text">(<[^>]+>)*FAIL/,
  );
  for (const file of [...Object.keys(REPORT), ...pages]) {
    const response = await get("file", { file });
    const served = ["content-type", "content-disposition", "x-content-type-options"]
      .map((name) => response.headers.get(name).split(";")[0]);
    const expected = file === "page.png" ? ["image/png", "inline"] : ["application/octet-stream", "attachment"];
    assert.deepEqual(served, [...expected, "nosniff"], file);
    assert.deepEqual(await response.bytes(), Deno.readFileSync(join(sandbox.project, file)));
  }
});
