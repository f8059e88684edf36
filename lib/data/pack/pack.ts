// Encodes JSON in fewer tokens. docs/data.md describes the format.
import { computeTableLayout, type PackedColumn, type TableLayout } from "./columns.ts";
import { compactJson } from "../json/compact.ts";
import { formatLegend, type PackFeature } from "./legend.ts";
import { chooseColumnRoles, type ColumnRole } from "./column_roles.ts";
import { encodeCell, encodeObjectKey, encodeScalar } from "./encoding.ts";
import { estimateTokens } from "./tokens.ts";
import { isArrayNode, type JsonNode, parseJsonTree } from "../json/tree.ts";

/** Shorter JSON is not packed, because the legend would cost more tokens than packing saves. */
const MIN_CHARS = 200;
/** A smaller estimated saving is within the error of `estimateTokens`. */
const MIN_SAVINGS_RATIO = 0.01;

/**
 * Returns packed text with its legend, or compact JSON if packing saves too little. `unpackJson` accepts both. Never
 * throws.
 */
export function packJson(json: string): string {
  let compactText = json;
  try {
    compactText = compactJson(json);
    if (compactText.length < MIN_CHARS) return compactText;
    const usedFeatures = new Set<PackFeature>();
    const body = encodeNode(parseJsonTree(compactText), usedFeatures);
    const packed = `${formatLegend(usedFeatures)}\n${body}`;
    const savesTokens = packed.length < compactText.length &&
      estimateTokens(packed) < estimateTokens(compactText) * (1 - MIN_SAVINGS_RATIO);
    return savesTokens ? packed : compactText;
  } catch {
    return compactText;
  }
}

function encodeNode(tree: JsonNode, usedFeatures: Set<PackFeature>): string {
  if (typeof tree === "string") return encodeScalar(tree);
  const items = isArrayNode(tree) ? tree : tree.values;
  const labels = isArrayNode(tree) ? undefined : tree.keys.map((key) => `${encodeObjectKey(key)}:`);
  const layout = computeTableLayout(items);
  const body = layout
    ? encodeTable(items, labels, layout, usedFeatures)
    : items.map((item, index) => (labels?.[index] ?? "") + encodeNode(item, usedFeatures)).join(",");
  return labels ? `{${body}}` : `[${body}]`;
}

function encodeCellNode(tree: JsonNode, usedFeatures: Set<PackFeature>): string {
  return typeof tree === "string" ? encodeCell(tree) : encodeNode(tree, usedFeatures);
}

function encodeTable(
  items: readonly JsonNode[],
  labels: string[] | undefined,
  layout: TableLayout,
  usedFeatures: Set<PackFeature>,
): string {
  const columns = layout.columns.map((column) => ({ ...column, cells: encodeCells(column.cells, usedFeatures) }));
  const rowCount = items.length - layout.irregularRows.size;
  const roles = chooseColumnRoles(columns, rowCount, labels !== undefined);
  const getColumnsByRole = (role: ColumnRole) => columns.filter((_, index) => roles[index] === role);
  const [cells, headings, subheadings] = [
    getColumnsByRole("cell"),
    getColumnsByRole("heading"),
    getColumnsByRole("subheading"),
  ];
  const named = groupNamedCells(getColumnsByRole("named"));

  usedFeatures.add("table");
  if (columns.some(({ name }) => name.includes("."))) usedFeatures.add("nested");
  if (cells.length < columns.length) usedFeatures.add("marked");
  if (roles.includes("constant")) usedFeatures.add("constant");
  if (headings.length > 0) usedFeatures.add("heading");
  if (subheadings.length > 0) usedFeatures.add("subheading");
  if (named.size > 0) usedFeatures.add("named");
  if (cells.some(({ rows }) => rows.length < rowCount)) usedFeatures.add("empty");
  if (layout.irregularRows.size > 0) usedFeatures.add("irregular");

  const lines = [
    `${items.length} rows: ${columns.map((column, index) => formatColumnHeader(column, roles[index])).join(",")}`,
  ];
  const nextCellIndexes = cells.map(() => 0);
  let regularRowIndex = 0;
  items.forEach((item, row) => {
    const label = labels?.[row] ?? "";
    if (layout.irregularRows.has(row)) return void lines.push(`${label}=${encodeCellNode(item, usedFeatures)}`);
    const newHeading = hasChangedValue(headings, regularRowIndex);
    if (newHeading) lines.push(`# ${formatHeading(headings, regularRowIndex)}`);
    if (subheadings.length > 0 && (newHeading || hasChangedValue(subheadings, regularRowIndex))) {
      lines.push(`## ${formatHeading(subheadings, regularRowIndex)}`);
    }
    const line = cells.map((column, index) =>
      column.rows[nextCellIndexes[index]] === row ? column.cells[nextCellIndexes[index]++] : ""
    );
    lines.push(label + line.concat(named.get(row) ?? []).join(","));
    regularRowIndex++;
  });
  return `${lines.join("\n")}\n`;
}

/** Encodes a column's cells. Consecutive equal values are encoded only once. */
function encodeCells(cells: readonly JsonNode[], usedFeatures: Set<PackFeature>): string[] {
  let text = "";
  return cells.map((cell, index) =>
    index > 0 && cell === cells[index - 1] ? text : text = encodeCellNode(cell, usedFeatures)
  );
}

function formatColumnHeader({ name, cells }: PackedColumn<string>, role: ColumnRole): string {
  const marked = { constant: `${name}=${cells[0]}`, heading: `#${name}`, subheading: `##${name}`, named: `${name}?` };
  return role === "cell" ? name : marked[role];
}

function hasChangedValue(columns: readonly PackedColumn<string>[], index: number): boolean {
  return columns.some(({ cells }) => index === 0 || cells[index] !== cells[index - 1]);
}

function formatHeading(columns: readonly PackedColumn<string>[], index: number): string {
  return columns.map(({ name, cells }) => `${name}=${cells[index]}`).join(",");
}

/** Returns the `name=value` cells by row index. */
function groupNamedCells(columns: readonly PackedColumn<string>[]): Map<number, string[]> {
  const byRow = new Map<number, string[]>();
  for (const { name, rows, cells } of columns) {
    rows.forEach((row, index) => byRow.set(row, [...byRow.get(row) ?? [], `${name}=${cells[index]}`]));
  }
  return byRow;
}
