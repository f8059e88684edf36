/** Splits valid TOML into statements, each with the key path that it defines. */
import { parse } from "smol-toml";
import { isRecord, type KeyPath } from "./format.ts";

/** Matches a string, a comment or a structural character. */
const TOKEN_PATTERN = /"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#.*|[[\]{}=\n]|$/g;

export interface TomlStatement {
  /** The statement's source text, including its line ending. */
  readonly text: string;
  readonly isHeader: boolean;
  /** The path of the table header or assigned key. `undefined` for a blank or comment-only line. */
  readonly path?: KeyPath;
  readonly comments: readonly string[];
}

export function parseTomlStatements(document: string): TomlStatement[] {
  const lengths = new Map<string, number>();
  let table: KeyPath = [];
  return splitStatements(document).map(({ text, key, comments }) => {
    const isHeader = /^\s*\[/.test(text);
    if (isHeader) table = resolveHeaderPath(text, lengths);
    const path = isHeader ? table : key === undefined ? undefined : [...table, ...parseKeys(`${key}= 0`)];
    return { text, isHeader, path, comments };
  });
}

function splitStatements(document: string): { text: string; key?: string; comments: string[] }[] {
  const pieces = [];
  let [start, depth, key, comments] = [0, 0, undefined as string | undefined, [] as string[]];
  for (const { 0: token, index } of document.matchAll(TOKEN_PATTERN)) {
    if (token.startsWith("#")) comments.push(token);
    else if (token === "[" || token === "{") depth++;
    else if (token === "]" || token === "}") depth--;
    else if (token === "=") key ??= document.slice(start, index);
    else if (depth === 0 && (token === "\n" || token === "")) {
      pieces.push({ text: document.slice(start, index + 1), key, comments });
      [start, key, comments] = [index + 1, undefined, []];
    }
  }
  return pieces.filter(({ text }) => text);
}

/** Resolves an array of tables in `header` to its last element. `lengths` holds the current length of each array. */
function resolveHeaderPath(header: string, lengths: Map<string, number>): KeyPath {
  const keys = parseKeys(header);
  const path: (string | number)[] = [];
  for (const [depth, key] of keys.entries()) {
    path.push(key);
    const list = JSON.stringify(path);
    if (depth === keys.length - 1 && /^\s*\[\[/.test(header)) lengths.set(list, (lengths.get(list) ?? 0) + 1);
    if (lengths.has(list)) path.push(lengths.get(list)! - 1);
  }
  return path;
}

/** Returns the unquoted keys of a table header or an assignment. */
function parseKeys(statement: string): string[] {
  const keys = [];
  for (let node: unknown = parse(statement); isRecord(node) && Object.keys(node).length > 0;) {
    const [[key, inner]] = Object.entries(node);
    keys.push(key);
    node = inner;
  }
  return keys;
}
