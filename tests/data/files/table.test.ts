import assert from "node:assert/strict";
import * as fc from "fast-check";
import { convertContentToPayload } from "../../../lib/data/files/content.ts";
import { parseTable } from "../../../lib/data/files/table.ts";
import { unpackJson } from "../../../lib/data/pack/unpack.ts";
import { readSource } from "../../../lib/data/reader.ts";
import { readAllPages } from "../pages.ts";

const toJson = (text) => convertContentToPayload(parseTable(text)).text;
const parseColumn = (cells, separator = "\t") => {
  const table = parseTable(["a", ...cells].map((cell) => `${cell}${separator}x`).join("\n"));
  return { values: convertContentToPayload(table).text.replace(/\{"a":|,"x":"x"\}/g, ""), note: table.note };
};
const createCsvSource = (text) => ({
  kind: "table",
  file: "t.csv",
  size: text.length,
  load: () => new Blob([text]).bytes(),
});

Deno.test("a table gives the same rows however a spreadsheet saved it", async () => {
  const rows = '[{"id":1,"name":"Lee, Al","cost":1234.5},{"id":2,"name":"Bo \\"B\\"\\nNg","cost":null}]';
  const saved = [
    'id,name,cost\n1,"Lee, Al",1234.5\n2,"Bo ""B""\nNg",\n',
    '\ufeffid,name,cost\r\n\r\n1,"Lee, Al","1,234.5"\r\n,,\r\n2,"Bo ""B""\r\nNg",N/A\n',
    'id;name;cost\r1;Lee, Al;1.234,5\r2;"Bo ""B""\rNg";',
    'sep=|\nid|name|cost\n1|Lee, Al|1234.5\n2|"Bo ""B""\nNg"',
    'id\tname\tcost\t\t\n1\t Lee, Al \t1\u00a0234,5\t\t\n2\t"Bo ""B""\nNg"\t\t\t\n',
    'Costs, by person\n\nid,name,cost\n1,"Lee, Al",1234.5\n2,"Bo ""B""\nNg",\nTotal,,1234.5\nMade on Monday\n',
    ',Costs,,\n,Who,,What\n,id,name,cost\n,1,"Lee, Al",1234.5\n,id,name,cost\n,2,"Bo ""B""\nNg",\n',
  ];
  for (const text of saved) assert.equal((await readSource(createCsvSource(text), {})).text, rows, text);
});

Deno.test("a query's note names the title and total that are not rows", async () => {
  const { text, note } = await readSource(createCsvSource("Costs,\nitem,cost\ntea,1\nink,2\nTotal,3\n"), {
    query: "sum(.cost)",
  });
  assert.equal(text, "3");
  assert.match(note, /above the header, "Costs".*below the rows, "Total 3"/);
  assert.equal(toJson("item,cost\ntotal,1\nink,2\n"), '[{"item":"total","cost":1},{"item":"ink","cost":2}]');
});

Deno.test("the note names a title that is as wide as its table", () => {
  assert.match(parseTable("Costs,March\nitem,cost\ntea,1\nink,2\n").note, /may be a title.*"item cost"/);
  assert.equal(parseTable("item,cost\ntea,n/a\nink,2\npen,3\n").note, undefined);
});

Deno.test("no row is dropped for resembling a total, a remark, a title or a header", () => {
  const counts = {
    "test,status,ms\nadd,passed,1\nsum,failed,4\n": 2,
    "test,status\nadd,passed\ntotal,failed\n": 2,
    "name,note\na,x\nb\nc\n": 3,
    "name,,status\nal,x,failed\nbo,y,ok\n": 2,
    "name,status,\nal,failed,too slow\nbo,ok,\n": 2,
    "day,,status\n2024-01-01,x,failed\n2024-01-02,y,ok\n": 2,
    "error\nfull\nno such file; retried\nslow\nlost\ndenied; retried\ngone\n": 6,
    "# made by x, y, z\nname,status\nal,ok\nbo,failed\n": 2,
    "```csv\nitem,cost\ntea,1\nink,2\n```\n": 2,
    "item,cost\ntea,$1\nink,$2\nTotal,$3\nConfidential,\n": 2,
  };
  for (const [text, count] of Object.entries(counts)) assert.equal(parseTable(text).rowCount, count, text);
});

Deno.test("numbers stay exact, and a column has one type", () => {
  const values = {
    "[9007199254740993,0.10,-1e3,null]": ["9007199254740993", "0.10", "-1e3", "NaN"],
    '["00123","12345",null]': ["00123", "12345", ""],
    '["192.168.100.200","10.100.200.250"]': ["192.168.100.200", "10.100.200.250"],
    "[true,false]": ["TRUE", "false"],
    '["NA","DE"]': ["NA", "DE"],
    "[1.234,-0.5]": ["1,234", "−0,5"],
    "[1234,1234567]": ["1,234", "1,234,567"],
    "[1.234,5]": ["1.234", "5"],
  };
  for (const [expected, cells] of Object.entries(values)) {
    assert.deepEqual(parseColumn(cells), { values: expected, note: undefined });
  }
});

