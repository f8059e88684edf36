// Parses CSV and TSV into JSON rows. The text is parsed twice, so that a large table's cells are never all in memory.
// Imports Papa Parse's browser build, because its Node build loads Node streams and would slow every command's startup.
// @ts-types="@types/papaparse"
import Papa from "papaparse/papaparse.min.js";
import { formatCount } from "../../util/format.ts";
import { AppError } from "../../util/app_error.ts";
import type { JsonObjectNode } from "../json/tree.ts";
import { formatFieldName } from "../format.ts";
import { ColumnType } from "./column_type.ts";
import { countLines } from "./lines.ts";
import { findMode, formatRows, getFilledWidth, type TableRow } from "./table_cells.ts";
import { detectHeader } from "./table_header.ts";
import { TotalDetector } from "./table_totals.ts";

export interface ParsedTable {
  readonly kind: "table";
  readonly rowCount: number;
  /** Reports skipped or ambiguous lines, and numeric-looking columns that were parsed as text. */
  readonly note?: string;
  readonly text: string;
  /** Calls `visit` with each row from the index `from` on, until `visit` returns false. */
  forEachRow(from: number, visit: (row: JsonObjectNode) => unknown): void;
}

/** In the order of preference: a comma inside cells is far more common than a tab or a semicolon in every row. */
const SEPARATORS = ["\t", ";", ",", "|"];
/** The size of the leading sample in which the separator and the header are detected. */
const SAMPLE_LIMITS = { rows: 50, chars: 1_000_000 } as const;
/** The maximum number of totals and remarks that are removed from the end of a table. */
const MAX_FOOTER_ROWS = 5;
/** The maximum number of text columns that the note explains. */
const MAX_NAMED_COLUMNS = 3;
const MAX_COLUMNS = 16_384;
/** Limits rows times columns, because a row uses memory for every column, including omitted cells. */
const MAX_CELLS = 17_000_000;

/** Parses a table with any of `SEPARATORS`. Throws if a row has more cells than the header. */
export function parseTable(source: string): ParsedTable {
  // Excel treats a first line such as "sep=;" as a separator declaration.
  const [declaration = "", declaredSeparator] = source.match(/^sep=([,;|\t])(?=[\r\n])/i) ?? [];
  const text = source.slice(declaration.length).replace(/\r\n?/g, "\n");
  const separator = declaredSeparator ?? detectSeparator(text);
  const sample = readSample(text, separator);
  const { titleRowCount, hasHeader, note: headerNote } = detectHeader(sample.map((row) => row.slice(0, MAX_COLUMNS)));
  const header = sample[titleRowCount] ?? [];
  if (header.length > MAX_COLUMNS) throw createInvalidTableError(`It has more than ${MAX_COLUMNS} columns.`);

  function forEachRecord(visit: (cells: string[], index: number, end: number) => unknown): void {
    let [skipped, index] = [0, 0];
    parseRows(text, separator, (cells, end) => {
      if (skipped++ < titleRowCount + Number(hasHeader)) return;
      // Skip repeated headers, which occur in concatenated files.
      if (hasHeader && header.length > 1 && header.every((name, column) => name === cells[column])) return;
      return visit(cells, index++, end);
    });
  }

  const types = header.map(() => new ColumnType(separator));
  const footer: string[][] = [];
  const totals = new TotalDetector(header.length, separator, MAX_FOOTER_ROWS);
  let lastRow: readonly string[] = [];
  let rowCount = 0;
  function addDataRow(cells: string[]): void {
    lastRow = cells;
    if (++rowCount * header.length > MAX_CELLS) {
      throw createInvalidTableError("It has too many cells. Split it into parts.");
    }
    for (let column = 0; column < header.length; column++) types[column].addCell(cells[column] ?? "");
  }
  forEachRecord((cells, index, end) => {
    if (cells.length > header.length && getFilledWidth(cells) > header.length) {
      throw createInvalidTableError(
        `Line ${getLineNumber(text, end - 1)} has ${
          formatCount(getFilledWidth(cells), "cell")
        }, and the header ${header.length}. ` +
          "Put double quotes around a cell that holds the separator.",
      );
    }
    footer.push(cells);
    const isTotal = totals.addRow(cells);
    const mayBeFooter = index > 0 && header.length > 1 && (isTotal || isRemark(cells, footer.length > 1));
    while (footer.length > (mayBeFooter ? MAX_FOOTER_ROWS : 0)) addDataRow(footer.shift()!);
  });

  // Drop empty unnamed columns, which spreadsheets export next to a table.
  const usedColumns = header.map((_, column) => column).filter((column) =>
    header[column] !== "" || !types[column].isEmpty
  );
  const keys = createKeys(usedColumns.map((column) => hasHeader && header[column] || `column${column + 1}`));
  const textColumns = usedColumns.flatMap((column, index) => {
    const cause = types[column].findTextCause();
    return cause ? [`The column ${formatFieldName(keys[index])} is text: ${cause}.`] : [];
  });
  const notes = [
    ...headerNote ? [headerNote] : [],
    ...describeRows("Not a row: above the header,", sample.slice(0, titleRowCount)),
    ...describeRows("Not a row: below the rows,", footer),
    ...totals.listNotes(rowCount),
    ...describeRows("The last row may be a footnote:", header.length > 2 && isPaddedRemark(lastRow) ? [lastRow] : []),
    ...textColumns.slice(0, MAX_NAMED_COLUMNS),
  ];
  return {
    kind: "table",
    rowCount,
    note: notes.join(" ") || undefined,
    text,
    forEachRow: (from, visit) =>
      forEachRecord((cells, index) =>
        index < from ||
        (index < rowCount &&
          visit({ keys, values: usedColumns.map((column) => types[column].formatJson(cells[column] ?? "")) }))
      ),
  };
}

