// Line operations on text. Line numbers start at 1, and no function allocates an array of all lines.
import { formatCount } from "../../util/format.ts";
import { AppError } from "../../util/app_error.ts";

/** A selected part of a text, with a `note` that describes the selection. */
export interface TextSelection {
  readonly text: string;
  readonly note: string;
}

interface LineRange {
  readonly first: number;
  readonly last: number;
}

/**
 * Converts a text whose lines end in CR alone to LF. In a text with LF before its last character, a lone CR redraws a
 * progress bar and ends no line, so that line numbers agree with `grep -n`.
 */
export function normalizeLineEndings(text: string): string {
  const lineFeedIndex = text.indexOf("\n");
  const hasInnerLineFeed = lineFeedIndex >= 0 && lineFeedIndex < text.length - 1;
  return hasInnerLineFeed || !/\r(?!\n)/.test(text) ? text : text.replace(/\r\n?/g, "\n");
}

export function countLines(text: string): number {
  let count = text === "" || text.endsWith("\n") ? 0 : 1;
  for (let offset = -1; (offset = text.indexOf("\n", offset + 1)) >= 0;) count++;
  return count;
}

/** Returns the line at the offset `start`, without its line ending, and the offset of the next line. */
export function readLine(text: string, start: number): [line: string, next: number] {
  const next = skipLines(text, start, 1);
  const end = text[next - 1] === "\n" ? next - 1 : next;
  return [text.slice(start, end > start && text[end - 1] === "\r" ? end - 1 : end), next];
}

/** Returns the lines in `range`: `120-180`, `120`, `120-` for the rest, or `-50` for the last 50. */
export function selectLines(source: string, range: string): TextSelection {
  const text = normalizeLineEndings(source);
  const lineCount = countLines(text);
  if (lineCount === 0) return { text, note: "It is empty." };
  const { first, last } = parseLineRange(range, lineCount);
  const start = skipLines(text, 0, first - 1);
  const end = skipLines(text, start, last - first + 1);
  return { text: text.slice(start, end), note: `Lines ${first} to ${last} of ${lineCount}.` };
}

/** Returns the offset that is `count` lines after the offset `start`. */
export function skipLines(text: string, start: number, count: number): number {
  let offset = start;
  for (let line = 0; line < count && offset < text.length; line++) {
    offset = text.indexOf("\n", offset) + 1 || text.length;
  }
  return offset;
}

export function parseLineRange(range: string, lineCount: number): LineRange {
  const [valid, from, dash, to] = range.replaceAll(" ", "").match(/^(\d*)([-:,]?)(\d*)$/) ?? [];
  const first = Math.max(1, from ? Number(from) : lineCount - Number(to) + 1);
  const last = !dash ? first : from && to ? Number(to) : lineCount;
  if (valid && (from || to) && first > lineCount) {
    throw new AppError("bad_arguments", `It has only ${formatCount(lineCount, "line")}. Pass "-50" for the last 50.`);
  }
  if (!valid || !(from || to) || last < first) {
    throw new AppError("bad_arguments", 'Give lines as "120-180", or as "-50" for the last 50.');
  }
  return { first, last: Math.min(last, lineCount) };
}
