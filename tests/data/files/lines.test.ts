import assert from "node:assert/strict";
import { decodePlainText, isBinary } from "../../../lib/data/files/content.ts";
import { grepText } from "../../../lib/data/files/grep.ts";
import { selectLines } from "../../../lib/data/files/lines.ts";
import { formatPayloadOutline } from "../../../lib/data/outline.ts";
import { readSource, summarizeAttachment } from "../../../lib/data/reader.ts";
import { createPayloadSource } from "../../../lib/data/source.ts";

const createLog = (count, change = {}) =>
  Array.from({ length: count }, (_, at) => `${change[at + 1] ?? `step ${at + 1}`}\n`).join("");

Deno.test("grep lists numbered matches with each context line once", () => {
  const log = createLog(20, { 1: "Error a", 3: "an ERROR\r", 12: "failed" });
  assert.deepEqual(grepText(log, "error|fail"), {
    text:
      "1:Error a\n2-step 2\n3:an ERROR\n4-step 4\n5-step 5\n--\n10-step 10\n11-step 11\n12:failed\n13-step 13\n14-step 14\n",
    note: "3 matching lines in 20 lines; the last is line 12.",
  });
  assert.equal(grepText(log, "error|fail", "12-").text, "12:failed\n13-step 13\n14-step 14\n");
  assert.deepEqual(grepText(log, "panic"), { text: "", note: "No match in 20 lines." });
});

Deno.test("grep matches a pattern both as a regex and literally", () => {
  const text = "run(a[0])\nx || y\ncode 404\nboom";
  const findLineNumbers = (pattern) => grepText(text, pattern).text.match(/^\d+(?=:)/gm)?.join();
  const lines = { "run(": "1", "a[0]": "1", "x || y": "2", "\\d{3}$": "3", "code\\|boom": "3,4", "(?i)BOOM": "4" };
  for (const [pattern, expected] of Object.entries(lines)) assert.equal(findLineNumbers(pattern), expected, pattern);
});

Deno.test("a log's tags and calls match only themselves, and grep's named classes work", () => {
  const text = "[INFO] running\n[WARN] run() took 5 s\nnot found\ncab";
  const findLineNumbers = (pattern) => grepText(text, pattern).text.match(/^\d+(?=:)/gm)?.join();
  const lines = {
    "[ERROR]": undefined,
    "[error]|[warn]": "2",
    "\\[INFO\\]": "1",
    "run()": "2",
    "^[abcd]+$": "4",
    "[[:digit:]][[:space:]]s": "2",
  };
  for (const [pattern, expected] of Object.entries(lines)) assert.equal(findLineNumbers(pattern), expected, pattern);
});

Deno.test("a match in a very long line shows only its surroundings", () => {
  const { text } = grepText(`${"😀".repeat(50_000)}a needle${"😀".repeat(50_000)}\n${"y".repeat(9_000)}`, "needle");
  assert.match(text, /^1:…(😀)+a needle(😀)+…\n2-y+…\n$/);
  assert.ok(text.length < 700);
});

Deno.test("selectLines returns a range by line numbers or from the end", () => {
  const log = createLog(5);
  const ranges = {
    "2-3": [2, 3],
    "4": [4, 4],
    "4-": [4, 5],
    "-2": [4, 5],
    "-50": [1, 5],
    "0-1": [1, 1],
    "5-9": [5, 5],
  };
  for (const [range, [first, last]] of Object.entries(ranges)) {
    const text = log.split(/^/m).slice(first - 1, last).join("");
    assert.deepEqual(selectLines(log, range), { text, note: `Lines ${first} to ${last} of 5.` }, range);
  }
  assert.equal(selectLines("a\nb", "-1").text, "b");
  assert.deepEqual(selectLines("", "-50"), { text: "", note: "It is empty." });
  for (const range of ["6-7", "3-2", "-", "end", "-0"]) {
    assert.throws(() => selectLines(log, range), { code: "bad_arguments" });
  }
});

