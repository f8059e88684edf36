import { MAX_DATA_BYTES, MAX_QUERY_CHARS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import type { ParsedContent } from "../files/content.ts";
import { countLines, normalizeLineEndings, readLine } from "../files/lines.ts";
import { type JsonNode, parseJsonTree, serializeJsonTree } from "../json/tree.ts";
import { parseJsonPayload } from "../payload_parser.ts";
import { QueryCompiler } from "./compiler.ts";
import { formatQueryHint } from "./error_hints.ts";
import { formatJqHint } from "./jq_hints.ts";
import { QUERY_LANGUAGE } from "./language.ts";
import { parseQuery } from "./syntax.ts";

const LINE_INTERN_LIMITS = { chars: 8, count: 20_000 } as const;

/** Converts `content` to a query's input: text becomes an array of lines, and a table an array of rows. */
export function buildQueryInput(content: ParsedContent): JsonNode {
  if (content.kind === "table") {
    const rows: JsonNode[] = [];
    content.forEachRow(0, (row) => rows.push(row));
    return rows;
  }
  const { kind, text } = content;
  return kind === "json" ? parseJsonTree(text) : splitLines(normalizeLineEndings(text));
}

/** Interns short lines, because millions of duplicates would fill the heap. */
function splitLines(text: string): JsonNode {
  const lines = new Array<string>(countLines(text));
  const internedLines = new Map<string, string>();
  for (let [index, start] = [0, 0]; index < lines.length; index++) {
    const [line, next] = readLine(text, start);
    lines[index] = internedLines.get(line) ?? JSON.stringify(line);
    if (line.length <= LINE_INTERN_LIMITS.chars && internedLines.size < LINE_INTERN_LIMITS.count) {
      internedLines.set(line, lines[index]);
    }
    start = next;
  }
  return lines;
}

/**
 * Returns the result of `query` as compact JSON. On failure, throws `bad_query` with the available fields and an
 * example.
 */
export function evaluateQuery(data: JsonNode, query: string): string {
  try {
    const compiler = new QueryCompiler(data, QUERY_LANGUAGE);
    const result = compiler.compile(parseQuery(query))(data);
    compiler.mismatches.assertAllMatched();
    let size = 0;
    const json = serializeJsonTree(result, (chars) => {
      if ((size += chars) > 2 * MAX_DATA_BYTES) throw new Error("Its result is too large. Filter or limit it");
    });
    // Validate the result, because a query can nest it deeper than `MAX_JSON_DEPTH`.
    return parseJsonPayload(json).text;
  } catch (error) {
    const cause = (error instanceof Error ? error.message : String(error)).slice(0, 900).replace(/\.$/, "");
    throw new AppError(
      "bad_query",
      `The query failed. ${cause.toWellFormed()}. ${formatJqHint(query.slice(0, MAX_QUERY_CHARS))}${
        formatQueryHint(data)
      }`,
    );
  }
}
