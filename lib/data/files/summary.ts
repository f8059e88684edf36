// Builds the summary of an attached file that a message displays.
import { formatByteSize, formatCount } from "../../util/format.ts";
import { AppError } from "../../util/app_error.ts";
import { formatJsonPreview, formatPayloadOutline, formatTextOutline } from "../outline.ts";
import type { Payload } from "../payload.ts";
import type { Attachment, FileKind } from "../source.ts";
import { decodePlainText, formatLeadingRows, isBinary, parseContent, type ParsedContent } from "./content.ts";
import { detectFileFormat } from "./decode.ts";
import { detectImage } from "./image.ts";
import type { ParsedTable } from "./table.ts";

/** The maximum characters for a file's full content, and for its outline. */
export interface SummaryLimits {
  readonly maxContentChars: number;
  readonly maxOutlineChars: number;
}

export interface FileSummary {
  readonly kind: FileKind;
  readonly outline: string;
  /** The full content, if it fits `maxContentChars`. A table is an array of objects. */
  readonly content?: Payload;
  /** Explains how the file was parsed, if that differs from what its extension or appearance suggests. */
  readonly note?: string;
}

export async function createFileSummary(file: Attachment, limits: SummaryLimits): Promise<FileSummary> {
  const { name, bytes } = file;
  const size = formatByteSize(bytes.length);
  const image = detectImage(bytes);
  if (image) return { kind: "image", outline: `${size} ${image.label}` };
  const binary = { kind: "binary", outline: `${size}, binary or not UTF-8` } as const;
  if (isBinary(bytes) && !detectFileFormat(name)) return binary;
  try {
    return summarizeContent(await parseContent(file), bytes.length, limits);
  } catch (error) {
    if (!(error instanceof AppError)) throw error;
    const summary = isBinary(bytes)
      ? binary
      : summarizeContent({ kind: "text", text: decodePlainText(bytes) }, bytes.length, limits);
    return { ...summary, note: error.message };
  }
}

function summarizeContent(content: ParsedContent, bytes: number, limits: SummaryLimits): FileSummary {
  if (content.kind === "table") return summarizeTable(content, bytes, limits);
  const { kind, text } = content;
  return {
    kind,
    outline: kind === "text"
      ? formatTextOutline(text, limits.maxOutlineChars, bytes)
      : formatPayloadOutline(content, limits.maxOutlineChars),
    content: text.length <= limits.maxContentChars ? content : undefined,
  };
}

function summarizeTable(table: ParsedTable, bytes: number, limits: SummaryLimits): FileSummary {
  const { kind, rowCount, note } = table;
  const leading = formatLeadingRows(table, 0, limits.maxContentChars);
  const text = `[${leading.join()}]`;
  const content = leading.length === rowCount && text.length <= limits.maxContentChars
    ? { kind: "json", text } as const
    : undefined;
  const prefix = `${formatByteSize(bytes)} table of ${formatCount(rowCount, "row")}`;
  const boundaryRows = [["first", 0], ["last", rowCount - 1]] as const;
  const rows = boundaryRows.slice(0, rowCount).map(([label, rowIndex]) => {
    return `, ${label}: ${
      formatJsonPreview(formatLeadingRows(table, rowIndex, 0)[0], (limits.maxOutlineChars - prefix.length) / 2 - 10)
    }`;
  });
  return { kind, outline: prefix + rows.join(""), content, note };
}