Deno.test("a numeric-looking column that is typed as text is reported with the reason", () => {
  assert.match(parseColumn(["1,234", "5"]).note, /a is text: "1,234" can be read in two ways/);
  assert.match(parseColumn(["1.234", "5"], ";").note, /"1.234" can be read in two ways/);
  assert.match(parseColumn(["1.5", "2", "#DIV/0!"]).note, /a is text: it holds "#DIV\/0!"/);
  assert.match(parseColumn(["$5", "$7.10"]).note, /it holds "\$5"/);
});

Deno.test("empty and repeated column names become unique", () => {
  assert.equal(toJson(",a,a,a_2\n0,1,2,3"), '[{"column1":0,"a":1,"a_3":2,"a_2":3}]');
  assert.equal(toJson("1,2\n3,4"), '[{"column1":1,"column2":2},{"column1":3,"column2":4}]');
  assert.equal(toJson("name\nAl\nBo; Cy"), '[{"name":"Al"},{"name":"Bo; Cy"}]');
  for (const empty of ["", "a,b\n"]) assert.equal(toJson(empty), "[]");
});

Deno.test("a broken table is rejected with its line", () => {
  assert.throws(() => toJson("a,b\n1,2\n3,4\n5,6,7\n"), { code: "invalid_table", message: /Line 4 has 3 cells/ });
  assert.throws(() => toJson('a,b\n1,2\n3,"4\n5,6\n'), { code: "invalid_table", message: /line 3 has a quote/ });
});

Deno.test("quoted cells preserve any text", () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab,;|\t"\n é😀') }).map((text) => `x${text}x`);
  const table = fc.array(fc.record({ a: cell, b: cell }, { noNullPrototype: true }), { minLength: 1 });
  fc.assert(
    fc.property(table, fc.constantFrom(...",;\t"), (rows, separator) => {
      const formatLine = ({ a, b }) => [a, b].map((text) => `"${text.replaceAll('"', '""')}"`).join(separator);
      assert.deepEqual(JSON.parse(toJson([{ a: "a", b: "b" }, ...rows].map(formatLine).join("\r\n"))), rows);
    }),
    { seed: 4, numRuns: 200 },
  );
});

Deno.test("a table is paged by whole rows, and one that is too long for a page is named", async () => {
  const rows = Array.from({ length: 300 }, (_, id) => ({ id, note: id === 7 ? "x".repeat(2000) : `row ${id}` }));
  const source = createCsvSource(`id,note\n${rows.map(({ id, note }) => `${id},${note}`).join("\n")}`);
  for (const packed of [false, true]) {
    const pages = await readAllPages((cursor) => readSource(source, {}, { cursor, packed, maxChars: 1000 }));
    assert.ok(pages.every(({ text }) => text.length <= 1000));
    assert.deepEqual(pages.flatMap(({ text }) => JSON.parse(unpackJson(text))), rows.toSpliced(7, 1));
    assert.equal(pages.filter(({ note }) => note.endsWith("the query .7")).length, 1);
  }
});

Deno.test("a subtotal or a padded footnote that could be a row stays one, and is named", () => {
  const subtotal = parseTable("item,kind,cost\na,x,1\nSubtotal,,1\nb,y,2\n");
  assert.equal(subtotal.rowCount, 3);
  assert.match(subtotal.note, /^Totals stand among the rows.*Subtotal 1/);
  const footnote = parseTable("item,kind,cost\na,x,1\nb,y,2\nAll costs in euros,,\n");
  assert.equal(footnote.rowCount, 3);
  assert.match(footnote.note, /^The last row may be a footnote.*All costs in euros/);
  assert.equal(parseTable("item,kind,cost\na,x,1\nb,,\n").note, undefined);
});

const runQuery = (text, query) => readSource(createCsvSource(text), { query });

Deno.test("a last row that is the sum of the rows above is removed if its label shows a total", async () => {
  const tables = {
    "name,amount\nann,10\nbob,20\nTotal amount,30\n": "Total amount 30",
    "name,amount\nann,10\nbob,20\n,30\n": "30",
    "id;amount\n1;10,5\n2;19,5\nSumme;30,0\n": "Summe 30,0",
    "day,amount,share\n2024-01-01,10,33%\n2024-01-02,20,67%\n合計,30,100%\nMade on Monday\n":
      "合計 30 100% Made on Monday",
  };
  for (const [table, row] of Object.entries(tables)) {
    const { text, note } = await runQuery(table, "[size(), sum(.amount)]");
    assert.equal(text, "[2,30]", table);
    assert.ok(note.startsWith(`Not a row: below the rows, "${row}".`), note);
  }
});

