import assert from "node:assert/strict";
import * as fc from "fast-check";
import { buildQueryInput, evaluateQuery } from "../../lib/data/query/evaluate.ts";
import { QUERY_HELP } from "../../lib/data/query/help.ts";
import { JSON_ARBITRARY } from "./arbitraries.ts";

const REPORT = `{"title":"Q1","years":{"2026":1.0,"2025":2},"rows":[${[
  '{"id":9007199254740993,"category":"food","amount":0.10,"date":"2026-03-01","user":{"name":"Al"},"größe":1}',
  '{"id":9007199254740992,"category":"food","amount":0.2,"date":"2026-01-01","user":null,"unit price":"1,200.50"}',
  '{"id":3,"category":"constructor","amount":150.5,"date":"2026-02-01","user":{"name":"Al"},"unit price":"2.5"}',
  '{"id":4,"category":"__proto__","amount":null,"date":"2026-04-01","user":{"name":"Bo"},"tags":["a","b"]}',
]}]}`;

const run = (query, text = REPORT, kind = "json") => evaluateQuery(buildQueryInput({ kind, text }), query);

function getQueryError(query, text = REPORT) {
  let message;
  assert.throws(() => run(query, text), (error) => (message = error.message, error.code === "bad_query"), query);
  return message;
}

function testQueryResults(name, cases) {
  Deno.test(name, () => {
    for (const [query, expected] of Object.entries(cases)) assert.equal(run(query), expected, query);
  });
}

testQueryResults("money adds up exactly, and null is skipped", {
  ".rows | groupBy(.category) | mapValues(sum(.amount))": '{"food":0.3,"constructor":150.5,"__proto__":0}',
  ".rows | map(.amount) | sum()": "150.8",
  ".rows | limit(2) | average(.amount)": "0.15",
  ".rows | average(.amount)": "50.26666666666667",
  ".rows | map(.amount * 3)": "[0.3,0.6,451.5,null]",
  "[round(1.005, 2), round(-2.5), round(1250, -2), 1 / 0, 7 % 4, 2 ^ 70, abs(-1.5), 1 - 0.9]":
    "[1.01,-3,1300,null,3,1180591620717411303424,1.5,0.1]",
  ".rows | limit(0) | [sum(), average(), min(), size()]": "[0,null,null,0]",
  '.rows | filter(.id == 3) | sum(number(."unit price"))': "2.5",
  '.rows.1."unit price" | split(get(), ",") | join("") | number()': "1200.5",
});

testQueryResults("long integers are compared, sorted and added without rounding", {
  ".rows | filter(.id == 9007199254740993) | map(.date)": '["2026-03-01"]',
  ".rows | filter(.id > 9007199254740992) | size()": "1",
  ".rows | filter(.id in [9007199254740992, 4]) | size()": "2",
  ".rows | sort(.id) | map(.id)": "[3,4,9007199254740992,9007199254740993]",
  ".rows | [sum(.id), max(.id), (uniqBy(.id) | size())]": "[18014398509481992,9007199254740993,4]",
  "[-9007199254740993, .rows.0.id -9007199254740992]": "[-9007199254740993,1]",
});

testQueryResults("values pass through with their spelling and key order", {
  "get()": REPORT,
  ".years": '{"2026":1.0,"2025":2}',
  ".years | values() | filter(get() == 1)": "[1.0]",
  '.years | mapObject({key: "y" + .key, value: .value}) | mapKeys(substring(get(), 0, 5))': '{"y2026":1.0,"y2025":2}',
  "[1, 1.0, 0, -0, {a: 1, b: 2}, {b: 2, a: 1}] | uniq() | size()": "3",
});

testQueryResults("rows are filtered, picked, sorted and counted", {
  '.rows | filter(.user.name == "Al" and .amount > 100) | pick(.id, .user.name)': '[{"id":3,"name":"Al"}]',
  '.rows | sort(.amount, "desc") | map(.amount)': "[150.5,0.2,0.10,null]",
  ".rows | sort([.category, .date]) | map(.amount)": "[null,150.5,0.2,0.10]",
  ".rows | groupBy(substring(.date, 0, 4)) | mapValues(size())": '{"2026":4}',
  ".rows | groupBy(.user.name) | mapValues(size())": '{"Al":2,"null":1,"Bo":1}',
  ".rows | keyBy(.category) | keys()": '["food","constructor","__proto__"]',
  '.rows | filter("a" in .tags or not(exists(.user.name))) | map(.date)': '["2026-01-01","2026-04-01"]',
  '.rows | filter(regex(.category, "^F", "gi")) | size()': "2",
  '.rows | map(match(.date, "-(..)-").groups.0) | reverse() | join(" ")': '"04 02 01 03"',
  ".rows | [min(.date), .0.größe, .9, size(.3.tags)]": '["2026-01-01",1,null,2]',
  ".rows[3].tags[1]": '"b"',
  '.rows | map(if(.amount >= 1, ["big"], [])) | flatten()': '["big"]',
  ".rows | filter(.id == 3) | pick(.tags)": '[{"tags":null}]',
});

testQueryResults("what is built from a missing value is null", {
  '.rows | map(.user.name + "!")': '["Al!",null,"Al!","Bo!"]',
  '.rows | map(.category + ."unit price")': '[null,"food1,200.50","constructor2.5",null]',
  '.rows | map("n" + string(.amount)) | .3': "null",
  '[split("a null b", null), lower(null), substring(null, 1), slice(null, 1), (["a", "b"] | join(null))]':
    "[null,null,null,null,null]",
});

