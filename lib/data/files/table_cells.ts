// Helpers that classify table cells before their column's type is known.
import { quoteExcerpt } from "../format.ts";

/** Trimmed cells, at least one of them not empty. */
export type TableRow = readonly string[];

const MAX_QUOTED_ROW_CHARS = 80;
/** A number with any digit grouping, sign, currency symbol or percent sign. */
const AMOUNT_PATTERN = /^[-−+(]?\p{Sc}?\s?[-−]?([\d.,][\d.,'’\s]{0,40})[\p{Sc}%]?\)?$/u;

/**
 * Returns the value of a number in any usual notation, or NaN. An ambiguous one such as `1,234` is guessed, so the
 * result serves to classify rows and is never a cell's value.
 */
export function parseAmount(cell: string, separator: string): number {
  // Fast paths for text and for plain numbers, which are most cells.
  if (cell === "" || (cell >= "A" && cell < "{")) return NaN;
  const plainValue = Number(cell);
  if (Number.isFinite(plainValue) && !(separator === ";" && cell.at(-4) === ".")) return plainValue;
  const digits = AMOUNT_PATTERN.exec(cell)?.[1].replace(/['’\s]/g, "");
  if (!digits) return NaN;
  const isGrouped = /^[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*$/.test(digits) &&
    (separator === ";" || !/^\d+\.\d+$/.test(digits));
  const decimalMark = isGrouped ? undefined : digits.match(/[.,](?=\d*$)/)?.[0];
  return (/[-−(]/.test(cell) ? -1 : 1) *
    Number(digits.replace(/[.,]/g, (character) => character === decimalMark ? "." : ""));
}

/** Whether `cell` has digits and no letters, as a number or a date does. */
export function isNumericCell(cell: string): boolean {
  return /\d/.test(cell) && !/\p{L}/u.test(cell);
}

/** Returns the number of cells up to the last that is not empty. */
export function getFilledWidth(row: TableRow): number {
  return row.findLastIndex(Boolean) + 1;
}

/** Returns the start of the rows' cells as one quoted string, for a note. */
export function formatRows(rows: readonly TableRow[]): string {
  return quoteExcerpt(rows.flat().filter(Boolean).join(" "), MAX_QUOTED_ROW_CHARS);
}

/** Returns the most frequent value, and of two equally frequent values the first. */
export function findMode<Value>(values: readonly Value[]): Value | undefined {
  return [...Map.groupBy(values, (value) => value).values()].sort((a, b) => b.length - a.length)[0]?.[0];
}
