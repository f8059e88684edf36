import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseJsonTree } from "../../lib/data/json/tree.ts";
import { unpackJson } from "../../lib/data/pack/unpack.ts";
import { createPayload, parseJsonPayload } from "../../lib/data/payload_parser.ts";
import { readSource } from "../../lib/data/reader.ts";
import { createPayloadSource } from "../../lib/data/source.ts";
import { JSON_ARBITRARY } from "./arbitraries.ts";
import { joinPages, readAllPages } from "./pages.ts";

const rows = Array.from({ length: 500 }, (_, id) => ({ id, category: `kind ${id % 7}`, amount: id * 1.5 }));
const readPage = (payload, { query, ...page }) => readSource(createPayloadSource(payload), { query }, page);
const readPages = (payload, options) =>
  readAllPages((cursor) => readPage(payload, { packed: false, ...options, cursor }));

async function assertPagesJoin(text, options) {
  const pages = await readPages({ kind: "json", text }, options);
  for (const page of pages) assert.ok(page.text.length <= options.maxChars && page.text.isWellFormed());
  if (pages[0].kind === "text") return assert.equal(pages.map((page) => page.text).join(""), text);
  const plain = pages.map((page) => ({ ...page, text: options.packed ? unpackJson(page.text) : page.text }));
  for (const page of plain) JSON.parse(page.text);
  assert.equal(joinPages(plain), text);
}

/** A path cannot tell two equal keys of one object apart. */
function hasDuplicateKeys(tree) {
  if (typeof tree === "string") return false;
  if (Array.isArray(tree)) return tree.some(hasDuplicateKeys);
  return new Set(tree.keys).size < tree.keys.length || tree.values.some(hasDuplicateKeys);
}

Deno.test("concatenated pages equal the whole value, packed or not", async () => {
  const json = JSON_ARBITRARY.filter((text) => !hasDuplicateKeys(parseJsonTree(text)));
  await fc.assert(
    fc.asyncProperty(json, fc.integer({ min: 60, max: 600 }), fc.boolean(), (text, maxChars, packed) => {
      return assertPagesJoin(text, { maxChars, packed });
    }),
    { seed: 4, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 200) },
  );
});

Deno.test("one huge string, one huge row and deep nesting are paged as valid JSON", async () => {
  const long = 'é😀"\\\n\ud800\u0001 '.repeat(900);
  const deep = `${"[".repeat(40)}${JSON.stringify(rows)}${"]".repeat(40)}`;
  for (const value of [long, { before: 1, long, after: [long, 2] }, [1, { rows }, 2], deep]) {
    const { text } = createPayload(value);
    assert.equal((await readPage({ kind: "json", text }, { packed: false, maxChars: 1000 })).kind, "json");
    for (const packed of [false, true]) await assertPagesJoin(text, { maxChars: 1000, packed });
  }
});

Deno.test("JSON with a key or number longer than a page is paged as text", async () => {
  for (const text of [`{"${"k".repeat(3000)}":1}`, `[1,${"9".repeat(3000)}]`]) {
    const pages = await readPages(parseJsonPayload(text), { maxChars: 1000 });
    assert.ok(pages.every(({ kind }) => kind === "text"));
    assert.equal(pages.map((page) => page.text).join(""), text);
  }
});

Deno.test("later pages may be requested with a smaller size", async () => {
  const { text } = parseJsonPayload(`[${JSON.stringify(rows)},{"${"k".repeat(400)}":[[],"words and words",123]}]`);
  const read = (cursor) => readPage({ kind: "json", text }, { cursor, packed: false, maxChars: cursor ? 300 : 1000 });
  assert.equal(joinPages(await readAllPages(read)), text);
});

Deno.test("rows are never split, keep their path, and are named in the note", async () => {
  const pages = await readPages(createPayload({ title: "Q1", rows }), { maxChars: 2000 });
  assert.deepEqual(pages.flatMap(({ text }) => JSON.parse(text).rows), rows);
  assert.equal(pages[0].note, `From .title to .rows.${JSON.parse(pages[0].text).rows.length - 1} (of 500).`);
});

Deno.test("data that fits only when packed is shown whole", async () => {
  const payload = createPayload(rows);
  const page = await readPage(payload, { packed: true, maxChars: Math.floor(payload.text.length / 2) });
  assert.deepEqual([unpackJson(page.text), page.cursor, page.note], [payload.text, undefined, undefined]);
});

Deno.test("text pages fit as JSON strings and keep characters whole", async () => {
  for (const text of ["😀".repeat(900), "\u0001".repeat(900), "a line\n".repeat(900), ""]) {
    const pages = await readPages({ kind: "text", text }, { maxChars: 301 });
    for (const page of pages) assert.ok(JSON.stringify(page.text).length <= 301 && page.text.isWellFormed());
    assert.equal(pages.map((page) => page.text).join(""), text);
  }
});

Deno.test("a query's result is paged, and its cursor is invalid for any other query", async () => {
  const payload = createPayload(rows);
  const options = { query: "map(.id)", packed: false, maxChars: 800 };
  const pages = await readPages(payload, options);
  assert.deepEqual(pages.flatMap(({ text }) => JSON.parse(text)), rows.map(({ id }) => id));
  const { cursor } = pages[0];
  await assert.rejects(readPage(payload, { ...options, query: undefined, cursor }), { code: "bad_cursor" });
  await assert.rejects(readPage(createPayload(rows.slice(1)), { ...options, cursor }), { code: "bad_cursor" });
  for (const made of ["2", "j5-abc", cursor.replace(/\d/, "1$&")]) {
    await assert.rejects(readPage(payload, { ...options, cursor: made }), { code: "bad_cursor" });
  }
});
