// Shortens long lines, so that the size of a page is bounded for any input.

/** The maximum characters of one line on a page. */
export const MAX_LINE_CHARS = 50_000;
/** `getLineCharLimit` returns at least this, however many lines are long. */
export const MIN_LINE_CHARS = 400;
const MAX_PAGE_CHARS = 200_000;

/** Returns a length limit for each of `lines` that keeps their total length within about `MAX_PAGE_CHARS`. */
export function getLineCharLimit(lines: readonly string[]): number {
  let limit = MAX_LINE_CHARS;
  while (lines.reduce((sum, { length }) => sum + Math.min(length, limit), 0) > MAX_PAGE_CHARS) {
    if ((limit >>= 1) <= MIN_LINE_CHARS) return MIN_LINE_CHARS;
  }
  return limit;
}

/** Clamps `offset` to `text`, and moves it back if it would split a surrogate pair. */
export function alignOffset(text: string, offset: number): number {
  const clamped = Math.max(0, Math.min(offset, text.length));
  return (text.codePointAt(clamped - 1) ?? 0) > 0xffff ? clamped - 1 : clamped;
}
