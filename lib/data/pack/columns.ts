// Finds the columns of a collection's rows.
import { encodeColumnName } from "./encoding.ts";
import { isObjectNode, type JsonNode, type JsonObjectNode } from "../json/tree.ts";

/** A column lists only the rows that have a value in it, so a sparse table costs no more than its data. */
export interface PackedColumn<Cell = JsonNode> {
  /** The name as written in the header, with dots between the keys of a nested field. */
  readonly name: string;
  /** The indexes of the rows that have a value, in ascending order. */
  readonly rows: number[];
  readonly cells: Cell[];
}

export interface TableLayout {
  readonly columns: readonly PackedColumn[];
  /** Items that are not objects, or whose keys are in another order than the columns. */
  readonly irregularRows: ReadonlySet<number>;
}

/** The header of a wider table would be unreadable. */
const MAX_COLUMNS = 500;
/** Nested fields are flattened down to this level. */
const MAX_LEVELS = 4;

/** Returns the table layout of `items`, or undefined if a table would not eliminate enough repeated keys. */
export function computeTableLayout(items: readonly JsonNode[]): TableLayout | undefined {
  if (items.length < 2 || !items.some(isObjectNode)) return;
  const split = splitByKey({ name: "", rows: items.map((_, row) => row), cells: [...items] });
  if (!split || split.irregularIndexes.length > items.length / 2) return;
  const columns = split.columns.flatMap((column) => flattenColumn(column, 1));
  const repeats = columns.reduce((sum, { rows }) => sum + rows.length - 1, 0);
  // A table's syntax costs about as many tokens as four keys.
  if (repeats >= 4 && columns.length <= MAX_COLUMNS) return { columns, irregularRows: new Set(split.irregularIndexes) };
}

/** Splits a column of objects into one column per field. Non-object values, such as null, stay in their own column. */
function flattenColumn(column: PackedColumn, level: number): PackedColumn[] {
  const split = level < MAX_LEVELS && column.cells.some(isObjectNode) ? splitByKey(column) : undefined;
  if (!split) return [column];
  const inner = split.columns.flatMap((child) =>
    flattenColumn({ ...child, name: `${column.name}.${child.name}` }, level + 1)
  );
  if (split.irregularIndexes.length === 0) return inner;
  const rows = split.irregularIndexes.map((index) => column.rows[index]);
  return [{ name: column.name, rows, cells: split.irregularIndexes.map((index) => column.cells[index]) }, ...inner];
}

/** Returns one column per key of the objects in `cells`, and the indexes of the cells that do not fit these columns. */
function splitByKey(
  { rows, cells }: PackedColumn,
): { columns: PackedColumn[]; irregularIndexes: number[] } | undefined {
  const shapes = new Set<JsonObjectNode["keys"]>();
  for (const cell of cells) if (isObjectNode(cell) && cell.keys.length > 0) shapes.add(cell.keys);
  const order = computeKeyOrder(shapes);
  if (!order) return;
  const columns = [...order.keys()].map((key): PackedColumn => ({ name: encodeColumnName(key), rows: [], cells: [] }));
  const columnIndexesByShape = new Map<JsonObjectNode["keys"], number[]>();
  for (const keys of shapes) {
    const indexes = keys.map((key) => order.get(key)!);
    if (indexes.every((index, keyIndex) => keyIndex === 0 || index > indexes[keyIndex - 1])) {
      columnIndexesByShape.set(keys, indexes);
    }
  }

  const irregularIndexes: number[] = [];
  let filledCellCount = 0;
  cells.forEach((cell, index) => {
    const indexes = isObjectNode(cell) && columnIndexesByShape.get(cell.keys);
    if (!indexes) return void irregularIndexes.push(index);
    filledCellCount += indexes.length;
    for (let keyIndex = 0; keyIndex < indexes.length; keyIndex++) {
      columns[indexes[keyIndex]].rows.push(rows[index]);
      columns[indexes[keyIndex]].cells.push(cell.values[keyIndex]);
    }
  });
  const usedColumns = columns.filter((column) => column.rows.length > 0);
  // Keys that rarely repeat belong to a map, which does not benefit from columns.
  if (filledCellCount > 0 && filledCellCount >= usedColumns.length * 1.5) {
    return { columns: usedColumns, irregularIndexes };
  }
}

/** Returns an index for each key that is consistent with every shape's key order. On a conflict, earlier shapes win. */
function computeKeyOrder(shapes: Iterable<JsonObjectNode["keys"]>): Map<string, number> | undefined {
  const predecessors = new Map<string, Set<string>>();
  for (const keys of shapes) {
    for (const [keyIndex, key] of keys.entries()) {
      if (!predecessors.has(key)) predecessors.set(key, new Set());
      if (predecessors.size > MAX_COLUMNS) return;
      if (keyIndex > 0) predecessors.get(key)!.add(keys[keyIndex - 1]);
    }
  }
  const order = new Map<string, number>();
  while (predecessors.size > 0) {
    const ready = predecessors.keys().find((key) => predecessors.get(key)!.values().every((other) => order.has(other)));
    const key = ready ?? predecessors.keys().next().value!;
    order.set(key, order.size);
    predecessors.delete(key);
  }
  return order;
}
