// Builds one page of a text's numbered lines. A `grep` pattern can be slow, so it must run under a timeout.
import { compileGrepPattern } from "../files/grep_pattern.ts";
import { countLines, readLine, skipLines } from "../files/lines.ts";
import { isDiffFile } from "./diff_detection.ts";
import { alignOffset, getLineCharLimit, MAX_LINE_CHARS, MIN_LINE_CHARS } from "./line_excerpts.ts";

const LINES_PER_PAGE = 500;
const MATCHES_PER_PAGE = 100;
/** Lines around a match in a list of matches, and above the selected line in a page of lines. */
const CONTEXT_LINES = { match: 2, selected: 100 } as const;
/** Characters that precede the first match in the excerpt of a long line. */
const LEADING_CHARS = 120;
const MAX_HIGHLIGHTS_PER_PAGE = 5_000;

/**
 * `unit` sets what a page consists of: consecutive `lines`, the lines that are `matches` of `grep`, or `characters` of
 * `line`.
 */
export interface LineSelector {
  readonly unit: "lines" | "matches" | "characters";
  /** The zero-based index of the page's first unit. Default: the page that contains `line`, or else the first page. */
  readonly from?: number;
  /** The selected line number. It is clamped to the text. */
  readonly line?: number;
  readonly grep?: string;
}

export interface LineRow {
  readonly number: number;
  /** The visible text. Parts at odd indexes are matches. */
  readonly parts: readonly string[];
  /** The offsets of the visible text in the line, whose total length is `length`. */
  readonly start: number;
  readonly end: number;
  readonly length: number;
}

/** A page of `size` units that starts at the index `from`, out of `total` units. */
export interface PageRange {
  readonly from: number;
  readonly size: number;
  readonly total: number;
}

export interface MatchSummary {
  /** The number of matching lines. */
  readonly count: number;
  /** The numbers of the nearest matching lines before and after the selected line. */
  readonly previousLine?: number;
  readonly nextLine?: number;
}

export interface LineView {
  readonly rows: readonly LineRow[];
  readonly range: PageRange;
  readonly lineCount: number;
  readonly selectedLine?: number;
  readonly matches?: MatchSummary;
  readonly isDiff: boolean;
}

export function buildLineView(text: string, fileName: string | undefined, selector: LineSelector): LineView {
  const lineCount = countLines(text);
  const regex = selector.grep ? compileGrepPattern(selector.grep) : undefined;
  const matchingLines = regex ? findMatchingLines(text, regex) : [];
  const selectedLine = selector.line === undefined ? undefined : Math.max(1, Math.min(selector.line, lineCount));
  const page = selector.unit === "matches"
    ? selectMatchPage(text, matchingLines, selector.from, regex)
    : selector.unit === "characters"
    ? selectCharacterPage(text, selectedLine ?? 1, selector.from, regex)
    : selectLinePage(text, selector.from ?? findPageStart(selectedLine ?? 1, lineCount), lineCount, regex);
  const matches = regex && {
    count: matchingLines.length,
    previousLine: matchingLines.findLast((number) => number < (selectedLine ?? page.range.from + 1)),
    nextLine: matchingLines.find((number) => number > (selectedLine ?? page.range.from)),
  };
  return { ...page, lineCount, selectedLine, matches, isDiff: isDiffFile(fileName, text) };
}

type LinePage = Pick<LineView, "rows" | "range">;

/** Returns a range whose `from` is moved to the last page if it exceeds `total`. */
export function createPageRange(from: number, size: number, total: number): PageRange {
  return { from: from < total ? from : Math.max(0, Math.floor((total - 1) / size) * size), size, total };
}

function findPageStart(line: number, lineCount: number): number {
  return Math.max(0, Math.min(line - 1 - CONTEXT_LINES.selected, lineCount - LINES_PER_PAGE));
}

function selectLinePage(text: string, from: number, lineCount: number, regex?: RegExp): LinePage {
  const range = createPageRange(from, LINES_PER_PAGE, lineCount);
  const lines = readLines(text, Array.from({ length: LINES_PER_PAGE }, (_, index) => range.from + index + 1));
  return { range, rows: buildRows(lines, getLineCharLimit([...lines.values()]), regex) };
}

function selectMatchPage(text: string, matchingLines: readonly number[], from = 0, regex?: RegExp): LinePage {
  const range = createPageRange(from, MATCHES_PER_PAGE, matchingLines.length);
  const numbers = matchingLines.slice(range.from, range.from + range.size).flatMap((number) =>
    Array.from({ length: 2 * CONTEXT_LINES.match + 1 }, (_, index) => number - CONTEXT_LINES.match + index)
  );
  const lines = readLines(text, new Set(numbers.filter((number) => number > 0)));
  return { range, rows: buildRows(lines, MIN_LINE_CHARS, regex) };
}

function selectCharacterPage(text: string, number: number, from = 0, regex?: RegExp): LinePage {
  const [line] = readLine(text, skipLines(text, 0, number - 1));
  const range = createPageRange(from, MAX_LINE_CHARS, line.length);
  return { range, rows: [buildRow(number, line, range.from, range.size, MAX_HIGHLIGHTS_PER_PAGE, regex)] };
}

function findMatchingLines(text: string, regex: RegExp): number[] {
  const numbers: number[] = [];
  for (let number = 1, offset = 0; offset < text.length; number++) {
    const [line, nextOffset] = readLine(text, offset);
    regex.lastIndex = 0;
    if (regex.test(line)) numbers.push(number);
    offset = nextOffset;
  }
  return numbers;
}

/** Returns the lines with the ascending `numbers`, by number. Omits numbers beyond the end of `text`. */
function readLines(text: string, numbers: Iterable<number>): Map<number, string> {
  const lines = new Map<number, string>();
  let [currentNumber, offset] = [1, 0];
  for (const number of numbers) {
    offset = skipLines(text, offset, number - currentNumber);
    currentNumber = number;
    if (offset < text.length) lines.set(number, readLine(text, offset)[0]);
  }
  return lines;
}

/** Shortens each line to `maxChars`: to its start, or around its first match if the start does not contain that. */
function buildRows(lines: ReadonlyMap<number, string>, maxChars: number, regex?: RegExp): LineRow[] {
  return Array.from(lines, ([number, line]) => {
    const matchOffset = regex && line.length > maxChars ? line.search(regex) : -1;
    const start = matchOffset > maxChars - LEADING_CHARS ? matchOffset - LEADING_CHARS : 0;
    return buildRow(number, line, start, maxChars, MAX_HIGHLIGHTS_PER_PAGE / lines.size, regex);
  });
}

function buildRow(
  number: number,
  line: string,
  from: number,
  maxChars: number,
  maxHighlights: number,
  regex?: RegExp,
): LineRow {
  const [start, end] = [alignOffset(line, from), alignOffset(line, from + maxChars)];
  const boundaries = [start];
  if (regex) regex.lastIndex = start;
  for (const { 0: match, index } of regex ? line.matchAll(regex) : []) {
    if (index >= end || boundaries.length > 2 * maxHighlights) break;
    const [matchStart, matchEnd] = [alignOffset(line, index), alignOffset(line, Math.min(end, index + match.length))];
    // Adjacent matches, such as those of `\d`, become one highlight.
    if (boundaries.length > 1 && boundaries.at(-1) === matchStart) boundaries[boundaries.length - 1] = matchEnd;
    else if (matchEnd > matchStart) boundaries.push(matchStart, matchEnd);
  }
  const parts = boundaries.map((offset, index) => line.slice(offset, boundaries[index + 1] ?? end));
  return { number, parts, start, end, length: line.length };
}
