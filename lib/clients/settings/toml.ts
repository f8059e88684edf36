/** TOML. The parser keeps no layout, so an edit rewrites the smallest enclosing table and preserves all other text. */
import { isDeepStrictEqual } from "node:util";
import { parse, stringify, TomlError } from "smol-toml";
import { detectLineEnding, getValueAtPath, isRecord, type KeyPath, type SettingsFormat } from "./format.ts";
import { parseTomlStatements, type TomlStatement } from "./toml_statements.ts";

const SETUP_COMMENT = "# added by mcpmessage setup";

export const TOML_FORMAT: SettingsFormat = {
  parse(text) {
    try {
      return parse(text, { integersAsBigInt: true });
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      throw new Error(`it is not valid TOML (line ${error.line})`);
    }
  },
  set(text, path, value) {
    const isRootKey = path.length === 1 && typeof value !== "object";
    const edited = (isRootKey ? setRootKey(text, path[0], value) : setInTable(text, path, value)).trimEnd();
    // The trailing whitespace is preserved, so that removing a setting restores the file byte for byte.
    return edited && edited + (text.trim() ? text.slice(text.trimEnd().length) : detectLineEnding(text));
  },
};

/** Removes `key` only if it has `SETUP_COMMENT`. A parent table is removed implicitly with its last subtable. */
function setRootKey(text: string, key: string | number, value: unknown): string {
  if (value === undefined) return text.replace(new RegExp(`^${key} = .* ${SETUP_COMMENT}(\\r?\\n|$)`, "m"), "");
  const newline = detectLineEnding(text);
  const statements = parseTomlStatements(text.endsWith("\n") || text === "" ? text : text + newline);
  const line = `${stringify({ [key]: value }).trim()} ${SETUP_COMMENT}${newline}`;
  return statements.map(({ text }) => text).toSpliced(getRootKeyIndex(statements), 0, line).join("");
}

/**
 * Returns the statement index for a new root key: after the last root key, or else before the first table and the
 * comments directly above it. Editors read directives such as `#:schema` and modelines only at the start of a file, so
 * the key follows every directive. Without a directive, it follows the file's first comment block.
 */
function getRootKeyIndex(statements: readonly TomlStatement[]): number {
  const headerIndex = statements.findIndex(({ isHeader }) => isHeader);
  const root = headerIndex < 0 ? statements : statements.slice(0, headerIndex);
  const lastKeyIndex = root.findLastIndex(({ path }) => path);
  if (lastKeyIndex >= 0) return lastKeyIndex + 1;
  const lines = root.map(({ text }) => text.trim());
  const index = lines.findLastIndex((line) => line === "" || line.startsWith("#:")) + 1;
  return headerIndex >= 0 && lines.slice(0, index).some(Boolean) ? index : lines.length;
}

function setInTable(text: string, path: KeyPath, value: unknown): string {
  const expected = copyWithValue(TOML_FORMAT.parse(text), path, value);
  const removesItem = value === undefined && typeof path.at(-1) === "number";
  // A table inside an inline table can only be rewritten together with its parent.
  for (let depth = typeof path[2] === "number" ? 3 : 2; depth > 0; depth--) {
    const table = path.slice(0, depth);
    const block = removesItem && depth === path.length ? undefined : getValueAtPath(expected, table);
    const lines = isEmptyValue(block) ? "" : stringify(copyWithValue({}, table, block), { numbersAsFloat: true });
    const edited = replaceTable(text, table, lines.trim());
    if (matchesParsedValue(edited, expected)) return edited;
  }
  throw new Error(`its ${path[0]} cannot be changed without changing its meaning`);
}

/** Returns a copy of `tree` with one value set or removed. */
function copyWithValue(tree: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = copyWithValue(getValueAtPath(tree, [key]), rest, value);
  if (typeof key === "number") {
    return (tree as unknown[] ?? []).toSpliced(key, 1, ...inner === undefined ? [] : [inner]);
  }
  const copy = { ...tree as object, [key]: inner };
  if (inner === undefined) delete copy[key];
  return copy;
}

/** Inserts `block` at the first header of `table`, or else at the end of `text`. Preserves all comments. */
function replaceTable(text: string, table: KeyPath, block: string): string {
  const newline = detectLineEnding(text);
  const isInside = ({ path }: TomlStatement) => table.every((key, depth) => path?.[depth] === key);
  const statements = parseTomlStatements(text);
  const first = statements.findIndex((statement) => statement.isHeader && isInside(statement));
  const lines = block && block.replaceAll("\n", newline) + newline;
  let isUnderReplacedHeader = false;
  const kept = statements.map((statement, index) => {
    if (statement.isHeader) isUnderReplacedHeader = isInside(statement);
    if (!isUnderReplacedHeader && !isInside(statement)) return statement.text;
    const comments = statement.comments.map((comment) => comment + newline).join("");
    return (index === first && lines ? lines + newline : "") + comments;
  }).join("").trimEnd();
  return first < 0 && lines ? `${kept && kept + newline + newline}${lines}` : kept && kept + newline;
}

/** Verifies an edit by parsing `text`, because TOML has several syntaxes for the same table. */
function matchesParsedValue(text: string, expected: unknown): boolean {
  try {
    return isDeepStrictEqual(normalizeTree(TOML_FORMAT.parse(text)), normalizeTree(expected));
  } catch {
    return false;
  }
}

/** Converts `tree` to plain objects and drops empty tables, whose presence depends on the syntax of their subtables. */
function normalizeTree(tree: unknown): unknown {
  if (Array.isArray(tree)) return tree.map(normalizeTree);
  if (!isRecord(tree) || tree instanceof Date) return tree;
  const entries = Object.entries(tree).map(([key, value]) => [key, normalizeTree(value)]);
  return Object.fromEntries(entries.filter(([, value]) => !isEmptyValue(value)));
}

function isEmptyValue(value: unknown): boolean {
  return [undefined, {}, []].some((empty) => isDeepStrictEqual(value, empty));
}
