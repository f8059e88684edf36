// Splits JSON, a table or text into pages.
import { AppError } from "../util/app_error.ts";
import { convertContentToPayload, formatLeadingRows, type ParsedContent } from "./files/content.ts";
import type { ParsedTable } from "./files/table.ts";
import { canPaginateJson, getJsonPage } from "./json/page.ts";
import { packJson } from "./pack/pack.ts";
import { indexContainerEnds } from "./json/spans.ts";

export interface PageOptions {
  /** The cursor of the previous page, which must have been read with the same query. */
  cursor?: string;
  /** Whether JSON is packed for a model. If not, a `json` page is valid JSON. */
  packed: boolean;
  /** The maximum length of a page's text. A `text` page also fits when encoded as a JSON string. */
  maxChars: number;
}

export interface DataPage {
  kind: "json" | "text";
  text: string;
  /** The cursor of the next page. Absent on the last page. */
  cursor?: string;
  /** Describes the range that this page covers. Absent if the page contains all of the data. */
  note?: string;
}

/** The start of a page. JSON that cannot be split into valid parts is paginated as text. */
interface CursorPosition {
  readonly kind: DataPage["kind"];
  /** A character offset, or a row index for a table. */
  readonly offset: number;
}

type PageSlice = Omit<DataPage, "cursor"> & { next?: number };

/** A packed page starts from this multiple of `maxChars` of JSON, which is reduced until the packed text fits. */
const MAX_PACKING_RATIO = 8;

/** Returns one page of `content`, or all of it if `options` is undefined. */
export function getDataPage(content: ParsedContent, options: PageOptions | undefined): DataPage {
  if (!options) return convertContentToPayload(content);
  if (content.kind === "table") return getTablePage(content, options);
  const { kind, text } = content;
  const { cursor, packed, maxChars } = options;
  if (!cursor && kind === "json" && text.length <= maxChars) return { kind, text: packed ? packJson(text) : text };

  const start: CursorPosition = cursor
    ? decodeCursor(cursor, text)
    : { kind: kind === "json" && canPaginateJson(text, maxChars / 2) ? "json" : "text", offset: 0 };
  const { next, ...page } = start.kind === "text"
    ? sliceText(text, start.offset, maxChars)
    : sliceJson(text, start.offset, options);
  return next === undefined ? page : { ...page, cursor: encodeCursor({ kind: start.kind, offset: next }, text) };
}

function sliceJson(json: string, from: number, { packed, maxChars }: PageOptions): PageSlice {
  const ends = indexContainerEnds(json);
  for (let size = packed ? maxChars * MAX_PACKING_RATIO : maxChars;;) {
    const page = getJsonPage(json, ends, from, size);
    const text = packed ? packJson(page.text) : page.text;
    if (text.length <= maxChars || size === maxChars) {
      const isComplete = from === 0 && page.nextOffset === undefined;
      return isComplete
        ? { kind: "json", text }
        : { kind: "json", text, note: page.describeRange(), next: page.nextOffset };
    }
    size = Math.max(maxChars, Math.floor(0.95 * page.text.length * maxChars / text.length));
  }
}

/** Converts only the page's rows to JSON, because a whole table as JSON can be many times the size of its file. */
function getTablePage(table: ParsedTable, { cursor, packed, maxChars }: PageOptions): DataPage {
  const from = cursor ? decodeCursor(cursor, table.text).offset : 0;
  const rows = formatLeadingRows(table, from, maxChars * (packed ? MAX_PACKING_RATIO : 1));
  const formatRows = () => packed ? packJson(`[${rows.join()}]`) : `[${rows.join()}]`;
  let text = formatRows();
  while (text.length > maxChars) {
    rows.length = Math.min(rows.length - 1, Math.ceil(rows.length * 0.95 * maxChars / text.length));
    text = formatRows();
  }
  if (rows.length === table.rowCount) return { kind: "json", text };
  const next = from + Math.max(1, rows.length);
  const note = rows.length > 0
    ? `From .${from} to .${next - 1} (of ${table.rowCount}).`
    : `The next row is longer than a page: read it with the query .${from}`;
  const nextCursor = next < table.rowCount ? encodeCursor({ kind: "json", offset: next }, table.text) : undefined;
  return { kind: "json", text, note, cursor: nextCursor };
}

function sliceText(fullText: string, from: number, maxChars: number): PageSlice {
  let text = fullText.slice(from, from + maxChars - 2);
  for (let length; (length = JSON.stringify(text).length) > maxChars && text.length > 2;) {
    text = text.slice(0, Math.floor(text.length * maxChars / length));
  }
  if (text.length === fullText.length) return { kind: "text", text };
  if (from + text.length < fullText.length) {
    const lineEnd = text.lastIndexOf("\n") + 1;
    text = lineEnd > text.length / 2 ? text.slice(0, lineEnd) : text.replace(/[\ud800-\udbff]$/, "");
  }
  const end = from + text.length;
  const note = `Characters ${from + 1} to ${end} of ${fullText.length}.`;
  return { kind: "text", text, note, next: end < fullText.length ? end : undefined };
}

/** The checksum binds the cursor to `text`, so that a changed document or another query cannot skip or repeat rows. */
function encodeCursor({ kind, offset }: CursorPosition, text: string): string {
  // Loaded on first use, because it would add 20 ms to every query.
  const { crc32 } = process.getBuiltinModule("node:zlib");
  const position = `${kind[0]}${offset}`;
  return `${position}-${crc32(position, crc32(text)).toString(36)}`;
}

function decodeCursor(cursor: string, text: string): CursorPosition {
  const position: CursorPosition = { kind: cursor[0] === "j" ? "json" : "text", offset: parseInt(cursor.slice(1)) };
  if (cursor === encodeCursor(position, text)) return position;
  throw new AppError(
    "bad_cursor",
    "That cursor is for other data or another query, or the data has changed. " +
      "Pass it with the query that returned it, or start again without a cursor.",
  );
}
