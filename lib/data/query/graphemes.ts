// Counts and slices strings by grapheme cluster, so that an emoji or a letter with its accents counts as one character.

/** Matches the code points that make a grapheme cluster longer than one UTF-16 code unit. */
const MULTI_UNIT_PATTERN = /[\p{M}\u200d\u{10000}-\u{10ffff}]/u;
/** Replaces `Intl.Segmenter`, whose run time is quadratic in the length of the string. */
const GRAPHEME_PATTERN =
  /(?:\p{RI}\p{RI}|[^])(?:[\p{M}\p{Emoji_Modifier}\u{e0020}-\u{e007f}]|\u200d\p{Extended_Pictographic}?)*/gu;

/** Returns the grapheme clusters of `text`, or `text` itself if each cluster is one code unit. */
export function splitGraphemes(text: string): string | string[] {
  return MULTI_UNIT_PATTERN.test(text) ? text.match(GRAPHEME_PATTERN)! : text;
}

export function sliceGraphemes(text: string, start: number, end?: number): string {
  const part = splitGraphemes(text).slice(start, end);
  return typeof part === "string" ? part : part.join("");
}
