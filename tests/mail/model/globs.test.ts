import assert from "node:assert/strict";
import { posix } from "node:path";
import * as fc from "fast-check";
import { createLiteralGlob, createOverlapTest, expandBraces, parseGlob } from "../../../lib/mail/model/edits/globs.ts";

const overlap = createOverlapTest(Infinity);
const generateJoined = (items, maxLength, between) =>
  fc.array(items, { minLength: 1, maxLength }).map((all) => all.join(between));
const globs = generateJoined(fc.constantFrom("a", "b", "ab", "*", "a*", "*b", "*a*", "b*a", "**"), 3, "/");

/** Every path of up to four of these names. Two of the globs above that have a path in common have one of these. */
const NAMES = ["a", "b", "ab", "ba", "bab"];
const listPaths = (depth) =>
  depth === 0 ? [[]] : listPaths(depth - 1).flatMap((path) => NAMES.map((name) => [...path, name]));
const PATHS = [1, 2, 3, 4].flatMap(listPaths).map((names) => names.join("/"));

Deno.test("a glob matches a path exactly when Node's matcher does", () => {
  fc.assert(
    fc.property(globs, fc.constantFrom(...PATHS), (glob, path) => {
      // The last name keeps a glob from ending in `**`, which here also matches the directory itself.
      assert.equal(
        overlap(parseGlob(`${glob}/z`), createLiteralGlob(`${path}/z`)),
        posix.matchesGlob(`${path}/z`, `${glob}/z`),
      );
    }),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("two globs overlap exactly when some path matches both", () => {
  const files = PATHS.map(createLiteralGlob);
  fc.assert(
    fc.property(globs.map(parseGlob), globs.map(parseGlob), (a, b) => {
      assert.equal(overlap(a, b), files.some((file) => overlap(a, file) && overlap(file, b)));
    }),
    { seed: 2, numRuns: 1000 },
  );
});

Deno.test("braces expand to each alternative, and brackets and asterisks in a file name are literal", () => {
  assert.deepEqual([...expandBraces("{a,b}/*.{ts,js}")].sort(), ["a/*.js", "a/*.ts", "b/*.js", "b/*.ts"]);
  assert.deepEqual([...expandBraces("{{name}}.md")], ["{{name}}.md"]);
  assert.equal(overlap(parseGlob("app/[id].tsx"), createLiteralGlob("app/[id].tsx")), true);
  assert.equal(overlap(parseGlob("app/[id].tsx"), createLiteralGlob("app/i.tsx")), false);
  assert.equal(overlap(parseGlob("a.ts"), createLiteralGlob("*.ts")), false);
});

Deno.test("a matcher that has exhausted its step budget finds no more matches", () => {
  const [costly, file] = [parseGlob(`*${"a".repeat(100)}b*`), createLiteralGlob(`${"a".repeat(290)}b`)];
  assert.deepEqual([overlap(costly, file), createOverlapTest(1_000)(costly, file)], [true, false]);
});
