import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encode } from "gpt-tokenizer";
import { formatLegend } from "../../lib/data/pack/legend.ts";
import { packJson } from "../../lib/data/pack/pack.ts";
import { QUERY_HELP } from "../../lib/data/query/help.ts";
import { unpackJson } from "../../lib/data/pack/unpack.ts";
import { JSON_ARBITRARY } from "./arbitraries.ts";

const FEATURES = ["table", "marked", "constant", "heading", "named", "nested", "empty", "irregular"];
const createRowsJson = (count, row) => JSON.stringify(Array.from({ length: count }, (_, index) => row(index)));
/** Padding that makes packing reduce the size, regardless of the other data. */
const BALLAST = createRowsJson(200, (index) => ({ first_field: index, second_field: index, third_field: index }));

Deno.test("unpack restores exactly what was packed, for any JSON", async () => {
  const seen = new Set();
  await fc.assert(
    fc.property(JSON_ARBITRARY, (json) => {
      for (const text of [json, `[${json},${BALLAST}]`]) {
        const packed = packJson(text);
        assert.equal(unpackJson(packed), text);
        assert.ok(packed.length <= text.length && packed.isWellFormed());
        for (const feature of FEATURES) {
          if (packed.split("\n")[0].includes(formatLegend(new Set([feature])).split("optional. ")[1])) {
            seen.add(feature);
          }
        }
      }
    }),
    { seed: 4, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 400) },
  );
  assert.deepEqual(FEATURES.filter((feature) => !seen.has(feature)), [], "features that no case used");
});

Deno.test("the example in the docs is what pack writes", () => {
  const docs = Deno.readTextFileSync(new URL("../../docs/data.md", import.meta.url));
  const [, example] = docs.match(/```text\n(Packed JSON[^`]*)\n```/);
  const [, firstRow] = docs.match(/The first row is\s+`([^`]*)`/);
  assert.equal(packJson(unpackJson(example)), example);
  assert.equal(JSON.stringify(JSON.parse(unpackJson(example)).orders[0]), firstRow);
});

Deno.test("null, missing, empty and ambiguous strings have distinct encodings", () => {
  const cells = [null, undefined, "", "null", 7, "7", "007", "a,b", "two\nlines", " x", "x=1", "plain text"];
  const lines = packJson(createRowsJson(48, (index) => ({ identifier: index, description: cells[index % 12] }))).split(
    "\n",
  );
  assert.deepEqual(lines.slice(1, 14), [
    "[48 rows: identifier,description",
    ...["0,null", "1,", '2,""', '3,"null"', "4,7", '5,"7"', '6,"007"', '7,"a,b"', '8,"two\\nlines"', '9," x"'],
    ...['10,"x=1"', "11,plain text"],
  ]);
});

Deno.test("small, incompressible and invalid input is returned unchanged", () => {
  const numbers = createRowsJson(300, (index) => index);
  for (const text of ['{"a":1.0}', numbers, '{"a":', "[".repeat(100_000)]) assert.equal(packJson(text), text);
  assert.equal(packJson('{ "a": 1.0 }\n'), '{"a":1.0}');
});

Deno.test("rows with no common keys and the deepest nesting round-trip", () => {
  const unlike = createRowsJson(5000, (index) => ({ [`key_${index}`]: "some words" }));
  const deep = `${'[{"a":1,"b":2,"c":3,"d":0},{"a":2,"b":3,"c":4,"d":'.repeat(64)}1${"}]".repeat(64)}`;
  for (const text of [unlike, deep]) assert.equal(unpackJson(packJson(text)), text);
});

Deno.test("packed text survives CRLF, and is rejected when rows are lost", () => {
  const packed = packJson(BALLAST);
  assert.equal(unpackJson(`${packed}\n`.replaceAll("\n", "\r\n")), BALLAST);
  for (const damaged of [packed.slice(0, -30), packed.replace("7,7,7\n", ""), packed.replace("7,7,7", "7,7")]) {
    assert.throws(() => unpackJson(damaged), { code: "invalid_packing", message: /line \d+/ });
  }
});

Deno.test("packed text that expands beyond the limit is rejected", () => {
  const wide = `Packed JSON\n[50000 rows: a=${"x".repeat(100_000)},b\n${"1\n".repeat(50_000)}]`;
  assert.throws(() => unpackJson(wide), { code: "too_large" });
  assert.throws(() => unpackJson(`Packed JSON\n${"[".repeat(100_000)}`), { code: "too_deep" });
});

Deno.test("the longest legend and the query examples stay short", () => {
  assert.ok(encode(formatLegend(new Set(FEATURES))).length <= 62);
  assert.ok(encode(QUERY_HELP).length <= 110);
});
