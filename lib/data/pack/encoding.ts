// Decides when the packed format omits a string's quotes. An unquoted string is literal and has no escapes.
import { unquoteJsonString } from "../json/tree.ts";

/** Matches text that would be parsed as a number, a keyword, a table, a heading, a named cell or other syntax. */
const AMBIGUOUS_TEXT_PATTERN =
  /^(?:$|[\s"[{#=]|(?:true|false|null|[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)$|\d+ rows:|[\w.]+=)/;
/**
 * Matches text that is always quoted: commas, backslashes, line breaks, invisible characters and trailing whitespace.
 */
const ALWAYS_QUOTED_PATTERN = /[,\\\p{C}\p{Zl}\p{Zp}]|\s$/u;

/** Encodes a scalar for a table cell, which is terminated by a comma or a line break. */
export function encodeCell(json: string): string {
  if (json[0] !== '"') return json;
  const text = unquoteJsonString(json);
  return AMBIGUOUS_TEXT_PATTERN.test(text) || ALWAYS_QUOTED_PATTERN.test(text) ? json : text;
}

/** Encodes a scalar for an array or object, where a closing bracket is also a terminator. */
export function encodeScalar(json: string): string {
  return json[0] !== '"' || /[\]}]/.test(json) ? json : encodeCell(json);
}

/** Encodes an object key, which is terminated by a colon. */
export function encodeObjectKey(json: string): string {
  const text = unquoteJsonString(json);
  return /^(?:$|[\s#=]|\d+ rows$)|[:"[\]{}]/.test(text) || ALWAYS_QUOTED_PATTERN.test(text) ? json : text;
}

/** Encodes one segment of a column name. */
export function encodeColumnName(json: string): string {
  return /[.=?]/.test(json) ? json : encodeObjectKey(json);
}
