import { MAX_RECORD_KEYS } from "../outline.ts";
import { isArrayNode, isObjectNode, type JsonNode, type JsonObjectNode } from "../json/tree.ts";
import { formatFieldName, formatTruncatedList } from "../format.ts";

/** An array or map of objects, and the query that gives its rows. */
interface RowCollection {
  readonly query: string;
  readonly items: readonly JsonNode[];
}

const SEARCH_DEPTH = 3;
const SAMPLE_SIZE = 1000;

/** Returns a hint for a failed query: the fields of the largest collection in `data`, and a valid example query. */
export function formatQueryHint(data: JsonNode): string {
  const rows = findLargestCollection(data, "", SEARCH_DEPTH);
  const topLevelHint = isObjectNode(data) && rows?.query !== "values()"
    ? `The data has the fields ${formatFieldNames(data.keys)}. `
    : "";
  if (!rows) {
    return `${topLevelHint}This works: ${isArrayNode(data) ? "limit(5)" : isObjectNode(data) ? "keys()" : "get()"}`;
  }
  const keys = [...new Set(rows.items.slice(0, SAMPLE_SIZE).filter(isObjectNode).flatMap((row) => row.keys))];
  const picked = keys.filter(isUntruncatedKey).slice(0, 2).map((key) => `.${formatFieldName(key)}`);
  const steps = [rows.query, picked.length > 0 ? `pick(${picked.join(", ")})` : "", "limit(5)"];
  return `${topLevelHint}Rows${rows.query && ` of ${rows.query}`} have the fields ${formatFieldNames(keys)}. ` +
    `This works: ${steps.filter(Boolean).join(" | ")}`;
}

function formatFieldNames(keys: readonly string[]): string {
  return formatTruncatedList(keys.map(formatFieldName), 400) || "(none)";
}

function isUntruncatedKey(key: string): boolean {
  return !formatFieldName(key).endsWith("…");
}

function findLargestCollection(tree: JsonNode, path: string, depth: number): RowCollection | undefined {
  if (isArrayNode(tree)) {
    return tree.slice(0, SAMPLE_SIZE).some(isObjectNode) ? { query: path, items: tree } : undefined;
  }
  if (!isObjectNode(tree) || depth === 0) return;
  if (isMap(tree)) return { query: path ? `${path} | values()` : "values()", items: tree.values };
  let largest: RowCollection | undefined;
  tree.keys.slice(0, SAMPLE_SIZE).forEach((key, index) => {
    if (!isUntruncatedKey(key) || tree.keys.lastIndexOf(key) !== index) return;
    const rows = findLargestCollection(tree.values[index], `${path}.${formatFieldName(key)}`, depth - 1);
    if (rows && rows.items.length > (largest?.items.length ?? 0)) largest = rows;
  });
  return largest;
}

function isMap({ values }: JsonObjectNode): boolean {
  return values.length > MAX_RECORD_KEYS && values.every(isObjectNode);
}