testQueryResults("strings are cut and counted by whole characters", {
  '[substring("a😀b", 0, 2), substring("a😀b", 2), size("a😀b"), split("😀b", "")]': '["a😀","b",3,["😀","b"]]',
  '"👩‍👩‍👧🇩🇪🇫🇷👍🏽e\u0301" | [size(), slice(0, 1), slice(2, 3), slice(-2)]': '[5,"👩‍👩‍👧","🇫🇷","👍🏽e\u0301"]',
  '[match("😀b", ".").value, regex("😀", "^.$"), regex("a-b", "a\\\\-b")]': '["😀",true,true]',
});

testQueryResults("values are tested by their type, their parts and their items", {
  '[1, "a", true, null, [], {}] | map(type())': '["number","string","boolean","null","array","object"]',
  '.rows | filter(type(.user) == "object") | size()': "3",
  '.rows | map(contains(.tags, "a"))': "[false,false,false,true]",
  '.rows | map(contains(lower(.user.name), "al"))': "[true,false,true,false]",
  '.rows | map(.date) | filter(startsWith("2026-0") and endsWith(get(), "3-01"))': '["2026-03-01"]',
  '.rows | [any(.amount > 100), all(.amount > 100), all(.id > 0), any(.3.tags, get() == "b")]':
    "[true,false,true,true]",
  ".rows | map(.amount) | [slice(1, 3), slice(-1), slice(get(), 0, 1)]": "[[0.2,150.5],[null],[0.10]]",
  "upper(.rows.0.category)": '"FOOD"',
});

Deno.test("a query in jq syntax gets a hint with the supported syntax", () => {
  const spellings = {
    ".rows[] | select(.id > 3)": /\.rows \| map\(\.a\).*filter\(x\)/,
    ".rows | map(.amount) | add": /add is sum\(\)/,
    ".rows | sort_by(.id) | .[0]": /\.\[0\] are \.0.*sort_by\(\) is sort\(/,
    ".rows | group_by(.category)": /groupBy\(/,
    ".rows[1:3]": /slice\(2, 5\)/,
    ".rows[-1]": /slice\(-1\)/,
    '.rows | filter(.category | test("f"))': /regex\(/,
    ".rows | map({id, date})": /pick\(/,
    '.rows | map(.tags // "none")': /if\(/,
    ".": /get\(\)/,
    "keys": /keys is keys\(\)/,
  };
  for (const [query, spelling] of Object.entries(spellings)) assert.match(getQueryError(query), spelling, query);
  assert.doesNotMatch(getQueryError('.rows | filter(.length == "select(.)")'), /not jq/);
});

Deno.test("text is queried as its lines", () => {
  assert.equal(run('filter(regex(get(), "error", "i"))', "ok\r\nERROR 1\r\n\r\n", "text"), '["ERROR 1"]');
  assert.equal(run("size()", "a\n\nb\n", "text"), "3");
});

Deno.test("every example in the tool description and the docs runs", () => {
  const docs = Deno.readTextFileSync(new URL("../../docs/data.md", import.meta.url));
  const documented = docs.match(/```text\n(\.rows[^`]*)\n```/)[1].split("\n");
  const described = QUERY_HELP.match(/examples: (.*)\. Omit/)[1].split("; ");
  assert.ok(documented.length > 3 && described.length > 3);
  for (const query of [...documented, ...described]) assert.ok(run(query).length > 2, query);
});

Deno.test("a query that would give a misleading answer fails, with its cause and the fields", () => {
  const causes = {
    '.rows | filter(.catgory == "food")': /no field catgory/,
    ".rows.amount": /use map\(\.amount\)/,
    ".amount": /no field amount/,
    ".rows | pick(.id) | sort(.amount)": /no field amount/,
    '.rows | filter(.amount > "100")': /compares the number 0.10 with the string "100"/,
    ".rows | sum(.category)": /number is needed/,
    '.rows | sum(number(."unit price"))': /cannot read the string "1,200.50"/,
    '.rows | sort(.id, "down")': /"desc"/,
    ".rows | limit()": /takes 1 argument/,
    "filter(.id)": /array is needed/,
    ".rows | count()": /no function count.* size /,
    ".rows[] | select(.id)": /not jq/,
    '.rows | filter(.category = "food")': /',' expected at "= .*==/,
    ".rows | length": /at "length".* size\(\)/,
    "constructor()": /no function/,
  };
  for (const [query, cause] of Object.entries(causes)) {
    assert.match(getQueryError(query), cause);
    assert.match(
      getQueryError(query),
      /Rows of \.rows have the fields id, category, amount, date, user, "größe", "unit price"/,
    );
  }
});

Deno.test("the query suggested by an error works for any data", async () => {
  await fc.assert(
    fc.property(
      JSON_ARBITRARY,
      (text) => void JSON.parse(run(getQueryError("nonsense(", text).split("This works: ")[1], text)),
    ),
    { seed: 4, numRuns: 150 },
  );
});

Deno.test("a query with an excessive result is stopped before it exhausts memory", () => {
  const repeatStep = (start, step) => [start, ...Array(40).fill(step)].join(" | ");
  assert.match(getQueryError(repeatStep(".title", "get() + get()")), /too much data/);
  assert.match(getQueryError(repeatStep(".rows", "[get(), get()] | flatten()")), /too much data/);
  assert.match(getQueryError(repeatStep(".rows", "[get(), get()]")), /too large/);
  assert.match(getQueryError("1e999999999 % 7"), /too far apart/);
  assert.equal(run("9 ^ 999999999 > 1"), "true");
});