Deno.test("a row that may be a total stays, and the note gives a query that excludes it", async () => {
  const tables = {
    "name,amount\nann,10\nbob,20\nSumme,30\n": "Summe 30",
    "name,amount\nGesamt,30\nann,10\nbob,20\n": "Gesamt 30",
    "amount,name\n10,ann\n20,bob\n30,Итого\n": "30 Итого",
    "name,unit,amount,rate\nann,EUR,10,2\nbob,EUR,20,4\nSumme,EUR,30,3\nStand heute\n": "Summe EUR 30 3",
    "name,amount\nShell,10\nBP,20\nTotal,50\n": "Total 50",
  };
  for (const [table, row] of Object.entries(tables)) {
    const { text, note } = await runQuery(table, "size()");
    assert.equal(text, "3", table);
    assert.ok(note.includes(`The row "${row}"`), note);
    assert.equal((await runQuery(table, `${note.match(/slice\(.*\)/)[0]} | sum(.amount)`)).text, "30", table);
  }
});

Deno.test("a total is found in any notation, after rounding, and among the rows", () => {
  const notes = {
    'a,b\nx,"$1,000.50"\ny,$2.25\nz,($0.75)\nSomme,"$1,002.00"\n': /"Somme \$1,002.00" is the sum/,
    "a;b\nx;1.000\ny;2,5\nSumme;1.002,50\n": /"Summe 1.002,50" is the sum/,
    "a,b\nx,33.33\ny,33.33\nz,33.33\nSumme,100\n": /"Summe 100" is the sum/,
    "a,b\nx,10\ny,20\nNord,30\nz,5\nw,7\nSüd,12\nSumme,42\n": /"Nord 30 Süd 12".*"Summe 42" is the sum/,
    "a,b\nx,10\ny,20\nSumme,30\nMittel,15\n": /"Summe 30"/,
    "a,b\nx,1:30\ny,0:45\nTotal,2:15\n": /^Not a row.*"Total 2:15"/,
  };
  for (const [text, note] of Object.entries(notes)) assert.match(parseTable(text).note, note);
});

Deno.test("an ordinary table has no note, even if an id or a series adds up", () => {
  const tables = [
    "id,name\n1,ann\n2,bob\n3,cy\n",
    "day,amount\n2024-01-01,10\n2024-01-02,20\n2024-01-03,30\n",
    "name,amount\nann,10\nbob,20\ncy,30\ndi,40\n",
    "name,amount\nann,10\nbob,20\ncy,31\n",
    "country,2023,2024\nNO,5,6\nSE,7,9\n",
    "name,2024-01,2024-02\nann,5,6\nbob,7,9\n",
    "name,city\nAnn,Oslo\nBob,Rome\n",
    "Name,Mail\nAnn,a@example.com\nBob,b@example.com\n",
    "test,status\na,ok\nb,ok\nc,failed\nd,ok\ne,failed\n",
  ];
  for (const text of tables) {
    const { rowCount: count, note } = parseTable(text);
    assert.deepEqual({ count, note }, { count: text.split("\n").length - 2, note: undefined }, text);
  }
  assert.equal(parseTable("a,b\nx,10\ny,20\nz,30\nTotal,60\n").note, 'Not a row: below the rows, "Total 60".');
});

Deno.test("a first row with values like the other rows is data", async () => {
  const { text, note } = await runQuery("ann,10\nbob,20\n", "[size(), sum(.column2)]");
  assert.equal(text, "[2,30]");
  assert.match(note, /^The first row "ann 10".*not as a header/);
  const tables = [
    "ann,10\n",
    "ann;1,5\nbob;2\n",
    "ann,$5\nbob,$7\n",
    "ann,2019\nbob,2021\n",
    "ann,2024-01-31\nbob,2024-02-01\n",
    "ann,true\nbob,false\n",
    "ann,a@example.com\nbob,b@example.com\n",
    "TX-1,open\nTX-2,closed\n",
  ];
  for (const text of tables) assert.equal(parseTable(text).rowCount, text.split("\n").length - 1, text);
});

Deno.test("an ambiguous header is reported in the note", () => {
  const notes = {
    "Staff,Berlin\nname,role\nann,dev\nbob,dev\ncy,dev\n": /"Staff Berlin" may be a title.*"name role"/,
    "Report,2024\nname,role\nann,dev\n": /"Report 2024" may be a title.*"name role"/,
    "Report,2024\nname,amount\nann,10\nbob,20\n": /"Report 2024" may be a title.*"name amount"/,
    "Staff,Berlin\nname,mail\nann,a@example.com\nbob,b@example.com\n": /may be a title.*"name mail"/,
    "ann,paris\nbob,rome\n": /"ann paris".*both are rows/,
    "country,2024\nNO,5\nSE,7\n": /"country 2024".*may be a row/,
    "name,1,2,3\nann,7,9,4\n": /"name 1 2 3".*may be a row/,
  };
  for (const [text, note] of Object.entries(notes)) assert.match(parseTable(text).note, note);
});

Deno.test("a failed query on a table includes the table's note", async () => {
  await assert.rejects(runQuery("ann,10\nbob,20\n", "sum(.amount)"), { code: "bad_query", message: /"ann 10"/ });
});
