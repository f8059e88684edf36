import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SettingsFile } from "../../../lib/clients/settings/settings_file.ts";
import { JSON_FORMAT as json } from "../../../lib/clients/settings/json.ts";
import { addSetting, removeSetting } from "../../../lib/clients/settings/merge.ts";
import { TOML_FORMAT as toml } from "../../../lib/clients/settings/toml.ts";
import { createSandbox } from "../../support/sandbox.ts";

const parseText = (format, text) => structuredClone(format.parse(text));

/** The text of a list or an object of numbers, with any spacing and comments between its tokens. */
const container = fc.record({
  isList: fc.boolean(),
  size: fc.nat(3),
  trailingComma: fc.boolean(),
  gaps: fc.array(fc.constantFrom("", " ", "\n  ", "\r\n\t", " // note, ]\n", "/* note, } */"), { minLength: 8 }),
}).map(({ isList, size, trailingComma, gaps }) => {
  const keys = Array.from({ length: size }, (_, index) => isList ? index : `k${index}`);
  const members = keys.flatMap((key, index) => [isList ? `${index}` : `"${key}": ${index}`, ","]);
  const tokens = [isList ? "[" : "{", ...trailingComma ? members : members.slice(0, -1), isList ? "]" : "}"];
  return { keys, next: isList ? size : "new", text: tokens.map((token, index) => token + gaps[index]).join("") };
});

const countComments = (text) => text.split("note").length;

Deno.test("adding to JSON keeps every value and comment, however the file is laid out", () => {
  fc.assert(
    fc.property(container, ({ next, text }) => {
      const edited = json.set(text, [next], { a: [1] });
      assert.deepEqual(parseText(json, edited), Object.assign(parseText(json, text), { [next]: { a: [1] } }));
      assert.equal(countComments(edited), countComments(text));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

Deno.test("removing from JSON keeps every other value and comment, however the file is laid out", () => {
  fc.assert(
    fc.property(container, ({ keys, text }) => {
      for (const [index, key] of keys.entries()) {
        const edited = json.set(text, [key], undefined);
        assert.deepEqual(Object.values(json.parse(edited)), Object.values(json.parse(text)).toSpliced(index, 1));
        assert.equal(countComments(edited), countComments(text));
      }
    }),
    { seed: 2, numRuns: 1000 },
  );
});

Deno.test("a new JSON member follows the file's indentation and leaves a comment on its line", () => {
  const text = '{\r\n\t"a": 1 // about a\r\n}\r\n';
  const edited = json.set(text, ["b", "c"], 2);
  assert.equal(edited, '{\r\n\t"a": 1, // about a\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}\r\n');
  assert.equal(json.set(edited, ["b"], undefined), text);
});

Deno.test("a JSON edit does not round long numbers elsewhere in the file", () => {
  assert.match(json.set('{"id":12345678901234567890}', ["b"], 2), /^\{"id":12345678901234567890, "b": 2\}$/);
});

Deno.test("the effective one of two duplicate JSON keys is edited", () => {
  assert.deepEqual(parseText(json, json.set('{"a":{},"a":{"x":1}}', ["a", "y"], 2)), { a: { x: 1, y: 2 } });
});

Deno.test("a TOML edit changes only its own table", () => {
  const before = "# top\nmodel = 'x' # inline\n\n";
  const after = "# about other\n[servers.other]\nargs = [\n  [1],\n]\n";
  const edited = toml.set(`${before}[servers."ours"]\nwait = 2.0\n\n${after}`, ["servers", "ours", "command"], "c");
  assert.equal(edited, `${before}[servers.ours]\nwait = 2.0\ncommand = "c"\n\n${after}`);
  assert.equal(toml.set(edited, ["servers", "ours"], undefined), before + after);
});

Deno.test("a TOML edit changes one value, regardless of table syntax and similar text", () => {
  const others = fc.subarray([
    'note = """\n[servers.ours]\n# = ["\n"""',
    "path = 'C:\\' # [servers.ours]",
    "list = [\n  [1], # one\n  [2.0],\n]",
    '"servers.ours" = { when = 1979-05-27T07:32:00Z }',
  ]);
  const table = fc.constantFrom(
    "",
    "[servers.ours]\nwait = 2",
    "[ 'servers' . \"o\\u0075rs\" ] # ours\nwait = 2\n[tail]\n[servers.ours.env]\nA = 'b'",
    "[servers]\nours = { command = 'a', env = { A = 'b' } }\nother = { command = 'x' }",
    "[servers]\nours.command = 'a'\nother.command = 'x'\nours.wait = 2",
    "servers.ours.wait = 2\nservers.other.command = 'x'\nlast = 1",
    "servers = { other = { command = 'x' }, ours = { wait = 2 } }\nlast = 1",
  );
  fc.assert(
    fc.property(others, table, fc.constantFrom("\n", "\r\n"), (others, table, ending) => {
      const text = [...others, table].join("\n").replaceAll("\n", ending);
      const edited = toml.set(text, ["servers", "ours", "command"], "c");
      const expected = parseText(toml, text);
      ((expected.servers ??= {}).ours ??= {}).command = "c";
      assert.deepEqual(parseText(toml, edited), expected);
      for (const other of others) assert.ok(edited.includes(other.replaceAll("\n", ending)));
    }),
    { seed: 3, numRuns: 300 },
  );
});

/** TOML files, with `@` at the offset where a new root key belongs. */
const ROOT_KEY_LAYOUTS = [
  "#:schema s.json\nmodel = 'x'\n@",
  "#:schema s.json\n@[tui]\n",
  "#:schema s.json\n@# About tui\n[tui]\n",
  "#:schema s.json\n\n# Licence\n\n@# About tui\n[tui]\n\n\n",
  "# vim: ft=toml\n@[tui]\na = 1",
  "# About list\nlist = [\n  [1],\n]\n@\n# About tui\n[tui]\n",
  "#:schema s.json\n# Empty\n@",
  "@[tui]\n",
];

Deno.test("a new TOML root key follows the leading comments and precedes the first table's comment", () => {
  for (const layout of ROOT_KEY_LAYOUTS.flatMap((layout) => [layout, layout.replaceAll("\n", "\r\n")])) {
    const line = `delay = 0 # added by mcpmessage setup${layout.includes("\r") ? "\r\n" : "\n"}`;
    assert.equal(toml.set(layout.replace("@", ""), ["delay"], 0n), layout.replace("@", line));
  }
});

Deno.test("removing the added settings restores a TOML file, with any BOM and line ending", async () => {
  await using sandbox = createSandbox();
  const path = `${sandbox.project}/config.toml`;
  const settings = [{ keyPath: ["servers", "ours"], value: { command: "c" } }, { keyPath: ["delay"], value: 0n }];
  const applyAll = (edit, order) => {
    const file = new SettingsFile(path);
    for (const setting of order) edit(file, setting);
    file.save();
    return Deno.readTextFileSync(path);
  };
  for (const layout of [...ROOT_KEY_LAYOUTS, "#:schema s.json", "#:schema s.json\nmodel = 'x'"]) {
    const text = layout.replace("@", "");
    for (const original of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
      for (const order of [settings, settings.toReversed()]) {
        Deno.writeTextFileSync(path, original);
        const edited = applyAll(addSetting, order);
        assert.equal(toml.parse(edited.replace("\ufeff", "")).delay, 0n);
        if (text.startsWith("#")) assert.ok(edited.startsWith(original.split("\n")[0]), edited);
        assert.equal(applyAll(removeSetting, order), original);
      }
    }
  }
});
