// Formats strings, keys and lists for outlines, page notes and query errors.
import { quoteString } from "../util/format.ts";
import { unquoteJsonString } from "./json/tree.ts";

const MAX_KEY_CHARS = 60;

/** Returns the first `maxChars` of `text` as a single-line JSON string, followed by `…` if truncated. */
export function quoteExcerpt(text: string, maxChars: number): string {
  return `${quoteString(text.length > maxChars ? text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, "") : text)}${
    text.length > maxChars ? "…" : ""
  }`;
}

/** Formats the JSON-encoded `key` as it is written after the dot in a query. */
export function formatFieldName(key: string): string {
  const name = unquoteJsonString(key);
  return name.length <= MAX_KEY_CHARS && /^[A-Za-z_$][\w$]*$/.test(name) ? name : quoteExcerpt(name, MAX_KEY_CHARS);
}

/** Joins as many `names` as fit in `maxChars`, followed by the count of the omitted ones. */
export function formatTruncatedList(names: readonly string[], maxChars: number): string {
  let length = 0;
  const overflowIndex = names.findIndex((name) => (length += name.length + 2) > maxChars);
  return overflowIndex < 0
    ? names.join(", ")
    : [...names.slice(0, overflowIndex), `… ${names.length - overflowIndex} more`].join(", ");
}
