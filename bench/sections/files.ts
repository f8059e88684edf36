// What it costs to read attached logs and tables, and to query data of unusual shapes.
import assert from "node:assert/strict";
import { join } from "node:path";
import { encode } from "gpt-tokenizer";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { checkAtMost, checkBelow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { computeSum, measureDuration, measureMedianDuration } from "../measure.ts";
import { readPeakRss } from "../proc.ts";

const MB = 1e6;
const FAILURE = "AssertionError: expected 200, got 502";
const BY_SUITE = 'filter(.status == "failed") | groupBy(.suite) | mapValues(sum(.seconds))';

/** Pieces joined until they hold this many bytes. */
function joinToSize(bytes, piece, separator) {
  const pieces = [];
  for (let size = 0; size < bytes - 300;) size += pieces[pieces.push(piece(pieces.length)) - 1].length + 1;
  return pieces.join(separator);
}

function generateLog(bytes) {
  const formatLine = (at) =>
    `\x1b[2m2026-03-01T10:${at % 50 + 10}:07Z\x1b[0m \x1b[32mok\x1b[0m orders/case_${at} (${at % 97} ms)`;
  const half = joinToSize(bytes / 2, formatLine, "\n");
  return `${half}\n\x1b[31m${FAILURE}\x1b[0m\n    at checkout.test.ts:88\n${half}\n1 test did not pass\n`;
}

function generateTable(bytes) {
  const formatRow = (at) =>
    `${at},suite_${at % 40},"case ${at}, slow",${at % 31 ? "passed" : "failed"},${at % 977}.25,00${at % 89}`;
  return `id,suite,name,status,seconds,code\n${joinToSize(bytes, formatRow, "\n")}\n`;
}

/** Each is the piece that is repeated, the brackets around all, and a query that visits every piece. */
const UNUSUAL = {
  "tiny arrays": [(at) => `[${at % 10}]`, "[]", "sum(.0)"],
  "distinct tiny arrays": [(at) => `[${at}]`, "[]", "sum(.0)"],
  "nested tiny arrays": [(at) => `[[[${at % 100}]]]`, "[]", "sum(.0.0.0)"],
  "distinct keys": [(at) => `"${at.toString(36)}":1`, "{}", "values() | sum()"],
  "objects with distinct keys": [(at) => `{"${at.toString(36)}":1}`, "[]", "sum(size())"],
};

export async function run(report, bench) {
  await measureSmallQuery(report, bench);
  await measureLogs(report, bench);
  await measureTables(report, bench);
  for (const [name, [piece, [open, close], query]] of Object.entries(UNUSUAL)) {
    await using sandbox = createBenchmarkSandbox(bench);
    const chat = await receiveFile(sandbox, "data.json", open + joinToSize(16 * MB, piece, ",") + close);
    const { megabytes } = await measureCall(chat, () => chat.read({ id: 1, query }));
    report({ name: `Query on 16 MB of ${name}: peak memory`, unit: "MB", ...checkBelow(500, megabytes) });
  }
}

/** Returns a chat with text output, to which another chat has sent this file. */
async function receiveFile(sandbox, file, text) {
  await Deno.writeTextFile(join(sandbox.project, file), text);
  const [reader, sender] = await Promise.all(
    ["reader", "ci"].map((name) => connectStdioChat(sandbox, { name, output: "text" })),
  );
  await sender.send({ to: "reader", text: "The build failed.", files: [file] });
  return reader;
}

/** The time of a call, and the peak memory of the chat and its query's process together. */
async function measureCall(chat, call) {
  let megabytes = 0;
  const timer = setInterval(() => megabytes = Math.max(megabytes, readPeakRss(chat.child.pid)), 10);
  const ms = await measureDuration(call).finally(() => clearInterval(timer));
  return { ms, megabytes };
}

async function measureSmallQuery(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const chat = await receiveFile(sandbox, "small.json", "[1,2,3]");
  const ms = await measureMedianDuration(9, () => chat.read({ id: 1, query: "sum()" }));
  report({ name: "A small query", unit: "ms", ...checkBelow(100, ms) });
}

async function measureLogs(report, bench) {
  const times = [];
  for (const bytes of [MB, 10 * MB]) {
    await using sandbox = createBenchmarkSandbox(bench);
    const chat = await receiveFile(sandbox, "build.log", generateLog(bytes));
    const call = { id: 1, grep: "error|fail" };
    const seen = [await chat.inbox(), JSON.stringify(call), await chat.read(call)];
    assert.ok(seen[2].includes(FAILURE));
    times.push(await measureMedianDuration(7, () => chat.read(call)));
    if (bytes === MB) continue;
    const tokens = computeSum(seen.map((text) => encode(text).length));
    report({ name: "The failure in a 10 MB log: inbox and one read", unit: "tokens", ...checkAtMost(600, tokens) });
  }
  report({ name: "grep on a 10 MB log", unit: "ms", ...checkAtMost(150, times[1]) });
  report({ name: "grep on 10 MB against 1 MB", unit: "times", ...checkAtMost(12, times[1] / times[0]) });
}

async function measureTables(report, bench) {
  const times = [];
  for (const bytes of [MB, 10 * MB]) {
    await using sandbox = createBenchmarkSandbox(bench);
    const chat = await receiveFile(sandbox, "tests.csv", generateTable(bytes));
    const runQuery = async () => assert.match(await chat.read({ id: 1, query: BY_SUITE }), /suite_39/);
    const { megabytes } = await measureCall(chat, runQuery);
    times.push(await measureMedianDuration(3, runQuery));
    if (bytes > MB) report({ name: "Query on 10 MB of CSV: peak memory", unit: "MB", ...checkAtMost(500, megabytes) });
  }
  report({ name: "Query on 10 MB of CSV", unit: "ms", ...checkAtMost(1500, times[1]) });
  report({ name: "Query on 10 MB of CSV against 1 MB", unit: "times", ...checkAtMost(12, times[1] / times[0]) });
}
