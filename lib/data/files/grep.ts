import { MAX_DATA_BYTES } from "../../limits.ts";
import { formatCount } from "../../util/format.ts";
import { compileGrepPattern } from "./grep_pattern.ts";
import { countLines, normalizeLineEndings, parseLineRange, readLine, skipLines, type TextSelection } from "./lines.ts";

/** Lines that are shown before and after a matching line, and the characters that are shown of each. */
const CONTEXT_LIMITS = { lines: 2, chars: 200 } as const;
/** Characters that are shown around a match, and how many of them precede it. */
const EXCERPT_LIMITS = { chars: 400, leadingChars: 160 } as const;
/** Matches inside an excerpt are counted up to this total, so that a pattern such as `.` stays within the timeout. */
const MAX_COUNTED_MATCHES = 100_000;

/** Offsets in a line. `end` is exclusive. */
interface Span {
  readonly start: number;
  end: number;
}

/** Lists the matching lines and their context in grep's format: `12:match`, `13-context`, `--`. */
export function grepText(source: string, pattern: string, range?: string): TextSelection {
  const text = normalizeLineEndings(source);
  const total = countLines(text);
  const { first, last } = range && total > 0 ? parseLineRange(range, total) : { first: 1, last: total };
  const matcher = new LineMatcher(compileGrepPattern(pattern));
  const output: string[] = [];
  const previousLines: string[] = [];
  let [matchingLineCount, lastMatchingLine, lastOutputLine, outputChars] = [0, -Infinity, 0, 0];

  function appendLine(number: number, line: string, matchSpans?: readonly Span[]): void {
    if (outputChars > MAX_DATA_BYTES) return;
    if (lastOutputLine > 0 && number > lastOutputLine + 1) output.push("--\n");
    for (const span of matchSpans ?? [{ start: 0, end: CONTEXT_LIMITS.chars }]) {
      output.push(`${number}${matchSpans ? ":" : "-"}${formatExcerpt(line, span)}\n`);
      outputChars += output[output.length - 1].length;
    }
    lastOutputLine = number;
  }

  for (let number = first, offset = skipLines(text, 0, first - 1); number <= last; number++) {
    const [line, nextOffset] = readLine(text, offset);
    const spans = matcher.findSpans(line);
    if (spans) {
      for (let before = Math.max(first, lastOutputLine + 1, number - CONTEXT_LIMITS.lines); before < number; before++) {
        appendLine(before, previousLines[before % CONTEXT_LIMITS.lines]);
      }
      appendLine(number, line, spans);
      matchingLineCount++;
      lastMatchingLine = number;
    } else if (number - lastMatchingLine <= CONTEXT_LIMITS.lines) appendLine(number, line);
    previousLines[number % CONTEXT_LIMITS.lines] = line;
    offset = nextOffset;
  }

  const scope = range ? `lines ${first} to ${last}` : formatCount(total, "line");
  if (matchingLineCount === 0) return { text: "", note: `No match in ${scope}.` };
  const { matchCount, isCountExact } = matcher;
  const matches = matchCount > matchingLineCount ? `${isCountExact ? "" : "At least "}${matchCount} matches on ` : "";
  const lastMatch = matchingLineCount > 1 ? `; the last is line ${lastMatchingLine}` : "";
  const truncation = lastOutputLine < lastMatchingLine ? ` Only those up to line ${lastOutputLine} are listed.` : "";
  return {
    text: output.join(""),
    note: `${matches}${formatCount(matchingLineCount, "matching line")} in ${scope}${lastMatch}.${truncation}`,
  };
}

/** Finds the matches of a global regex line by line, and counts them. */
class LineMatcher {
  matchCount = 0;
  readonly #regex: RegExp;
  #remainingMatches = MAX_COUNTED_MATCHES;

  constructor(regex: RegExp) {
    this.#regex = regex;
  }

  get isCountExact(): boolean {
    return this.#remainingMatches > 0;
  }

  /** Returns the spans around all matches in `line`, with overlapping spans merged, or undefined if none matches. */
  findSpans(line: string): Span[] | undefined {
    const regex = this.#regex;
    let spans: Span[] | undefined;
    regex.lastIndex = 0;
    for (let match; (match = regex.exec(line));) {
      // An empty match after the first, such as that of `.*` at the end of a line, is no further occurrence.
      if (!spans || match[0] !== "") this.matchCount++;
      const start = Math.max(
        0,
        Math.min(match.index - EXCERPT_LIMITS.leadingChars, line.length - EXCERPT_LIMITS.chars),
      );
      const end = start + EXCERPT_LIMITS.chars;
      const previous = spans?.at(-1);
      if (previous && start <= previous.end) previous.end = end;
      else (spans ??= []).push({ start, end });
      regex.lastIndex = Math.max(regex.lastIndex, --this.#remainingMatches > 0 ? match.index + 1 : end);
      if (regex.lastIndex >= line.length) break;
    }
    return spans;
  }
}

/** Returns `span` of `line` without split surrogate pairs, and with `…` where text is omitted. */
function formatExcerpt(line: string, { start, end }: Span): string {
  if (start === 0 && end >= line.length) return line;
  const excerpt = line.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
  return `${start > 0 ? "…" : ""}${excerpt}${end < line.length ? "…" : ""}`;
}
