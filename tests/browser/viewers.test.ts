import assert from "node:assert/strict";
import { createAdditionDiff, createMultiFileDiff, MIXED_DIFF } from "../support/diffs.ts";
import { createPng } from "../support/images.ts";
import { navigateToPage, waitForElement } from "./browser.ts";
import { createViewerFixture, PHONE_VIEWPORT } from "./viewer_fixture.ts";

const dashboard = createViewerFixture();
const { followLink, isInViewport, listTexts, openMessage, submitField } = dashboard;

const createLines = (count, formatLine) => Array.from({ length: count }, (_, i) => `${formatLine(i + 1)}\n`).join("");
const listCells = (rowSelector) =>
  dashboard.page.locator(rowSelector).evaluateAll((rows) =>
    rows.map(({ cells }) => [...cells].map((cell) => cell.textContent))
  );
const getStyle = (selector, property) =>
  dashboard.page.locator(selector).first().evaluate(
    (element, property) => getComputedStyle(element)[property],
    property,
  );

/** Returns the x coordinate of each of `characters`, at its first occurrence in the element. */
const listPositions = (selector, characters) =>
  dashboard.page.locator(selector).first().evaluate((element, characters) =>
    [...characters].map((character) => {
      const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      while (walker.nextNode() && !walker.currentNode.data.includes(character));
      const [range, index] = [new Range(), walker.currentNode.data.indexOf(character)];
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + 1);
      return [...range.getClientRects()].at(-1).left;
    }), characters);

async function assertLeftToRight(selector, characters) {
  const positions = await listPositions(selector, characters);
  assert.deepEqual(positions, positions.toSorted((a, b) => a - b), selector);
}

Deno.test("a diff lists its files with counts, and shows coloured lines with both line numbers", async () => {
  const id = await dashboard.sendMessage({ files: { "changes.diff": MIXED_DIFF } });
  await navigateToPage(dashboard.page, `thread?id=${id}`);
  await followLink("Open the diff");
  assert.deepEqual(await listTexts(".change-list a"), [
    "src/total.ts+2−1",
    "docs/old.md → docs/new.mdrenamed+1−1",
    "deploy.shmode regular → executable",
    "logo.pngbinary",
    "legacy.jsdeleted−1",
  ]);
  assert.deepEqual(await listTexts(".diff-comment"), ['The diff leaves out binary files: "demo.mp4".']);
  const rows = await listCells("#change-1 tr");
  assert.deepEqual(rows.map((cells) => cells.slice(0, 3).join()), [
    ",,",
    "12,12,",
    "13,,−",
    ",13,+",
    ",14,+",
    "14,15,",
    "15,16,",
  ]);
  assert.equal(rows[3][3], "  // Round once: <b>the sum</b>, not each line.");
  const colors = await Promise.all(
    ["added", "removed", "context"].map((kind) => getStyle(`tr.${kind}`, "backgroundColor")),
  );
  assert.equal(new Set(colors).size, 3);
  await dashboard.page.setViewportSize(PHONE_VIEWPORT);
  assert.equal(await dashboard.page.locator(":root").evaluate((root) => root.scrollWidth - root.clientWidth), 0);
});

Deno.test("in a diff of 20,000 lines, a file's link opens the page with that file", async () => {
  await openMessage({ files: { "output.txt": createMultiFileDiff(200, 100) } });
  await waitForElement(dashboard.page, ".viewer-header", /200 changed files\+20,000Page 1 of 23/);
  await followLink("src/file150.ts");
  assert.ok(await isInViewport("#change-150"));
  assert.deepEqual((await listCells("#change-150 tr")).at(-1), ["", "100", "+", "src/file150.ts line 100"]);
});

Deno.test("one huge file is paged in parts, and a shortened line leads to all of it", async () => {
  const diff = createAdditionDiff("huge.ts", 20_500).replace("line 20500", `${"x".repeat(60_000)}END`);
  await openMessage({ files: { "changes.diff": diff } });
  await followLink("Last");
  await waitForElement(dashboard.page, "#change-1 header", "Part 21 of 21");
  assert.deepEqual((await listCells("#change-1 tr"))[0], ["", "20000", "+", "huge.ts line 20000"]);
  await followLink(/^All 60,011 characters/);
  await followLink("Next");
  assert.match((await listTexts(".line-text"))[0], /xEND$/);
});

Deno.test("a log has line numbers, goes to a line, and leads from a highlighted match to its line", async () => {
  const log = createLines(50_000, (line) => line % 20_000 === 0 ? `\x1b[31mERROR\x1b[0m <i>${line}` : `step ${line}`);
  await openMessage({ files: { "build.log": log } });
  assert.deepEqual((await listCells(".lines tr"))[499], ["500", "step 500"]);
  await submitField("Go to line", "31234");
  assert.deepEqual([await listCells("#selected"), await isInViewport("#selected")], [[["31234", "step 31234"]], true]);

  await submitField("Find lines", "error|fail");
  assert.deepEqual(await listTexts("mark"), ["ERROR", "ERROR"]);
  await followLink("ERROR");
  assert.deepEqual([await listCells("#selected"), await isInViewport("#selected mark")], [
    [["20000", "ERROR <i>20000"]],
    true,
  ]);
  await followLink("Next match");
  assert.deepEqual(await listTexts("#selected .line-number"), ["40000"]);
  await submitField("Go to line", "60000");
  assert.deepEqual(await listTexts(".problem"), ["There is no line 60,000: the text has 50,000 lines."]);
});