/**
 * A remark is one cell with several words, or with only punctuation such as a Markdown fence. A single word is a row
 * whose other cells were left out, unless `rowsHaveEnded`.
 */
function isRemark(cells: readonly string[], rowsHaveEnded: boolean): boolean {
  return rowsHaveEnded ? getFilledWidth(cells) === 1 : cells.length === 1 && /\s|^[^\p{L}\p{N}]+$/u.test(cells[0]);
}

/** A spreadsheet pads a remark with separators, and it then looks like a row whose other cells are empty. */
function isPaddedRemark(cells: TableRow): boolean {
  return getFilledWidth(cells) === 1 && /\s/.test(cells[0]);
}

function describeRows(prefix: string, rows: readonly TableRow[]): string[] {
  return rows.length > 0 ? [`${prefix} ${formatRows(rows)}.`] : [];
}

/** Calls `visit` with each row that is not empty and its end offset, until `visit` returns false. */
function parseRows(text: string, delimiter: string, visit: (cells: string[], end: number) => unknown): void {
  let start = 0;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: "\n",
    // The fast mode splits all of the text into lines at once.
    fastMode: false,
    step({ data, errors, meta }, parser): void {
      if (errors.length > 0) {
        throw createInvalidTableError(
          `The row at line ${getLineNumber(text, start)} has a quote that is not closed. Double a quote inside a cell.`,
        );
      }
      start = meta.cursor;
      const cells = data.map((cell) => cell.trim());
      if (cells.some(Boolean) && visit(cells, meta.cursor) === false) parser.abort();
    },
  });
}

/** Returns the first rows of `text`, stopping at the first parse error with `separator`. */
function readSample(text: string, separator: string): string[][] {
  const rows: string[][] = [];
  try {
    parseRows(text.slice(0, SAMPLE_LIMITS.chars), separator, (cells) => rows.push(cells) < SAMPLE_LIMITS.rows);
  } catch (error) {
    if (!(error instanceof AppError)) throw error;
  }
  return rows;
}

/** Returns the separator that gives the most rows the same width, or "," for a single-column table. */
function detectSeparator(text: string): string {
  const scores = SEPARATORS.map((separator) => {
    const widths = readSample(text, separator).map((cells) => cells.length);
    const modalWidth = findMode(widths.filter((width) => width > 1)) ?? 0;
    const matchingRowCount = widths.filter((width) => width === modalWidth).length;
    // Below a title, most rows have the usual width. In a single-column table, a few cells may contain any separator.
    const belowTitle = widths.slice(widths.indexOf(modalWidth));
    return widths[0] > 1 || (matchingRowCount > 1 && 2 * matchingRowCount > belowTitle.length) ? matchingRowCount : 0;
  });
  const best = Math.max(...scores);
  return best === 0 ? "," : SEPARATORS[scores.indexOf(best)];
}

/** Returns `names` as JSON keys. A duplicate name gets a numeric suffix, so that no column overwrites another. */
function createKeys(names: readonly string[]): string[] {
  const usedNames = new Set(names);
  const repeats = new Map<string, number>();
  return names.map((name) => {
    let repeat = (repeats.get(name) ?? 0) + 1;
    while (repeat > 1 && usedNames.has(`${name}_${repeat}`)) repeat++;
    repeats.set(name, repeat);
    return JSON.stringify(repeat > 1 ? `${name}_${repeat}` : name);
  });
}

function getLineNumber(text: string, offset: number): number {
  return countLines(text.slice(0, offset + 1));
}

function createInvalidTableError(cause: string): AppError {
  return new AppError("invalid_table", `Not a valid table. ${cause}`);
}
