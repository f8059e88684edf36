// Restores packed text. docs/data.md describes the format.
import { MAX_DATA_BYTES, MAX_JSON_DEPTH } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { createTooDeepError } from "../json/compact.ts";
import { createDataTooLargeError, parseJsonPayload } from "../payload_parser.ts";
import { LEGEND_PREFIX } from "./legend.ts";

interface Column {
  readonly index: number;
  /** Keys as JSON, outermost first. */
  readonly path: readonly string[];
  /** The column's marker in the header: `=`, `#`, `##`, `?`, or "" for a column of cells. */
  readonly marker: string;
  /** The value from the header or from the latest heading. */
  value?: string;
}

interface Cell {
  readonly column: Column;
  readonly value?: string;
}

const JSON_LITERAL_PATTERN = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

/** Converts the output of `packJson`, which is packed text or JSON, to compact JSON. */
export function unpackJson(text: string): string {
  const packed = text.trim();
  if (!packed.startsWith(LEGEND_PREFIX)) return parseJsonPayload(text).text;
  return parseJsonPayload(new PackedTextParser(packed.replaceAll("\r\n", "\n")).parseDocument()).text;
}

class PackedTextParser {
  readonly #text: string;
  readonly #tableStart = /\d+ rows: /y;
  #offset = 0;

  constructor(text: string) {
    this.#text = text;
  }

  parseDocument(): string {
    this.#readUntil("\n");
    this.#expectToken("\n");
    const json = this.#parseValue(",\n", 0);
    if (this.#offset < this.#text.length) this.#throwSyntaxError("the end of the text");
    return json;
  }

  #parseValue(terminators: string, depth: number): string {
    const open = this.#text[this.#offset];
    if (open === '"') return this.#parseQuotedString();
    if (open !== "[" && open !== "{") {
      const bare = this.#readUntil(terminators) || this.#throwSyntaxError("a value");
      return JSON_LITERAL_PATTERN.test(bare) ? bare : JSON.stringify(bare);
    }
    if (depth >= MAX_JSON_DEPTH) throw createTooDeepError();
    const close = open === "[" ? "]" : "}";
    this.#tableStart.lastIndex = ++this.#offset;
    const isTable = this.#tableStart.test(this.#text);
    const members: string[] = [];
    let size = 0;
    for (
      const member of isTable ? this.#parseRows(open === "{", depth + 1) : this.#parseInlineMembers(close, depth + 1)
    ) {
      // Limit the expanded size: a long constant repeated in many rows turns a short text into a huge value.
      if ((size += member.length) > MAX_DATA_BYTES) throw createDataTooLargeError();
      members.push(member);
    }
    this.#expectToken(close);
    return open + members.join(",") + close;
  }

  *#parseInlineMembers(close: string, depth: number): Generator<string> {
    if (this.#text[this.#offset] === close) return;
    do yield (close === "}" ? this.#parseLabel() : "") + this.#parseValue(",\n]}", depth); while (
      this.#consumeToken(",")
    );
  }

