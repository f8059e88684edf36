import assert from "node:assert/strict";
import * as fc from "fast-check";
import { renderMarkdown } from "../../lib/dashboard/markdown.ts";
import { MAX_TEXT_BYTES } from "../../lib/limits.ts";

Deno.test("plain text is rendered unchanged, including paths and names", () => {
  for (
    const text of [
      "see main.py and __init__.py",
      "C:\\dir\\.git &amp; <b>x</b>",
      "#14 is done\n\nbye",
      "[a]: http://a.test",
    ]
  ) {
    const html = renderMarkdown(text);
    if (text.includes("http")) assert.match(html, /\[a\]: <a /);
    else assert.equal(html, undefined, text);
  }
  assert.match(renderMarkdown("**Edit** __init__.py in C:\\dir\\.git"), /<\/strong> __init__\.py in C:\\dir\\\.git/);
});

Deno.test("a diff without a fence keeps its plus and minus", () => {
  const html = renderMarkdown("Try this:\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n- old\n+ new");
  assert.match(html, /<p>Try this:<\/p>.*"removed">- old\n<\/span><span class="added">\+ new/s);
});

Deno.test("asterisks and underscores in globs, formulas and code are kept", () => {
  for (
    const text of [
      "Delete src/**/*.test.ts and lib/**/*.js? Cost is 2*3*4.",
      "x**2 + y**2",
      "Match **/*.ts and src/** but not *.test.* or **/dist/**",
      "Run rm *cache* and rename _private_",
      "f(*args, **kwargs) takes (char**) or int *p, char* q",
    ]
  ) assert.equal(renderMarkdown(`# a\n${text}`).replace(/<\/?(p|em)>/g, ""), `<h1>a</h1>\n${text}`);
});

Deno.test("double asterisks at word boundaries are bold", () => {
  for (
    const [text, bold] of [
      ["**Done.** Next", "Done."],
      ["(**two words**), and", "two words"],
      ["**Delete src/**/*.ts now**", "Delete src/**/*.ts now"],
      ["**`main.ts`**: fixed", "<code>main.ts</code>"],
      ["A **non**-goal", "non"],
      ["这是**重要**的", "重要"],
      ["***Very***.", "Very"],
    ]
  ) assert.equal(renderMarkdown(text).match(/<strong>(.*)<\/strong>/)?.[1], bold, text);
});

Deno.test("an unfenced diff ends before the prose that follows it", () => {
  const listDiffs = (text) =>
    [...renderMarkdown(text).matchAll(/<pre>(.*?)<\/pre>/gs)].map(([, html]) => html.replace(/<[^>]*>/g, ""));
  const diff = "diff --git a/x b/x\nindex 1a..2b\n--- a/x\n+++ b/x\n@@ -1,4 +1,4 @@\n a\n\n ```\n-b\n+c\n";
  assert.deepEqual(listDiffs(`${diff}\n- a list\n\nAnd:\n${diff}That is **all**.`), [diff, diff]);
  assert.match(renderMarkdown(`${diff}That is **all**.`), /<p>That is <strong>all/);
  const miscounted = ["@@ -1 +1 @@\n-a\n-b\n+c\n", "@@ -1,9 +1,9 @@\n-a\n+c\n"];
  for (const hunk of miscounted) assert.deepEqual(listDiffs(`${hunk}\nProse.`), [hunk]);
  assert.deepEqual(listDiffs(`\`\`\`\n${miscounted[0]}\`\`\`\n${diff}`), [miscounted[0], diff]);
});

Deno.test("any text renders to allowlisted tags and attributes only", () => {
  const pieces = [
    ..."\n\n \"'<>[]()!`*|#:-&",
    "```",
    "diff\n",
    "http://a.test/",
    "javascript:x",
    "./logout",
    "<img src=x>",
    "|-|\n",
    "- [x] ",
    "@@ -1 +1 @@\n",
  ];
  const tag =
    /^<(\/\w+|p|br|hr|em|strong|pre|code( class="language-[^"<>]*")?|h\d|li( class="task")?|input type="checkbox" disabled( checked)?|(ul|ol|blockquote)( class="plus-list")? dir="auto"|table|thead|tbody|tr|t[hd] class="\w*"|div class="scroll" tabindex="0"|span class="(added|removed|hunk)"|a href="http:\/\/[^"<>]*"( data-host="[^"<>]*")? target="_blank" rel="noopener noreferrer")>$/;
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: "max" }), (parts) => {
      for (const found of renderMarkdown(parts.join(""))?.match(/<[^>]*>?/g) ?? []) assert.match(found, tag);
    }),
    { seed: 17, numRuns: 2_000 },
  );
});

Deno.test("the rendered size of the longest text is bounded", () => {
  const repeatToLimit = (piece) => piece.repeat(MAX_TEXT_BYTES / piece.length);
  for (
    const text of [
      repeatToLimit(`${"|a".repeat(200)}\n${"|-".repeat(200)}\n${"x\n".repeat(200)}\n`),
      `[a]: http://a.test/${"x".repeat(100_000)}\n\n${"[a] ".repeat(30_000)}`,
      repeatToLimit("> "),
      repeatToLimit("[["),
      repeatToLimit("*a "),
    ]
  ) assert.ok((renderMarkdown(text) ?? "").length < 3 * MAX_TEXT_BYTES);
});
