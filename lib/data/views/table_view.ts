// Builds one page of a table's rows. The whole table is not converted, because its JSON can exceed `MAX_DATA_BYTES`.
import type { ParsedTable } from "../files/table.ts";
import type { JsonNode } from "../json/tree.ts";
import { createPageRange, type PageRange } from "./line_view.ts";

export interface TableSelector {
  /** The index of the first row. */
  readonly from: number;
  readonly rowLimit: number;
}

export interface TableView {
  /** The column names, as JSON strings. */
  readonly keys: readonly string[];
  /** The cells of each row, in the order of `keys`. */
  readonly rows: readonly (readonly JsonNode[])[];
  readonly range: PageRange;
  readonly note?: string;
}

export function buildTableView(table: ParsedTable, { from, rowLimit }: TableSelector): TableView {
  const range = createPageRange(from, rowLimit, table.rowCount);
  const rows: (readonly JsonNode[])[] = [];
  let keys: readonly string[] = [];
  table.forEachRow(range.from, (row) => {
    keys = row.keys;
    return rows.push(row.values) < rowLimit;
  });
  return { keys, rows, range, note: table.note };
}
