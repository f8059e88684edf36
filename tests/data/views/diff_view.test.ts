import assert from "node:assert/strict";
import { join } from "node:path";
import { isDiffFile } from "../../../lib/data/views/diff_detection.ts";
import { buildDiffView } from "../../../lib/data/views/diff_view.ts";
import { createAdditionDiff, createMultiFileDiff } from "../../support/diffs.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";

const buildView = (text, selector = {}) => buildDiffView(new TextEncoder().encode(text), selector);
const listRowTexts = ({ sections }) => sections.flatMap(({ rows }) => rows.map(({ text }) => text));

Deno.test("git's binary, coloured and e-mail formats yield the same files and counts", async () => {
  await using sandbox = createSandbox();
  const { git, init } = createRepositoryFactory(sandbox);
  const directory = init("repository");
  function commitFiles(files) {
    for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(directory, name), text);
    git(directory, "add", "--all");
    git(directory, "commit", "-m", "Change the files");
  }
  commitFiles({ "a b.sql": "-- comment\nsame\n", "old.txt": "moved\n" });
  git(directory, "mv", "old.txt", "née.txt");
  commitFiles({ "a b.sql": "++ plus\nsame\n", "data.bin": "\0\x01\x02".repeat(99), empty: "" });
  const output = join(sandbox.home, "output");
  for (const args of [["diff", "--binary", "HEAD~"], ["diff", "--color", "HEAD~"], ["format-patch", "-1"]]) {
    git(directory, ...args, `--output=${output}`);
    const { listedChanges, comment } = buildDiffView(Deno.readFileSync(output), {});
    assert.deepEqual(
      listedChanges.map((
        change,
      ) => [change.path, change.status, change.isBinary, change.addedCount, change.removedCount]),
      [
        ["a b.sql", "modified", false, 1, 1],
        ["data.bin", "added", true, 0, 0],
        ["empty", "added", false, 0, 0],
        ["née.txt", "renamed", false, 0, 0],
      ],
      args.join(" "),
    );
    assert.match(comment, args[0] === "diff" ? /^$/ : /Subject: \[PATCH\] Change the files/);
  }
});

Deno.test("the pages of a diff contain each line once, and split only a file that exceeds a page", () => {
  const diff = createMultiFileDiff(120, 3) + createAdditionDiff("huge", 2_500) + createMultiFileDiff(4, 600);
  const pages = Array.from({ length: buildView(diff).pageCount }, (_, index) => buildView(diff, { page: index + 1 }));
  assert.deepEqual(
    pages.flatMap(listRowTexts).filter((text) => !text.startsWith("@@")),
    diff.match(/(?<=^\+)[^+].*/gm),
  );
  const splitSections = pages.flatMap(({ sections }) => sections).filter(({ partCount }) => partCount > 1);
  assert.deepEqual(splitSections.map(({ change, rows }) => [change.path, rows[1].newLine]), [
    ["huge", 1],
    ["huge", 1_001],
    ["huge", 2_001],
  ]);
});

Deno.test("the page of a selected file lists and contains that file", () => {
  const diff = createMultiFileDiff(700, 2);
  for (const [change, expected] of [[0, 1], [300, 300], [301, 301], [700, 700], [999, 700]]) {
    const { listedChanges, sections } = buildView(diff, { change });
    assert.ok(listedChanges.some(({ number }) => number === expected), `${change}`);
    assert.ok(sections.some(({ change }) => change.number === expected), `${change}`);
  }
});

Deno.test("a changed line ending or terminal code is kept, and uniform CRLF is removed", () => {
  assert.deepEqual(listRowTexts(buildView("@@ -1 +1 @@\n-a\r\n+\x1b[8ma\n")).slice(1), ["a\r", "\x1b[8ma"]);
  assert.deepEqual(listRowTexts(buildView("@@ -1 +1 @@\r\n-a\r\n+b\r\n")), ["@@ -1 +1 @@", "a", "b"]);
});

Deno.test("text between the files of a recursive diff is reported as its comment", () => {
  const view = buildView(
    "Only in x: gone\ndiff -ru x/f y/f\n--- x/f\t2027\n+++ y/f\t2027\n@@ -1 +1 @@\n-a\n+b\nBinary files x/g and y/g differ\n",
  );
  assert.deepEqual([view.listedChanges[0].path, view.comment], [
    "y/f",
    "Only in x: gone\nBinary files x/g and y/g differ",
  ]);
});

Deno.test("an invalid diff yields the cause", () => {
  for (
    const [text, cause] of [
      ["", /no file header/],
      ["@@ -1,5 +1,5 @@\n-a\n+b\n", /line count did not match for hunk at line 1/],
      ["@@ somewhere @@\n-a\n+b\n", /line 1 has no line numbers/],
    ]
  ) assert.match(buildView(text).parseError, cause);
});

Deno.test("a diff is detected by its extension or its start, and a log that quotes a hunk is not one", () => {
  const hunk = "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\n";
  assert.deepEqual(
    [["x.PATCH", ""], ["x.txt", hunk], [undefined, `Note.\n\n${createMultiFileDiff(1, 1)}`], ["x.log", `FAIL\n${hunk}`]]
      .map(([name, text]) => isDiffFile(name, text)),
    [true, true, true, false],
  );
});
