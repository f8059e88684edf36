// Generators of compact JSON text. They build text, not values, so that spellings, key order and repeated keys vary.
import * as fc from "fast-check";

const MARKS = [
  ...[",", ":", "=", "#", "## ", "# ", "?", ".", '"', "\\", "[", "]", "{", "}", " ", "\t", "\n", "\r\n", "\0"],
  ...["null", "true", "1", "1.0", "-0", "007", "1e5", "2 rows", "2 rows: a", "Packed JSON", "a", "a=b", "word"],
  ...["\ud800", "\udfff", "😀", "é", "\u2028", "\ufeff", "\u00a0", "\u202e", "__proto__", "constructor"],
];
const NUMBERS = [
  "0",
  "-0",
  "1",
  "1.0",
  "1.50",
  "1e3",
  "1E+400",
  "-2.5e-7",
  "12345678901234567890123",
  "9007199254740993",
];

const string = fc.array(fc.constantFrom(...MARKS), { maxLength: 3 }).map((parts) => JSON.stringify(parts.join("")));
const key = fc.oneof(string, fc.constantFrom('"2"', '"1"', '"identifier"', '"description"', '"a"', '"a.b"', '"b"'));
const scalar = fc.oneof(
  string,
  fc.constantFrom(...NUMBERS),
  fc.constantFrom("null", "true", "false", '""', "[]", "{}"),
);

const formatArray = (items) => `[${items.join(",")}]`;
const formatObject = (entries) => `{${entries.map(([name, value]) => `${name}:${value}`).join(",")}}`;

/** Objects that mostly share their keys, with constants, runs, gaps, nested objects and a few that do not fit. */
function generateRows(count, value, depth) {
  const generateCells = (cell) => fc.array(cell, { minLength: count, maxLength: count });
  const column = fc.oneof(
    generateCells(value),
    value.map((constant) => Array(count).fill(constant)),
    fc.tuple(generateCells(value), fc.integer({ min: 2, max: 9 }))
      .map(([values, run]) => values.map((_, row) => values[Math.floor(row / run)])),
    generateCells(fc.option(value, { nil: undefined })),
    generateCells(fc.oneof({ arbitrary: fc.constant(undefined), weight: 9 }, { arbitrary: value, weight: 1 })),
    ...depth > 0 ? [generateRows(count, value, depth - 1)] : [],
  );
  return fc.tuple(fc.array(fc.tuple(key, column), { minLength: 1, maxLength: 5 }), generateCells(fc.nat(40)), value)
    .map(([columns, dice, odd]) =>
      dice.map((die, row) => {
        const entries = columns.map(([name, values]) => [name, values[row]]).filter(([, cell]) => cell !== undefined);
        return die === 7 ? odd : formatObject(die === 8 ? entries.reverse() : entries);
      })
    );
}

function generateTable(value, maxRows) {
  return fc.integer({ min: 2, max: maxRows }).chain((count) =>
    fc.tuple(
      generateRows(count, value, 2),
      fc.option(fc.array(key, { minLength: count, maxLength: count }), { freq: 2 }),
    )
  ).map(([items, keys]) => keys ? formatObject(items.map((item, row) => [keys[row], item])) : formatArray(items));
}

function generateContainer(value) {
  return fc.oneof(
    fc.array(value, { maxLength: 4 }).map(formatArray),
    fc.array(fc.tuple(key, value), { maxLength: 4 }).map(formatObject),
  );
}

const small = fc.oneof({ arbitrary: scalar, weight: 12 }, generateContainer(scalar), generateTable(scalar, 4));

export const JSON_ARBITRARY = fc.oneof(
  generateTable(small, 24),
  generateTable(scalar, 40),
  generateContainer(fc.oneof(small, generateContainer(small))),
);
