// Decides from a table's first rows which of them is the header, if any.
import { BOOLEAN_PATTERN, MISSING_VALUE_PATTERN } from "./column_type.ts";
import { findMode, formatRows, getFilledWidth, isNumericCell, parseAmount, type TableRow } from "./table_cells.ts";

export interface HeaderLayout {
  /** The number of rows above the table. */
  readonly titleRowCount: number;
  /** Whether the row after those is a header. Otherwise it is data. */
  readonly hasHeader: boolean;
  /** Names the rows concerned, if there is no header or the values leave it in doubt. */
  readonly note?: string;
}

/** How a cell compares with the values below it. `unknown` is text over text, or a missing value. */
type FormatComparison = "same" | "different" | "unknown";

const YEAR_PATTERN = /^(?:19|20)\d\d$/;
/** A value that occurs this often in a column is data. */
const MIN_CATEGORY_SIZE = 3;

export function detectHeader(sample: readonly TableRow[]): HeaderLayout {
  const titleRowCount = countTitleRows(sample);
  const rows = sample.slice(titleRowCount);
  return { titleRowCount, ...rows.length > 0 ? classifyFirstRow(rows) : { hasHeader: true } };
}

function classifyFirstRow([first, ...below]: readonly TableRow[]): Omit<HeaderLayout, "titleRowCount"> {
  const [second, ...rest] = below;
  const quoted = formatRows([first]);
  const noHeader = {
    hasHeader: false,
    note: `The first row ${quoted} has values like the other rows, so it is read as a row and not as a header.`,
  };
  if (!first.some(isWord) && !hasYearNames(first, below)) return noHeader;
  if (!second) return first.some(isNumericCell) ? noHeader : { hasHeader: true };

  const secondComparisons = compareWithColumns(second, rest);
  const mayBeTitle = `The header ${quoted} may be a title, and the first row ${formatRows([second])} the real header.`;
  if (secondComparisons.includes("different") && !secondComparisons.includes("same") && hasOnlyWords(second)) {
    return { hasHeader: true, note: mayBeTitle };
  }

  const comparisons = compareWithColumns(first, below);
  if (!comparisons.includes("same")) {
    if (comparisons.includes("different") || hasNameOverCategories(first, below)) return { hasHeader: true };
    return { hasHeader: true, note: `${mayBeTitle} Or both are rows: the values do not show which.` };
  }
  if (hasYearNames(first, below)) return { hasHeader: true };
  if (!comparisons.includes("different") && !hasNumberedNames(first, below)) return noHeader;
  return {
    hasHeader: true,
    note: `The header ${quoted} has values like the rows, so it may be a row. It is not counted.`,
  };
}

/** A title is narrower than the table, so the table starts at the first row that is as wide as most rows. */
function countTitleRows(rows: readonly TableRow[]): number {
  const widths = rows.map(getFilledWidth);
  const usualWidth = findMode(widths.filter((width) => width > 1)) ?? 0;
  // A header that lacks a name is still a header. Its rows are then refused or get a numbered column.
  const isWide = (width: number): boolean => width >= usualWidth || (width > 2 && width > usualWidth / 2);
  const isComment = (row: TableRow): boolean => row[0].startsWith("# ") && row.length !== rows.at(-1)?.length;
  const index = Math.max(0, widths.findIndex((width, index) => isWide(width) && !isComment(rows[index])));
  return isGroupHeading(rows.slice(index)) ? index + 1 : index;
}

/**
 * Whether the first row holds merged cells that group the names in the second: it has gaps, over nothing but words.
 * A header that lacks a name looks the same, so one of those words must be above numbers.
 */
function isGroupHeading([row = [], names = [], ...below]: readonly TableRow[]): boolean {
  const isAboveNumbers = (name: string, column: number): boolean => {
    const cells = listValues(below, column);
    return 2 * cells.filter((cell) => !/\p{L}/u.test(cell)).length > cells.length && /\p{L}/u.test(name);
  };
  const hasGaps = row.slice(names.findIndex(Boolean) + 1, getFilledWidth(names)).includes("");
  return hasGaps && hasOnlyWords(names) && names.some(isAboveNumbers);
}

/** Compares each cell of `row` with the format that most values below it have. */
function compareWithColumns(row: TableRow, below: readonly TableRow[]): FormatComparison[] {
  return row.map((cell, column) => {
    const formats = listValues(below, column).map(getFormat);
    const usualFormat = findMode(formats);
    const isUniform = 2 * formats.filter((format) => format === usualFormat).length > formats.length;
    if (cell === "" || MISSING_VALUE_PATTERN.test(cell) || !usualFormat || !isUniform) return "unknown";
    return getFormat(cell) === usualFormat ? "same" : "different";
  });
}

/** Returns a key that values of one type share, such as `0-0-0` for dates. Plain text has none. */
function getFormat(cell: string): string | undefined {
  if (!Number.isNaN(parseAmount(cell, ","))) return "number";
  if (BOOLEAN_PATTERN.test(cell)) return "boolean";
  if (/^[^\s@]+@[^\s@]+$/.test(cell)) return "email";
  if (/^\w+:\/\//.test(cell)) return "url";
  return /\d/.test(cell) ? cell.replace(/\d+/g, "0") : undefined;
}

/** Whether a cell of `row` differs from all text below it: in letter case, or in that all other values repeat. */
function hasNameOverCategories(row: TableRow, below: readonly TableRow[]): boolean {
  return row.some((name, column) => {
    const values = below.map((row) => row[column]).filter(Boolean);
    if (name === "" || values.includes(name) || values[0] !== below[0][column]) return false;
    if (/^\p{Ll}\S*$/u.test(name) && values.every((value) => /^\p{Lu}/u.test(value))) return true;
    const groups = Map.groupBy(values, (value) => value);
    return (groups.get(values[0])?.length ?? 0) >= MIN_CATEGORY_SIZE &&
      groups.values().every(({ length }) => length > 1);
  });
}

/** Whether `row` has several numbers, all of them years above other numbers, as in `country,2023,2024`. */
function hasYearNames(row: TableRow, below: readonly TableRow[]): boolean {
  const columns = listNumericColumns(row);
  return columns.length > 1 && below.length > 0 &&
    columns.every((column) => isYearAboveOtherValues(row, below, column));
}

/** Whether the numbers in `row` could be names: a year above other numbers, or consecutive integers. */
function hasNumberedNames(row: TableRow, below: readonly TableRow[]): boolean {
  const columns = listNumericColumns(row);
  if (columns.length === 1) return isYearAboveOtherValues(row, below, columns[0]);
  return columns.length > 1 &&
    columns.every((column, index) => Number(row[column]) === Number(row[columns[0]]) + index);
}

function isYearAboveOtherValues(row: TableRow, below: readonly TableRow[], column: number): boolean {
  return YEAR_PATTERN.test(row[column]) && !listValues(below, column).every((value) => YEAR_PATTERN.test(value));
}

function listNumericColumns(row: TableRow): number[] {
  return [...row.keys()].filter((column) => isNumericCell(row[column]));
}

function listValues(rows: readonly TableRow[], column: number): string[] {
  return rows.map((row) => row[column]).filter((cell) => cell && !MISSING_VALUE_PATTERN.test(cell));
}

function hasOnlyWords(row: TableRow): boolean {
  return row.slice(row.findIndex(Boolean), getFilledWidth(row)).every(isWord);
}

function isWord(cell: string): boolean {
  return cell !== "" && Number.isNaN(Number(cell));
}
