// What packing, outlines and queries cost, in o200k tokens (legends included), time and memory.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, parse } from "node:path";
import { encode } from "gpt-tokenizer";
import { readFileContent } from "../lib/data/files/file.ts";
import { packJson } from "../lib/data/pack/pack.ts";
import { unpackJson } from "../lib/data/pack/unpack.ts";
import { connectStdioChat } from "../tests/support/chat.ts";
import { createSandbox, PROJECT_ROOT } from "../tests/support/sandbox.ts";
import { checkAtLeast, checkAtMost, checkBelow } from "./metrics.ts";
import { createBenchmarkSandbox } from "./launch.ts";
import { computeSum, measureDuration, measureMedianDuration } from "./measure.ts";
import { readPeakRss } from "./proc.ts";

const REPORT = join(PROJECT_ROOT, "examples", "documents", "report.json");
const TOTAL_BY_CATEGORY = ".transactions | groupBy(.category) | mapValues(sum(.amount))";

const countTokens = (text) => encode(text).length;
const toPercentSaved = (ratio) => 100 * (1 - ratio);
const computeMeanSaving = (ratios) => toPercentSaved(Math.exp(computeSum(ratios.map(Math.log)) / ratios.length));

export async function run(report, bench) {
  await measureCorpus(report, bench);
  await measureExampleReport(report);
  await measureQueryTokens(report);
  await measurePackSpeed(report);
  await measureQueryMemory(report);
}

/** The tokens of a file's JSON in each form. */
async function measureTokenCosts(path) {
  const { text } = await readFileContent(path);
  const packed = packJson(text);
  assert.equal(unpackJson(packed), text);
  return {
    text,
    compact: countTokens(text),
    indented: countTokens(JSON.stringify(JSON.parse(text), null, 2)),
    packed: countTokens(packed),
  };
}

async function measureCorpus(report, bench) {
  const directory = Deno.env.get("MCPMESSAGE_CORPUS") ?? join(PROJECT_ROOT, "..", "shared", "corpus");
  const names = existsSync(directory) ? Array.from(Deno.readDirSync(directory), ({ name }) => name) : [];
  await using headroom = bench.headroom && createBenchmarkSandbox(bench, bench.headroom);
  const [ratios, theirs] = [[], []];
  for (const name of names.filter((name) => name.endsWith(".json")).sort()) {
    const { text, compact, packed } = await measureTokenCosts(join(directory, name));
    ratios.push(packed / compact);
    // Like the packer, it may keep compact JSON where its format is larger.
    if (headroom) theirs.push(Math.min(1, countTokens(await headroom.run([], { input: text })) / compact));
    report({ name: `${parse(name).name}: fewer than compact`, unit: "%", value: toPercentSaved(packed / compact) });
  }
  if (ratios.length === 0) return console.log("  No corpus: set MCPMESSAGE_CORPUS to a directory of JSON files.");
  const saving = computeMeanSaving(ratios);
  report({ name: "Corpus: fewer than compact, geometric mean", unit: "%", ...checkAtLeast(38, saving) });
  report({
    name: "Corpus: larger than compact",
    unit: "files",
    ...checkAtMost(0, ratios.filter((ratio) => ratio > 1).length),
  });
  if (!headroom) return;
  report({ name: "Corpus: the saving of Headroom's format", unit: "%", value: computeMeanSaving(theirs) });
  report({
    name: "Corpus: our saving, to Headroom's",
    unit: "x",
    ...checkAtLeast(2, saving / computeMeanSaving(theirs)),
  });
}

async function measureExampleReport(report) {
  const { compact, indented, packed } = await measureTokenCosts(REPORT);
  report({
    name: "420-row report: fewer than compact",
    unit: "%",
    ...checkAtLeast(40, toPercentSaved(packed / compact)),
  });
  report({
    name: "420-row report: fewer than indented",
    unit: "%",
    ...checkAtLeast(60, toPercentSaved(packed / indented)),
  });
}

/** Sends a file to a chat with text output, which then queries the totals. */
async function queryTotals(sandbox, text) {
  await Deno.writeTextFile(join(sandbox.project, "report.json"), text);
  const chat = await connectStdioChat(sandbox, { name: "analyst", output: "text" });
  await chat.send({ to: "analyst", text: "The report.", files: ["report.json"] });
  const inbox = await chat.inbox();
  const call = { id: 1, query: TOTAL_BY_CATEGORY };
  let answer;
  const ms = await measureDuration(async () => answer = await chat.read(call));
  assert.ok(answer.includes(JSON.parse(text).transactions[0].category));
  return { chat, ms, seen: [inbox, JSON.stringify(call), answer] };
}

async function measureQueryTokens(report) {
  await using sandbox = createSandbox();
  const { seen } = await queryTotals(sandbox, await Deno.readTextFile(REPORT));
  report({
    name: "Total by category: inbox, query and answer",
    unit: "tokens",
    ...checkAtMost(600, computeSum(seen.map(countTokens))),
  });
}

/** The example report, grown to about this many bytes of compact JSON. */
function createLargeReport(bytes) {
  const { transactions } = JSON.parse(Deno.readTextFileSync(REPORT));
  const createRow = (index) => ({ ...transactions[index % transactions.length], id: `TX-${100_000 + index}` });
  const rowBytes = JSON.stringify(transactions.map((_, index) => createRow(index))).length / transactions.length;
  return JSON.stringify({ transactions: Array.from({ length: bytes / rowBytes }, (_, index) => createRow(index)) });
}

async function measurePackSpeed(report) {
  const [small, large] = [createLargeReport(1.6e6), createLargeReport(16e6)];
  assert.ok(packJson(small).length < small.length);
  const smallMs = await measureMedianDuration(9, () => packJson(small));
  const largeMs = await measureMedianDuration(3, () => packJson(large));
  report({ name: "Packing 16 MB", unit: "MB/s", ...checkAtLeast(10, large.length / 1000 / largeMs) });
  report({ name: "Packing 16 MB against 1.6 MB", unit: "times", ...checkAtMost(12, largeMs / smallMs) });
}

async function measureQueryMemory(report) {
  await using sandbox = createSandbox();
  const { chat, ms } = await queryTotals(sandbox, createLargeReport(16e6));
  report({ name: "Total by category of 16 MB", unit: "ms", value: ms });
  report({
    name: "Sending and querying 16 MB: peak memory",
    unit: "MB",
    ...checkBelow(500, readPeakRss(chat.child.pid)),
  });
}
