// Finds the rows of a table that are sums of other rows. An unnoticed one would double every sum.
import { formatRows, isNumericCell, parseAmount, type TableRow } from "./table_cells.ts";

/** These labels support what the values show, and decide alone only in a table that has no amounts to add. */
const TOTAL_LABEL = /^(?:grand |sub-?)?totals?\b|^sum\b/i;
const BARE_TOTAL_LABEL = /^(?:(?:grand |sub-?)?totals?|sum):?$/i;
/** The relative difference between a total and the sum of its addends that each cause may explain. */
const MAX_ERROR = { rounding: 0.002, floatingPoint: 1e-9 } as const;
/** The minimum integer for an unlabelled subtotal. A smaller one too often equals a sum by coincidence. */
const MIN_UNLABELLED_SUBTOTAL = 10;
const MAX_REPORTED_SUBTOTALS = 3;

class RunningSum {
  #value = 0;
  /** Zeros are not counted. */
  addendCount = 0;

  add(amount: number): void {
    if (!amount) return;
    this.#value += amount;
    this.addendCount++;
  }

  reset(): void {
    this.#value = this.addendCount = 0;
  }

  /** Whether `amount` is this sum, given that each addend may be rounded to the decimals of `amount`. */
  equals(amount: number, minAddendCount: number): boolean {
    const error = Math.abs((this.#value - amount) / amount);
    if (this.addendCount < minAddendCount || !(error <= MAX_ERROR.rounding)) return false;
    const unit = 10 ** -(String(amount).split(".")[1]?.length ?? 0);
    return error <= MAX_ERROR.floatingPoint + (this.addendCount + 1) * unit / 2 / Math.abs(amount);
  }
}

interface ClassifiedRow {
  readonly cells: TableRow;
  readonly index: number;
  /** NaN for a cell that is no amount. */
  readonly amounts: readonly number[];
  /** Whether one of its amounts is the sum of rows above. */
  readonly hasSum: boolean;
  /** Whether it has only figures beside a label that is empty, text below numbers, or a word for a total. */
  readonly hasTotalLabel: boolean;
}

/**
 * Classifies a table's rows in order. Values cannot distinguish `Summe,30` after 10 and 20 from a row that is their sum
 * by chance, so such a row stays in the table and is reported in a note.
 */
export class TotalDetector {
  readonly #separator: string;
  readonly #columns: readonly { all: RunningSum; withoutSubtotals: RunningSum; sinceSubtotal: RunningSum }[];
  readonly #firstRows: ClassifiedRow[] = [];
  /** The last rows that have figures. */
  readonly #recentRows: ClassifiedRow[] = [];
  readonly #maxRecentRows: number;
  #subtotals: ClassifiedRow[] = [];
  /** The index of the last row that is the sum of all rows above, which shows that none of them is a total. */
  #grandTotalIndex = 0;
  #labelColumn = 0;
  #isLabelAlwaysFilled = true;
  #isLabelAlwaysFigure = true;
  #rowCount = 0;

  /** `maxFooterRows` is the most rows that the caller removes from the end before `listNotes`. */
  constructor(columnCount: number, separator: string, maxFooterRows: number) {
    this.#separator = separator;
    this.#maxRecentRows = maxFooterRows + 1;
    this.#columns = Array.from({ length: columnCount }, () => ({
      all: new RunningSum(),
      withoutSubtotals: new RunningSum(),
      sinceSubtotal: new RunningSum(),
    }));
  }

  /** Adds the next row. Returns true if its values and its label both show that it is a total. */
  addRow(cells: TableRow): boolean {
    const index = this.#rowCount++;
    if (index === 0) this.#labelColumn = cells.findIndex(Boolean);
    const label = cells[this.#labelColumn] ?? "";
    const amounts = cells.map((cell) => parseAmount(cell, this.#separator));
    const hasTotalLabel = index > 0 && this.#isTotalLabel(label) && this.#hasOnlyFigures(cells);
    const sumColumns = this.#findSumColumns(amounts, hasTotalLabel && TOTAL_LABEL.test(label) ? 1 : 2);
    const hasSum = sumColumns.length > 0 && !this.#continuesSeries(cells, this.#recentRows.at(-1), sumColumns);
    const row = { cells, index, amounts, hasSum, hasTotalLabel };
    const isSubtotal = hasSum && (hasTotalLabel || sumColumns.length === amounts.filter(Boolean).length);
    const hasBareLabel = hasTotalLabel && BARE_TOTAL_LABEL.test(label);
    const isUnverifiable = hasBareLabel && !amounts.some(Boolean);

    if (hasSum && sumColumns.some((column) => this.#columns[column].all.equals(amounts[column], 2))) {
      this.#grandTotalIndex = index;
      this.#subtotals = this.#subtotals.filter((subtotal) => subtotal.hasTotalLabel);
    }
    this.#updateSubtotals(row, isSubtotal || hasBareLabel);
    this.#addAmounts(amounts, isSubtotal);
    this.#isLabelAlwaysFilled &&= label !== "";
    this.#isLabelAlwaysFigure &&= isNumericCell(label);
    if (index < 2) this.#firstRows.push(row);
    if (hasTotalLabel || amounts.some(Boolean)) this.#recentRows.push(row);
    if (this.#recentRows.length > this.#maxRecentRows) this.#recentRows.shift();
    return (hasSum && hasTotalLabel) || isUnverifiable;
  }

  /** Returns a note for each possible total among the first `rowCount` rows. */
  listNotes(rowCount: number): string[] {
    const notes = [];
    const [first, second] = this.#firstRows;
    const last = this.#recentRows.findLast(({ index }) => index < rowCount);
    const isLastSum = last?.hasSum && last.index >= this.#grandTotalIndex;
    const subtotals = this.#subtotals.filter((row) => row !== last && row.index < rowCount).map(({ cells }) => cells);
    if (subtotals.length > 0) {
      notes.push(
        `Totals stand among the rows, or rows that look so. Filter them out of a sum: ${formatRows(subtotals)}.`,
      );
    }
    if (last && (isLastSum || last.hasTotalLabel)) {
      notes.push(
        `The row ${formatRows([last.cells])} ${isLastSum ? "is" : "is not"} the sum of rows above it, ` +
          `and is counted as a row. If it is a total, start the query with slice(0, ${last.index}).`,
      );
    } else if (second && this.#isSumOfLaterRows(first, second)) {
      notes.push(
        `The row ${formatRows([first.cells])} is the sum of the rows below it, and is counted as a row. ` +
          "If it is a total, start the query with slice(1).",
      );
    }
    return notes;
  }

  #isTotalLabel(label: string): boolean {
    if (label === "") return this.#isLabelAlwaysFilled;
    return TOTAL_LABEL.test(label) || (this.#isLabelAlwaysFigure && !/\d/.test(label));
  }

  /** Distinguishes a total from the row of a test that is named "sum". */
  #hasOnlyFigures(cells: TableRow): boolean {
    const values = cells.filter((cell, column) => cell && column !== this.#labelColumn);
    return values.length > 0 && values.every((cell) => /\d/.test(cell) || !/\p{L}/u.test(cell));
  }

  #findSumColumns(amounts: readonly number[], minAddendCount: number): number[] {
    const sumColumns = [];
    for (let column = 0; column < amounts.length; column++) {
      const amount = amounts[column];
      if (!amount) continue;
      const { all, withoutSubtotals, sinceSubtotal } = this.#columns[column];
      if (
        all.equals(amount, minAddendCount) || withoutSubtotals.equals(amount, minAddendCount) ||
        sinceSubtotal.equals(amount, minAddendCount)
      ) sumColumns.push(column);
    }
    return sumColumns;
  }

  /** Whether the label of `cells` is an id or a date like that of `neighbor`, which no total has. */
  #continuesSeries(cells: TableRow, neighbor: ClassifiedRow | undefined, sumColumns: readonly number[]): boolean {
    const [label = "", neighborLabel = ""] = [cells[this.#labelColumn], neighbor?.cells[this.#labelColumn]];
    if (!isNumericCell(label) || label.replace(/\d+/g, "0") !== neighborLabel.replace(/\d+/g, "0")) return false;
    return !sumColumns.includes(this.#labelColumn) || Math.abs(Number(label) - Number(neighborLabel)) === 1;
  }

  #isSumOfLaterRows({ cells, amounts }: ClassifiedRow, next: ClassifiedRow): boolean {
    // The sum of all rows includes this one.
    const sumColumns = [...amounts.keys()].filter((column) =>
      this.#columns[column]?.all.equals(2 * amounts[column], 3)
    );
    return sumColumns.length > 0 && !this.#continuesSeries(cells, next, sumColumns);
  }

  #updateSubtotals(row: ClassifiedRow, isCandidate: boolean): void {
    const previous = this.#subtotals.at(-1);
    if (previous && !previous.hasTotalLabel && previous === this.#recentRows.at(-1)) {
      // In an arithmetic progression such as 10, 20, 30, 40, the third value is a sum by chance.
      const before = this.#recentRows.at(-2)?.amounts ?? [];
      const isProgression = previous.amounts.some((amount, column) =>
        2 * amount === before[column] + row.amounts[column]
      );
      if (isProgression) this.#subtotals.pop();
    }
    if (!isCandidate || this.#subtotals.length >= MAX_REPORTED_SUBTOTALS) return;
    const isSignificant = row.amounts.some((amount) => Math.abs(amount) >= MIN_UNLABELLED_SUBTOTAL || amount % 1);
    if (row.hasTotalLabel || isSignificant) this.#subtotals.push(row);
  }

  #addAmounts(amounts: readonly number[], isSubtotal: boolean): void {
    for (let column = 0; column < this.#columns.length; column++) {
      const { all, withoutSubtotals, sinceSubtotal } = this.#columns[column];
      all.add(amounts[column]);
      if (isSubtotal) sinceSubtotal.reset();
      else {
        withoutSubtotals.add(amounts[column]);
        sinceSubtotal.add(amounts[column]);
      }
    }
  }
}
