import { type JSONQuery, parse } from "@jsonquerylang/jsonquery";
import { MAX_QUERY_CHARS } from "../../limits.ts";

const STRING_PATTERN = /"(?:[^"\\]|\\.)*"/;
const FIELD_PATTERN = /\.[\p{L}\p{M}\p{N}_$]+(?:\[\d+\])*/u;
const IDENTIFIER_PATTERN = /[A-Za-z_$][\w$]*/;
/** A minus belongs to a number where it does not follow an operand. */
const NUMBER_PATTERN = /(?:(?<![\p{L}\p{N}_$")\]}]\s*)-)?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/u;
const TOKEN_PATTERN = new RegExp(
  [STRING_PATTERN, FIELD_PATTERN, IDENTIFIER_PATTERN, NUMBER_PATTERN].map(({ source }) => source).join("|"),
  "gu",
);

/** Parses the JSON Query language. */
export function parseQuery(query: string): JSONQuery {
  if (query.length > MAX_QUERY_CHARS) throw new Error(`It is longer than ${MAX_QUERY_CHARS} characters`);
  const text = query.trim().replace(TOKEN_PATTERN, rewriteToken);
  try {
    return parse(text);
  } catch (error) {
    const [, cause = "Not understood", offset = "0"] =
      /^(.*) \(pos: (\d+)\)$/s.exec(String((error as Error).message)) ??
        [];
    const rest = text.slice(Number(offset), Number(offset) + 30);
    throw new Error(
      `${cause.replace(/^(Unexpected part) .*/s, "$1")} at ${rest ? JSON.stringify(rest) : "the end"}. ` +
        "Use calls such as filter() and size(), ==, and, or",
    );
  }
}

/** Rewrites tokens that the parser would round or reject: long numbers, `.rows[0]` and non-ASCII field names. */
function rewriteToken(token: string): string {
  if (token[0] === ".") {
    const [name, ...indexes] = token.slice(1).replaceAll("]", "").split("[");
    return ["", /^(?:[A-Za-z_$][\w$]*|0|[1-9]\d{0,14})$/.test(name) ? name : `"${name}"`, ...indexes].join(".");
  }
  return /^-?\d/.test(token) && (token.length > 15 || /e/i.test(token)) ? `number("${token}")` : token;
}