Deno.test("decoding a log with invalid bytes strips terminal codes and keeps its lines", () => {
  const encodeLatin1 = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));
  const log = encodeLatin1(
    "\x1b[1;31mFAIL\x1b[0m caf\xe9\x1b[K\n\x1b]0;cut\n\x1b]8;;http://a\x1b\\link\x1b]8;;\x07 \0\n",
  );
  assert.equal(decodePlainText(log), "FAIL caf\ufffd\n\x1b]0;cut\nlink \0\n");
  assert.equal(isBinary(log), false);
  for (const text of ["PK\x03\x04\x14\0\0\0\b\0", "%PDF-1.7\n", "\xff\xfea\0b\0c\0"]) {
    assert.ok(isBinary(encodeLatin1(text)));
  }
});

Deno.test("a text's outline shows its size, line count, start and end within maxChars", () => {
  const text = createLog(9_000, { 9_000: "FAILED" });
  assert.match(
    formatPayloadOutline({ kind: "text", text }),
    /^89 KB of text in 9000 lines, starting "step 1\\n.*\\nFAILED"$/,
  );
  for (const maxChars of [40, 120, 300]) {
    assert.ok(formatPayloadOutline({ kind: "text", text }, maxChars).length <= maxChars);
  }
});

Deno.test("grep shows and counts every match of a one-line report", () => {
  const names = ["login", "cart", "search"];
  for (const passedCount of [0, 7, 8, 9, 200]) {
    const passed = '<testcase name="ok" time="0.1"/>'.repeat(passedCount);
    const failures = names.map((name) => `<testcase name="${name}"><failure message="${name} broke"/></testcase>`);
    const { text, note } = grepText(passed + failures.join(passed) + passed, "<failure");
    assert.equal(note, "3 matches on 1 matching line in 1 line.");
    for (const failure of failures) assert.equal(text.split(failure).length, 2, failure);
    assert.ok(text.length < 1_300);
  }
});

Deno.test("grep counts no empty match after the first, and marks a count that reached its limit", () => {
  assert.equal(grepText("a\nb\n", ".*").note, "2 matching lines in 2 lines; the last is line 2.");
  const line = "a".repeat(300_000);
  const { text, note } = grepText(line, "a");
  assert.equal(text, `1:${line}\n`);
  assert.match(note, /^At least \d+ matches on 1 matching line/);
});

Deno.test("a log with CR line endings gives the same results as with LF", async () => {
  const log = createLog(40, { 3: "\x1b]0;unterminated", 4: "\x07", 7: "", 20: "ERROR disk full" });
  const readAll = async (text) => {
    const bytes = new TextEncoder().encode(text);
    const file = { kind: "text", file: "a.log", size: bytes.length, load: () => Promise.resolve(bytes) };
    const results = [await readSource(file, {}), formatPayloadOutline({ kind: "text", text })];
    results.push(await summarizeAttachment({ name: "a.log", bytes }, { maxContentChars: 100, maxOutlineChars: 300 }));
    for (const source of [file, createPayloadSource({ kind: "text", text })]) {
      for (const selection of [{ grep: "^error.*full$" }, { lines: "-3" }, { query: "[size(), .19]" }]) {
        results.push(await readSource(source, selection));
      }
    }
    return results;
  };
  assert.deepEqual(await readAll(log.replaceAll("\n", "\r")), await readAll(log));
  assert.deepEqual(selectLines("a\rb\rc\n", "2-"), { text: "b\nc\n", note: "Lines 2 to 3 of 3." });
});

Deno.test("the CR of a progress bar ends no line in a log with LF, and hides no match", () => {
  const log = `start\n${"fetching 10%\r".repeat(500)}error: timeout\rfetching 100%\ndone\n`;
  const { text, note } = grepText(log, "^error.*timeout$");
  assert.equal(note, "1 matching line in 3 lines.");
  assert.match(text, /^1-start\n2:…[^\n]*error: timeout\rfetching 100%\n3-done\n$/);
  assert.equal(selectLines(log, "3").text, "done\n");
});