  *#parseRows(hasRowKeys: boolean, depth: number): Generator<string> {
    const count = Number(this.#readUntil(" "));
    this.#expectToken(" rows: ");
    const columns = this.#parseHeader(depth);
    const byName = new Map(columns.map((column) => [column.path.join(), column]));
    const cellColumns = columns.filter(({ marker }) => marker === "");
    const inheritedColumns = columns.filter(({ marker }) => marker !== "" && marker !== "?");
    for (let row = 0; row < count; row++) {
      for (let marker; (marker = ["#", "##"].find((level) => this.#consumeToken(`${level} `)));) {
        for (const { column, value } of this.#parseNamedCells(byName, marker, depth)) column.value = value;
        this.#expectToken("\n");
      }
      const label = hasRowKeys ? this.#parseLabel() : "";
      if (this.#consumeToken("=")) yield label + this.#parseValue(",\n", depth);
      else {
        const cells = cellColumns.map((column, index) => this.#parseCell(column, index === 0, depth));
        const hasNamedCells = cellColumns.length > 0 ? this.#consumeToken(",") : this.#text[this.#offset] !== "\n";
        if (hasNamedCells) cells.push(...this.#parseNamedCells(byName, "?", depth));
        cells.push(
          ...inheritedColumns.map((column) => ({ column, value: column.value ?? this.#throwSyntaxError("a heading") })),
        );
        yield label + formatRowObject(cells);
      }
      this.#expectToken("\n");
    }
  }

  #parseHeader(depth: number): Column[] {
    const columns: Column[] = [];
    do {
      const level = ["##", "#"].find((marker) => this.#consumeToken(marker));
      const path = this.#parsePath();
      const marker = level ?? ["=", "?"].find((marker) => this.#consumeToken(marker)) ?? "";
      columns.push({
        index: columns.length,
        path,
        marker,
        value: marker === "=" ? this.#parseValue(",\n", depth) : undefined,
      });
    } while (this.#consumeToken(","));
    this.#expectToken("\n");
    return columns;
  }

  #parseCell(column: Column, first: boolean, depth: number): Cell {
    if (!first) this.#expectToken(",");
    return ",\n".includes(this.#text[this.#offset]) ? { column } : { column, value: this.#parseValue(",\n", depth) };
  }

  #parseNamedCells(byName: ReadonlyMap<string, Column>, marker: string, depth: number): Cell[] {
    const cells: Cell[] = [];
    do {
      const column = byName.get(this.#parsePath().join());
      if (column?.marker !== marker) this.#throwSyntaxError(`a column that the header marks with ${marker}`);
      this.#expectToken("=");
      cells.push({ column, value: this.#parseValue(",\n", depth) });
    } while (this.#consumeToken(","));
    return cells;
  }

  #parsePath(): string[] {
    const path: string[] = [];
    do path.push(this.#parseKey(".=?,\n")); while (this.#consumeToken("."));
    return path;
  }

  #parseLabel(): string {
    const key = this.#parseKey(":\n");
    this.#expectToken(":");
    return `${key}:`;
  }

  #parseKey(terminators: string): string {
    return this.#text[this.#offset] === '"'
      ? this.#parseQuotedString()
      : JSON.stringify(this.#readUntil(terminators) || this.#throwSyntaxError("a key"));
  }

  #parseQuotedString(): string {
    const start = this.#offset++;
    while (this.#readUntil('"\\\n'), this.#consumeToken("\\")) this.#offset++;
    this.#expectToken('"');
    return this.#text.slice(start, this.#offset);
  }

  #readUntil(terminators: string): string {
    const start = this.#offset;
    while (this.#offset < this.#text.length && !terminators.includes(this.#text[this.#offset])) this.#offset++;
    return this.#text.slice(start, this.#offset);
  }

  #consumeToken(marker: string): boolean {
    const found = this.#text.startsWith(marker, this.#offset);
    if (found) this.#offset += marker.length;
    return found;
  }

  #expectToken(marker: string): void {
    if (!this.#consumeToken(marker)) {
      this.#throwSyntaxError(marker === "\n" ? "the end of the line" : JSON.stringify(marker));
    }
  }

  #throwSyntaxError(expected: string): never {
    const line = this.#text.slice(0, this.#offset).split("\n").length;
    throw new AppError(
      "invalid_packing",
      `The packed text is cut off or altered at line ${line}: expected ${expected}. Pass all of it, as it was written.`,
    );
  }
}

/** Formats a row as a JSON object. A nested object's columns are adjacent, so it is opened and closed only once. */
function formatRowObject(cells: Cell[]): string {
  let json = "";
  let open: readonly string[] = [];
  for (const { column: { path }, value } of cells.sort((a, b) => a.column.index - b.column.index)) {
    if (value === undefined) continue;
    let commonDepth = 0;
    while (commonDepth < open.length - 1 && commonDepth < path.length - 1 && open[commonDepth] === path[commonDepth]) {
      commonDepth++;
    }
    if (json) json += `${"}".repeat(open.length - 1 - commonDepth)},`;
    json += `${path.slice(commonDepth).join(":{")}:${value}`;
    open = path;
  }
  return `{${json}${"}".repeat(Math.max(open.length, 1))}`;
}
