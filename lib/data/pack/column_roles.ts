// Chooses where each column of a table is written.
import type { PackedColumn } from "./columns.ts";
import { estimateTokens } from "./tokens.ts";

/**
 * Where a column is written: in the header, in a `#` or `##` heading, as `name=value` after a row's cells, or as a
 * cell.
 */
export type ColumnRole = "constant" | "heading" | "subheading" | "named" | "cell";

/** A column that is present in every row, with the figures for estimating its savings as a heading. */
interface HeadingCandidate {
  readonly index: number;
  /** The rows at which its value changes, the first included. */
  readonly changes: readonly number[];
  /** The estimated tokens of one cell, and of one `name=value` pair. */
  readonly cell: number;
  readonly named: number;
}

/**
 * The minimum average number of rows per heading. More frequent headings cost more readability than they save tokens.
 */
const MIN_RUN_LENGTH = 2;
/** A column moves into a heading only if that saves this share of the rows' tokens. */
const MIN_SAVINGS_RATIO = 0.01;
const MAX_CANDIDATES = 12;
/** A column's token cost is estimated from the first `SAMPLE_CHARS` of this many cells. */
const SAMPLE_CELL_COUNT = 16;
const SAMPLE_CHARS = 1000;

/** Returns the role of each column in a table of `rowCount` rows. Unless `hasRowKeys`, at least one role is `cell`. */
export function chooseColumnRoles(
  columns: readonly PackedColumn<string>[],
  rowCount: number,
  hasRowKeys: boolean,
): ColumnRole[] {
  const candidates: HeadingCandidate[] = [];
  const roles = columns.map(({ name, rows, cells }, index): ColumnRole => {
    const nameTokens = estimateTokens(name) + 1;
    // An empty cell costs a comma, which mostly shares a token with its neighbour.
    if (rows.length < rowCount) return rows.length * nameTokens < (rowCount - rows.length) / 2 ? "named" : "cell";
    const changes = [0];
    for (let row = 1; row < rowCount && changes.length * MIN_RUN_LENGTH <= rowCount + MIN_RUN_LENGTH; row++) {
      if (cells[row] !== cells[row - 1]) changes.push(row);
    }
    if (cells[0].includes("\n")) return "cell";
    if (changes.length === 1) return "constant";
    if (changes.length * MIN_RUN_LENGTH <= rowCount && !changes.some((row) => cells[row].includes("\n"))) {
      const cell = estimateMeanTokens(cells) + 1;
      candidates.push({ index, changes, cell, named: cell + nameTokens });
    }
    return "cell";
  });

  const varyingColumns = columns.filter((_, index) => roles[index] !== "constant");
  const tokens = varyingColumns.reduce((sum, { cells }) => sum + cells.length * (estimateMeanTokens(cells) + 1), 0);
  const [outer, inner] = chooseHeadings(candidates, rowCount, tokens * MIN_SAVINGS_RATIO);
  for (const { index } of outer) roles[index] = "heading";
  for (const { index } of inner) roles[index] = "subheading";
  if (!hasRowKeys && !roles.includes("cell")) {
    const last = inner.at(-1) ?? outer.at(-1);
    roles[last?.index ?? roles.length - 1] = "cell";
  }
  return roles;
}

function estimateMeanTokens(cells: readonly string[]): number {
  const size = Math.min(SAMPLE_CELL_COUNT, cells.length);
  let tokens = 0;
  for (let sampleIndex = 0; sampleIndex < size; sampleIndex++) {
    tokens += estimateTokens(cells[Math.floor(sampleIndex * cells.length / size)].slice(0, SAMPLE_CHARS));
  }
  return tokens / size;
}

/**
 * Greedily assigns the candidates with the fewest changes to their best heading level, if that saves `minSavings`
 * tokens.
 */
function chooseHeadings(
  candidates: HeadingCandidate[],
  rowCount: number,
  minSavings: number,
): [HeadingCandidate[], HeadingCandidate[]] {
  let best: [HeadingCandidate[], HeadingCandidate[]] = [[], []];
  let bestSavings = 0;
  for (const candidate of candidates.sort((a, b) => a.changes.length - b.changes.length).slice(0, MAX_CANDIDATES)) {
    const [outer, inner] = best;
    const options: (typeof best)[] = [[[...outer, candidate], inner]];
    if (outer.length > 0) options.push([outer, [...inner, candidate]]);
    const requiredSavings = bestSavings + minSavings;
    for (const option of options) {
      const saved = estimateHeadingSavings(option[0], [], rowCount) +
        estimateHeadingSavings(option[1], option[0], rowCount);
      if (saved > Math.max(bestSavings, requiredSavings)) [best, bestSavings] = [option, saved];
    }
  }
  return best;
}

/** Returns the tokens saved by one heading level, which is repeated whenever it or the level above changes. */
function estimateHeadingSavings(
  level: readonly HeadingCandidate[],
  above: readonly HeadingCandidate[],
  rowCount: number,
): number {
  if (level.length === 0) return 0;
  const starts = new Set([...above, ...level].flatMap(({ changes }) => changes)).size;
  if (starts * MIN_RUN_LENGTH > rowCount) return -Infinity;
  // The initial value subtracts the cost of the heading markers and of the level's sentence in the legend.
  return level.reduce((sum, { cell, named }) => sum + cell * rowCount - named * starts, -2 * starts - 12);
}
