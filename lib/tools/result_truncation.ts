import { MAX_RESULT_BODY_CHARS } from "../limits.ts";

/** Returns the longest prefix of `items` that fits in one text or JSON result, and at least one item. */
export function truncateToResultLimit<T>(items: readonly T[]): T[] {
  let availableChars = MAX_RESULT_BODY_CHARS;
  return items.filter((item, i) => (availableChars -= JSON.stringify(item).length + 1) >= 0 || i === 0);
}
