// Parses the bytes of a file as JSON, a table or text.
import { MAX_DATA_BYTES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { serializeJsonTree } from "../json/tree.ts";
import type { Payload } from "../payload.ts";
import type { Attachment } from "../source.ts";
import { decodeStrictUtf8, detectFileFormat, parseTextPayload } from "./decode.ts";
import { normalizeLineEndings } from "./lines.ts";
import type { ParsedTable } from "./table.ts";
import { stripTerminalCodes } from "./terminal_codes.ts";

export type ParsedContent = Payload | ParsedTable;

/** Matches characters that indicate binary data: U+FFFD from invalid UTF-8, and non-terminal control characters. */
// deno-lint-ignore no-control-regex
const NON_TEXT_CHARS = /[\0-\x06\x0e-\x1a\x1c-\x1f\ufffd]/g;
/** A file is binary if `NON_TEXT_CHARS` make up `minRatio` of its first `sampleBytes`, and at least `minCount`. */
const BINARY_DETECTION = { sampleBytes: 8_192, minRatio: 0.1, minCount: 4 } as const;

export function isBinary(bytes: Uint8Array): boolean {
  const start = new TextDecoder().decode(bytes.subarray(0, BINARY_DETECTION.sampleBytes));
  // A PDF is binary, although its first bytes can be all text.
  if (start.startsWith("%PDF-")) return true;
  return (start.match(NON_TEXT_CHARS)?.length ?? 0) >=
    Math.max(BINARY_DETECTION.minCount, start.length * BINARY_DETECTION.minRatio);
}

/** Decodes a file without terminal codes, and with CR line endings as LF. An invalid byte becomes U+FFFD. */
export function decodePlainText(bytes: Uint8Array): string {
  return normalizeLineEndings(new TextDecoder().decode(stripTerminalCodes(bytes)));
}

/** Parses a file in the format of its extension. Throws an `AppError` if it is not valid in that format. */
export async function parseContent({ name, bytes }: Attachment): Promise<ParsedContent> {
  const format = detectFileFormat(name);
  if (format === "table") return (await import("./table.ts")).parseTable(decodeStrictUtf8(bytes));
  if (format) return parseTextPayload(decodeStrictUtf8(bytes), format);
  const text = decodePlainText(bytes);
  try {
    return parseTextPayload(text);
  } catch (error) {
    // The extension names no format, so JSON that exceeds a limit is read as text.
    if (error instanceof AppError) return { kind: "text", text };
    throw error;
  }
}

/**
 * Returns the rows from index `from` as compact JSON, up to and including the first that exceeds `maxChars` in total.
 */
export function formatLeadingRows(table: ParsedTable, from: number, maxChars: number): string[] {
  const rows: string[] = [];
  let chars = 0;
  table.forEachRow(from, (row) => {
    rows.push(serializeJsonTree(row));
    return (chars += rows[rows.length - 1].length + 1) <= maxChars;
  });
  return rows;
}

/** Converts `content` to a payload. A table becomes an array of objects. */
export function convertContentToPayload(content: ParsedContent): Payload {
  if (content.kind !== "table") return content;
  const rows = formatLeadingRows(content, 0, MAX_DATA_BYTES);
  if (rows.length < content.rowCount) {
    throw new AppError("too_large", "As JSON the table is too large. Query a part of it, such as slice(0, 1000).");
  }
  return { kind: "json", text: `[${rows.join()}]` };
}
