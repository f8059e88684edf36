// Builds one page of a diff. A page holds whole files, except that a file above `PAGE_LIMITS.rows` spans several pages.
import { toAppError } from "../../util/app_error.ts";
import { decodePlainText } from "../files/content.ts";
import { type FileChange, type Hunk, type ParsedDiff, parseDiff } from "./diff_parser.ts";
import { alignOffset, getLineCharLimit } from "./line_excerpts.ts";

const PAGE_LIMITS = { rows: 1_000, files: 50 } as const;
const MAX_LISTED_FILES = 300;
const MAX_COMMENT_CHARS = 4_000;
/** A file or hunk header that starts with a colour code, as `git diff --color` writes it. */
// deno-lint-ignore no-control-regex
const COLORED_HEADER = /(^|\n)\x1b\[[\d;]*m(diff |--- |@@ )/;
const ROW_KINDS: Readonly<Record<string, DiffRow["kind"]>> = { "+": "added", "-": "removed", "\\": "note" };

export interface DiffSelector {
  /** The one-based page number. Default: the first page of `change`. */
  readonly page?: number;
  /** The one-based number of a changed file. Default: 1. */
  readonly change?: number;
}

export interface DiffRow {
  /** A `note` is a line such as `\ No newline at end of file`. */
  readonly kind: "hunk" | "context" | "added" | "removed" | "note";
  /** The line without its sign. It is truncated if it is shorter than `length`. */
  readonly text: string;
  readonly length: number;
  readonly oldLine?: number;
  readonly newLine?: number;
  /** The line number in the diff itself. */
  readonly sourceLine: number;
}

export interface NumberedChange extends FileChange {
  readonly number: number;
}

/** The rows of one file on a page: part `part` of `partCount`. */
export interface DiffSection {
  readonly change: NumberedChange;
  readonly part: number;
  readonly partCount: number;
  readonly rows: readonly DiffRow[];
}

export interface DiffView {
  readonly fileCount: number;
  readonly addedCount: number;
  readonly removedCount: number;
  /** At most `MAX_LISTED_FILES` consecutive files, including the selected one. */
  readonly listedChanges: readonly NumberedChange[];
  readonly sections: readonly DiffSection[];
  readonly page: number;
  readonly pageCount: number;
  readonly comment: string;
  readonly isCommentTruncated: boolean;
}

export type DiffViewResult = DiffView | { readonly parseError: string };

interface SectionPosition {
  readonly fileIndex: number;
  readonly part: number;
  readonly partCount: number;
}

export function buildDiffView(bytes: Uint8Array, selector: DiffSelector): DiffViewResult {
  let diff: ParsedDiff;
  try {
    diff = parseDiff(decodeDiff(bytes));
  } catch (error) {
    return { parseError: toAppError(error).message };
  }
  const { files, comment } = diff;
  const changes = files.map(({ change }, index) => ({ ...change, number: index + 1 }));
  const pages = paginateFiles(files);
  const requestedIndex = Math.max(0, Math.min(selector.change ?? 1, files.length) - 1);
  const pageIndex = selector.page === undefined
    ? pages.findIndex((positions) => positions.some(({ fileIndex }) => fileIndex === requestedIndex))
    : Math.max(0, Math.min(selector.page, pages.length) - 1);
  const selectedIndex = selector.page === undefined ? requestedIndex : pages[pageIndex][0].fileIndex;
  const listStart = selectedIndex - selectedIndex % MAX_LISTED_FILES;
  const sections = pages[pageIndex].map(({ fileIndex, part, partCount }) => ({
    change: changes[fileIndex],
    part,
    partCount,
    rows: iterateRows(files[fileIndex].hunks).drop((part - 1) * PAGE_LIMITS.rows).take(PAGE_LIMITS.rows).toArray(),
  }));
  return {
    fileCount: files.length,
    addedCount: changes.reduce((sum, { addedCount }) => sum + addedCount, 0),
    removedCount: changes.reduce((sum, { removedCount }) => sum + removedCount, 0),
    listedChanges: changes.slice(listStart, listStart + MAX_LISTED_FILES),
    sections: truncateLongRows(sections),
    page: pageIndex + 1,
    pageCount: pages.length,
    comment: comment.slice(0, alignOffset(comment, MAX_COMMENT_CHARS)),
    isCommentTruncated: comment.length > MAX_COMMENT_CHARS,
  };
}

/** Strips terminal codes only from a coloured diff. In any other diff they are changed content, which must be shown. */
function decodeDiff(bytes: Uint8Array): string {
  const text = new TextDecoder().decode(bytes);
  return COLORED_HEADER.test(text) ? decodePlainText(bytes) : text;
}

function paginateFiles(files: ParsedDiff["files"]): SectionPosition[][] {
  const pages: SectionPosition[][] = [];
  let pageRowCount = Infinity;
  for (const [fileIndex, { hunks }] of files.entries()) {
    const fileRowCount = hunks.reduce((sum, { lines }) => sum + lines.length + 1, 0);
    const partCount = Math.max(1, Math.ceil(fileRowCount / PAGE_LIMITS.rows));
    for (let part = 1; part <= partCount; part++) {
      const rowCount = Math.min(PAGE_LIMITS.rows, fileRowCount - (part - 1) * PAGE_LIMITS.rows);
      if (pageRowCount + rowCount > PAGE_LIMITS.rows || pages[pages.length - 1].length === PAGE_LIMITS.files) {
        pages.push([]);
        pageRowCount = 0;
      }
      pages[pages.length - 1].push({ fileIndex, part, partCount });
      pageRowCount += rowCount;
    }
  }
  return pages;
}

function* iterateRows(hunks: readonly Hunk[]): Generator<DiffRow> {
  // If only some lines end in CR, it is kept, so that a change of line endings is visible.
  const isCrlf = hunks.every(({ lines }) => lines.every((line) => line.endsWith("\r") || line[0] === "\\"));
  for (const hunk of hunks) {
    let { oldStart: oldLine, newStart: newLine, sourceLine } = hunk;
    yield { kind: "hunk", text: hunk.header, length: hunk.header.length, sourceLine };
    for (const line of hunk.lines) {
      const kind = ROW_KINDS[line[0]] ?? "context";
      const text = kind === "note" ? line.slice(1).trim() : line.slice(1, isCrlf ? -1 : undefined);
      yield {
        kind,
        text,
        length: text.length,
        oldLine: kind === "context" || kind === "removed" ? oldLine++ : undefined,
        newLine: kind === "context" || kind === "added" ? newLine++ : undefined,
        sourceLine: ++sourceLine,
      };
    }
  }
}

function truncateLongRows(sections: readonly DiffSection[]): DiffSection[] {
  const maxChars = getLineCharLimit(sections.flatMap(({ rows }) => rows.map(({ text }) => text)));
  return sections.map((section) => ({
    ...section,
    rows: section.rows.map((row) => ({ ...row, text: row.text.slice(0, alignOffset(row.text, maxChars)) })),
  }));
}
