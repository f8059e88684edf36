import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatPayloadOutline } from "../../lib/data/outline.ts";
import { createPayload, parseJsonPayload } from "../../lib/data/payload_parser.ts";
import { MAX_DATA_BYTES, MAX_JSON_DEPTH, MAX_OUTLINE_CHARS } from "../../lib/limits.ts";
import { JSON_ARBITRARY } from "./arbitraries.ts";

const createNestedJson = (depth) => "[".repeat(depth) + "]".repeat(depth);

Deno.test("JSON text keeps its numbers and key order and loses only its layout", () => {
  const text = '{ "b": 1.0,\r\n\t"2": [ -0, 12345678901234567890 ], "1": "\\u00e9 \\/ \ud800", "__proto__": 1E5 }';
  const exact = '{"b":1.0,"2":[-0,12345678901234567890],"1":"é / \\ud800","__proto__":1E5}';
  assert.deepEqual(parseJsonPayload(text), { kind: "json", text: exact });
  assert.equal(createPayload(text).text, exact);
});

Deno.test("exactly the texts that JSON.parse accepts are accepted", async () => {
  const piece = fc.constantFrom(...'[]{},:"\\ \n01-.eu/a', "true", "null", '"a"', '"a":', "\\u00e9", "\t", "[1", "1]");
  const tryParse = (parse) => {
    try {
      return parse();
    } catch (error) {
      assert.ok(error instanceof SyntaxError || error.code === "invalid_json", error.message);
    }
  };
  await fc.assert(
    fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
      const text = pieces.join("");
      const kept = tryParse(() => parseJsonPayload(text).text);
      assert.deepEqual(kept && JSON.parse(kept), tryParse(() => JSON.parse(text)));
    }),
    { seed: 4, numRuns: 10_000 },
  );
});

Deno.test("broken JSON is rejected with its line and column", () => {
  assert.throws(() => parseJsonPayload('{\n  "a": 1,\n}'), {
    code: "invalid_json",
    message: /line 3, column 1.*comma/,
  });
  assert.throws(() => parseJsonPayload("[1, NaN]"), { message: /column 5.*no NaN/ });
  assert.throws(() => parseJsonPayload("// note\n{}"), { message: /no comments/ });
});

Deno.test("a string that contains no JSON object or array stays a string", () => {
  for (const text of ["12", "null", "[draft] notes", '"quoted"', ""]) {
    assert.equal(createPayload(text).text, JSON.stringify(text));
  }
});

Deno.test("a parsed number that may have been rounded is rejected", () => {
  for (const text of ['{"id":[9007199254740993]}', "[1e999]"]) {
    assert.throws(() => createPayload(JSON.parse(text)), { code: "unsafe_number", message: /JSON text/ });
  }
  assert.equal(createPayload([9007199254740991, -0, 0.1]).text, "[9007199254740991,-0,0.1]");
});

Deno.test("depth and size are limited, in text and in parsed values", () => {
  for (const form of [(text) => text, JSON.parse]) {
    assert.equal(createPayload(form(createNestedJson(MAX_JSON_DEPTH))).text, createNestedJson(MAX_JSON_DEPTH));
    assert.throws(() => createPayload(form(createNestedJson(MAX_JSON_DEPTH + 1))), { code: "too_deep" });
    assert.throws(() => createPayload(form(`["${"é".repeat(MAX_DATA_BYTES / 2)}"]`)), { code: "too_large" });
  }
  assert.equal(createPayload("a".repeat(MAX_DATA_BYTES - 2)).text.length, MAX_DATA_BYTES);
});

Deno.test("an outline gives the size, the counts, a first row and the fields that it lacks", () => {
  const rows = Array.from({ length: 420 }, (_, id) => ({ id, "unit price": 1.5, ...(id === 400 && { note: "late" }) }));
  assert.equal(
    formatPayloadOutline(createPayload({ title: "Q1", rows })),
    '12 KB of JSON: {title: "Q1", rows: [420 items, first: {"id":0,"unit price":1.5}; later ones also have note]}',
  );
  assert.equal(
    formatPayloadOutline({ kind: "text", text: "one\ntwo\n" }),
    '8 bytes of text in 2 lines, starting "one\\ntwo\\n"',
  );
});

Deno.test("an outline is one short line for any data", async () => {
  const wide = JSON.stringify(Object.fromEntries(Array.from({ length: 5000 }, (_, at) => ["k".repeat(90) + at, at])));
  const examples = [wide, createNestedJson(MAX_JSON_DEPTH), `"${"x".repeat(1e5)}"`, "1".repeat(1e5)].map((
    text,
  ) => [text]);
  await fc.assert(
    fc.property(JSON_ARBITRARY, (text) => {
      const shown = formatPayloadOutline({ kind: "json", text });
      assert.ok(shown.length <= MAX_OUTLINE_CHARS && shown.isWellFormed());
      assert.doesNotMatch(shown, /[\n\r]/);
    }),
    { seed: 4, numRuns: 100, examples },
  );
});