Deno.test("JSON Lines and tables are searched as text", async () => {
  for (
    const [name, text, expected] of [
      ["events.jsonl", createLines(9, (line) => `{"level": "level${line}"}`), ["7", '{"level": "level7"}']],
      ["events.csv", `id,level\n${createLines(9, (line) => `${line},level${line}`)}`, ["8", "7,level7"]],
    ]
  ) {
    await openMessage({ files: { [name]: text } });
    await waitForElement(dashboard.page, "#data th[scope=col]", "level");
    await submitField("Find lines", "level7");
    assert.deepEqual(await listCells("tr:has(mark)"), [expected]);
  }
});

Deno.test("a table of 150,000 rows, whose JSON exceeds the data limit, opens as a table", async () => {
  const header = ["id", "amount"].map((name) => name.padEnd(60, "_")).join();
  await openMessage({ files: { "orders.csv": `${header}\n${createLines(150_000, (line) => `${line},19.90`)}` } });
  await followLink("Last");
  await waitForElement(dashboard.page, ".trail", "149,951 to 150,000 of 150,000 rows");
  assert.deepEqual((await listCells("#data tr")).at(-1), ["149999", "150000", "19.90"]);
});

Deno.test("25 columns open as a table, and a row links to the columns beyond 100", async () => {
  const createRow = (count, prefix) => Array.from({ length: count }, (_, i) => `${prefix}${i}`);
  const row = Object.fromEntries(createRow(25, "column").map((name, i) => [name, i]));
  await openMessage({ files: { "wide.json": JSON.stringify([row, row]) } });
  assert.deepEqual(await listTexts("#data th[scope=col]"), createRow(25, "column"));
  await openMessage({
    files: { "wide.csv": `${createRow(130, "column")}\n${createRow(130, "")}\n${createRow(130, "9")}\n` },
  });
  assert.equal((await listTexts("#data th[scope=col]")).length, 100);
  await followLink("130 fields");
  await followLink("Last");
  assert.equal((await listTexts(".leaf")).at(-1), "column129 129");
});

Deno.test("a file that could not be parsed is shown as text with the cause", async () => {
  for (
    const [name, text, cause] of [
      ["broken.json", '{"a": 1,}', /broken\.json could not be parsed\. Not valid JSON/],
      ["broken.csv", 'a,b\n1,2\n3,"4\n', /line 3 has a quote that is not closed/],
      ["broken.diff", "--- a\n+++ b\n@@ -1,5 +1,5 @@\n-a\n+b\n", /Not a valid diff.*hunk at line 3/],
    ]
  ) {
    await openMessage({ files: { [name]: text } });
    assert.match((await listTexts(".parse-error, .problem")).join(), cause);
    assert.deepEqual(await listTexts(".line-text"), text.trimEnd().split("\n"));
  }
});

Deno.test("a diff's sign is left of a right-to-left line, in the viewer, its text, a preview and a message", async () => {
  const diff = "@@ -1 +1 @@\n-old\n+שלום\n";
  const id = await openMessage({ text: diff, files: { "changes.diff": diff } });
  await assertLeftToRight("tr.added", "+ש");
  await followLink("Text");
  await assertLeftToRight(".lines tr:last-child", "+ש");
  await navigateToPage(dashboard.page, `thread?id=${id}`);
  await assertLeftToRight(".markdown .added", "+ש");
  await assertLeftToRight(".data .added", "+ש");
});

Deno.test("a column name of 300 characters leaves the cells in the viewport", async () => {
  await dashboard.page.setViewportSize(PHONE_VIEWPORT);
  for (const length of [200, 300]) {
    await openMessage({ files: { "long.csv": `${"w".repeat(length)},b\n1,2\n3,4\n` } });
    assert.ok(await isInViewport("#data tr:last-child td:last-child bdi"), `${length}`);
  }
});

Deno.test("U+202E is shown as a symbol in file names and diffs, so that the extension is last", async () => {
  const name = "invoice\u202efdp.exe";
  const id = await openMessage({ files: { [name]: "text", "אב.גד": "text", "a.diff": createAdditionDiff(name, 1) } });
  await assertLeftToRight(".files li:nth-child(2)", "אג");
  await followLink("a.diff");
  assert.ok(!(await listTexts("main"))[0].includes("\u202e"));
  assert.equal((await listTexts(".file-name")).filter((text) => text === "invoice⟨U+202E⟩fdp.exe").length, 3);
  await assertLeftToRight(".files li", "fx");
  const disposition = await dashboard.page.evaluate(
    async (url) => (await fetch(url)).headers.get("content-disposition"),
    `./download?${new URLSearchParams({ id, file: name })}`,
  );
  assert.match(decodeURIComponent(disposition), /invoice⟨U\+202E⟩fdp\.exe$/);
});

Deno.test("an image has a link that downloads its bytes", async () => {
  const png = createPng(8, 8);
  await openMessage({ files: { "chart.png": png } });
  const download = await dashboard.page.getByRole("link", { name: "Download" }).evaluate(async ({ href }) => {
    const response = await fetch(href);
    return [response.headers.get("content-disposition"), [...await response.bytes()]];
  });
  assert.deepEqual(download, ["attachment; filename*=UTF-8''chart.png", [...png]]);
});
