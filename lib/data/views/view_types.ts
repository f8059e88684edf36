import type { DiffSelector, DiffViewResult } from "./diff_view.ts";
import type { LineSelector, LineView } from "./line_view.ts";
import type { TableSelector, TableView } from "./table_view.ts";

/** Selects one page of a source for display to the user. */
export type ViewSelector =
  | LineSelector & { readonly view: "lines" }
  | DiffSelector & { readonly view: "diff" }
  | TableSelector & { readonly view: "table" };

/** The result type of each `ViewSelector`. */
export interface ViewResults {
  readonly lines: LineView;
  readonly diff: DiffViewResult;
  readonly table: TableView;
}
