import { formatNumber } from "./metrics.ts";

/** A section's figures as text: first a grid of those that have a column, then a list of the others. */
export function formatMetricsTable(figures) {
  const { compared = [], single = [] } = Object.groupBy(figures, ({ column }) => column ? "compared" : "single");
  const grids = Map.groupBy(Map.groupBy(compared, ({ name }) => name).values(), (row) => listColumns(row).join());
  return [...grids.values().map(formatGrid), list(single)].filter(Boolean).join("\n\n");
}

const listColumns = (row) => row.map(({ column }) => column);

function formatGrid(rows) {
  const cells = rows.map((row) => [`${row[0].name} (${row[0].unit})`, ...row.map(({ value }) => formatNumber(value))]);
  return alignColumns([["", ...listColumns(rows[0])], ...cells], (index) => index > 0);
}

function list(figures) {
  const formatTargetStatus = ({ met }) => met === undefined ? "" : met ? "met" : "MISSED";
  const cells = (
    figure,
  ) => [figure.name, formatNumber(figure.value), figure.unit, figure.target ?? "", formatTargetStatus(figure)];
  return alignColumns(figures.map(cells), (index) => index === 1);
}

function alignColumns(rows, isNumber) {
  const getColumnWidth = (index) => Math.max(...rows.map((row) => row[index].length));
  const padCell = (cell, index) =>
    isNumber(index) ? cell.padStart(getColumnWidth(index)) : cell.padEnd(getColumnWidth(index));
  return rows.map((row) => `  ${row.map(padCell).join("  ")}`.trimEnd()).join("\n");
}
