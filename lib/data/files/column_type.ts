import { quoteExcerpt } from "../format.ts";

/** Number patterns by decimal separator. The thousands separator is the other one, a space or an apostrophe. */
const NUMBER_PATTERNS = {
  ".": /^[-−]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’\xa0\u202f]\d{3})+)(?:\.\d+)?(?:[eE][+-]?\d+)?$/,
  ",": /^[-−]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’\xa0\u202f]\d{3})+)(?:,\d+)?(?:[eE][+-]?\d+)?$/,
} as const;
/** Excludes IPv4 addresses, which would otherwise parse as numbers with "." as the thousands separator. */
const IP_ADDRESS_PATTERN = /^[12]?\d?\d(?:\.[0-2]\d\d){3}$/;
export const BOOLEAN_PATTERN = /^(?:true|false)$/i;
/** Matches common placeholders for a missing value in numeric columns. */
export const MISSING_VALUE_PATTERN = /^(?:#?n\/a|na|nan|null|none|-)$/i;
/** Matches formatted amounts such as $5, 12 % or (7.10), which look numeric but are not parsed as numbers. */
const AMOUNT_PATTERN = /^[-−(]?(?:\p{Sc}\s?[-−]?[\d.,\s]+|[\d.,\s]+[\p{Sc}%)-])\)?$/u;
/** A column is plain text once this many more of its cells are text than numbers. */
const TEXT_CELL_THRESHOLD = 20;

type CellType = "boolean" | "text" | keyof typeof NUMBER_PATTERNS;

/**
 * Infers one type for all cells of a column, so that the code 12345 is text if 00123 is in the same column. A column
 * with ambiguous number notation stays text.
 */
export class ColumnType {
  readonly #separator: string;
  /** For each type, the first cell that does not match the type. */
  readonly #mismatches: Partial<Record<CellType, string>> = {};
  /** The first cell that is a different number in each notation, such as 1,234. */
  #ambiguousCell?: string;
  #cellCount = 0;
  #numberCount = 0;
  #isEmpty = true;
  #type?: CellType;

  constructor(separator: string) {
    this.#separator = separator;
  }

  get isEmpty(): boolean {
    return this.#isEmpty;
  }

  /** Every cell must be added before the first call of `formatJson`. */
  addCell(cell: string): void {
    if (cell === "") return;
    this.#isEmpty = false;
    const mismatches = this.#mismatches;
    if (
      (mismatches.boolean && this.#cellCount > 2 * this.#numberCount + TEXT_CELL_THRESHOLD) ||
      MISSING_VALUE_PATTERN.test(cell)
    ) return;
    const [matchesPoint, matchesComma] = [
      NUMBER_PATTERNS["."].test(cell),
      NUMBER_PATTERNS[","].test(cell) && !IP_ADDRESS_PATTERN.test(cell),
    ];
    this.#cellCount++;
    if (matchesPoint || matchesComma) this.#numberCount++;
    if (!matchesPoint) mismatches["."] ??= cell;
    if (!matchesComma) mismatches[","] ??= cell;
    if (!mismatches.boolean && !BOOLEAN_PATTERN.test(cell)) mismatches.boolean = cell;
    if (matchesPoint && matchesComma && !this.#ambiguousCell && /[.,]/.test(cell)) this.#ambiguousCell = cell;
  }

  formatJson(cell: string): string {
    const type = this.#type ??= this.#inferType();
    if (cell === "" || (type !== "text" && MISSING_VALUE_PATTERN.test(cell))) return "null";
    if (type === "text") return JSON.stringify(cell);
    if (type === "boolean") return cell.toLowerCase();
    if (type === "." && /^[-\d.]+$/.test(cell)) return cell;
    return cell.replace(/[^-+\deE]/g, (character) => character === type ? "." : character === "−" ? "-" : "");
  }

  /** Returns why a column that looks like numbers is text, since it would otherwise be sorted as text unnoticed. */
  findTextCause(): string | undefined {
    if (this.#inferType() !== "text") return undefined;
    const mismatches = [this.#mismatches["."], this.#mismatches[","]];
    const cell =
      mismatches.find((cell) => cell && !NUMBER_PATTERNS["."].test(cell) && !NUMBER_PATTERNS[","].test(cell)) ??
        mismatches[0];
    if (!cell) return this.#ambiguousCell && `${quoteExcerpt(this.#ambiguousCell, 30)} can be read in two ways`;
    const looksLikeNumbers = (2 * this.#numberCount > this.#cellCount && !/^0\d+$/.test(cell)) ||
      AMOUNT_PATTERN.test(cell);
    return looksLikeNumbers ? `it holds ${quoteExcerpt(cell, 30)}` : undefined;
  }

  #inferType(): CellType {
    const matchingTypes = (["boolean", ".", ","] as const).filter((type) => this.#mismatches[type] === undefined);
    if (this.#cellCount === 0 || matchingTypes.length === 0) return "text";
    if (matchingTypes.length === 1 || !this.#ambiguousCell) return matchingTypes[0];
    // Spreadsheets use ";" between cells in locales where "," is the decimal separator and "." groups thousands.
    return this.#ambiguousCell.includes(".") && this.#separator !== ";" ? "." : "text";
  }
}
