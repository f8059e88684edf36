import assert from "node:assert/strict";
import { buildLineView } from "../../../lib/data/views/line_view.ts";

const buildView = (text, selector) => buildLineView(text, "build.log", { unit: "lines", ...selector });
const LOG = Array.from({ length: 2_000 }, (_, index) => `${index % 10 === 0 ? "ERROR" : "ok"} ${index + 1}\r\n`).join(
  "",
);

Deno.test("a page of lines contains the selected line, which is clamped to the text", () => {
  for (const [line, expected] of [[0, 1], [1, 1], [501, 501], [2_000, 2_000], [9_999, 2_000]]) {
    const { rows, selectedLine } = buildView(LOG, { line });
    assert.deepEqual([selectedLine, rows.length], [expected, 500]);
    assert.match(rows.find(({ number }) => number === expected).parts[0], new RegExp(` ${expected}$`));
  }
});

Deno.test("a page of matches has each match with its context, and a selected line has its adjacent matches", () => {
  const { rows, range } = buildView(LOG, { unit: "matches", grep: "error", from: 100 });
  assert.deepEqual(rows.slice(0, 6).map(({ number }) => number), [999, 1_000, 1_001, 1_002, 1_003, 1_009]);
  assert.deepEqual([rows[2].parts, range.total], [["", "ERROR", " 1001"], 200]);
  assert.deepEqual(buildView(LOG, { grep: "error", line: 11 }).matches, { count: 200, previousLine: 1, nextLine: 21 });
  const adjacentRows = buildView("a\na\nb\na\n", { unit: "matches", grep: "a" }).rows;
  assert.deepEqual(adjacentRows.map(({ parts }) => parts.join("")), ["a", "a", "b", "a"]);
});

Deno.test("adjacent matches form one highlight, and an empty match none", () => {
  assert.deepEqual(buildView("a12b3", { grep: "\\d" }).rows[0].parts, ["a", "12", "b", "3", ""]);
  assert.deepEqual(buildView("abc", { grep: "^" }).rows[0].parts, ["abc"]);
});

Deno.test("a long line is shortened around its match, and its pages of characters contain all of it", () => {
  const line = `x${"😀".repeat(60_000)}needle${"y".repeat(1_000)}`;
  const [{ parts, start }] = buildView(line, { unit: "matches", grep: "needle" }).rows;
  assert.deepEqual([parts[1], start > 0, parts[0].isWellFormed()], ["needle", true, true]);
  const pages = [0, 50_000, 100_000].map((from) =>
    buildView(line, { unit: "characters", line: 1, from }).rows[0].parts[0]
  );
  assert.ok(pages.join("") === line && pages.every((page) => page.isWellFormed()));
});

Deno.test("a page of long lines with many matches is bounded", () => {
  const { rows } = buildView(`${"ab".repeat(5_000)}\n`.repeat(600), { grep: "a" });
  assert.ok(JSON.stringify(rows).length < 300_000);
});
