/** Text formatting functions that all layers share. */

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Quotes untrusted `text` as a single-line JSON string. Also escapes the Unicode line breaks that JSON permits. */
export function quoteString(text: string): string {
  return JSON.stringify(text).replace(
    /[\x85\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Returns the length of a code fence that `text` cannot close: longer than any run of backticks in `text`. */
export function getFenceLength(text: string): number {
  let length = 3;
  for (const [run] of text.matchAll(/`{3,}/g)) length = Math.max(length, run.length + 1);
  return length;
}

/**
 * Returns the total length of the two fences around `text`, minus the default three backticks each, which the result
 * size limit already reserves.
 */
export function countExtraFenceChars(text: string): number {
  return 2 * (getFenceLength(text) - 3);
}

/** Formats a duration compactly, such as `5m`. */
export function formatDuration(ms: number): string {
  const minutes = Math.max(0, Math.floor(ms / 60_000));
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / (24 * 60))}d`;
}

export function formatByteSize(bytes: number): string {
  if (bytes < 1000) return formatCount(bytes, "byte");
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
