// Data reading tasks, which run either in this process or in a subprocess.
import { AppError } from "../util/app_error.ts";
import { decodePlainText, parseContent, type ParsedContent } from "./files/content.ts";
import { selectLines, type TextSelection } from "./files/lines.ts";
import type { SummaryLimits } from "./files/summary.ts";
import { type DataPage, getDataPage, type PageOptions } from "./pagination.ts";
import type { DataSourceFormat } from "./source.ts";
import { buildLineView } from "./views/line_view.ts";
import { buildTableView } from "./views/table_view.ts";
import type { ViewSelector } from "./views/view_types.ts";

/** Selects a part of a source. `grep` and `lines` can be combined with each other, but not with `query`. */
export interface ContentSelector {
  readonly query?: string;
  readonly grep?: string;
  readonly lines?: string;
}

export interface ReadTask extends ContentSelector {
  readonly type: "read";
  readonly source: DataSourceFormat;
  /** Absent to return the whole selection. */
  readonly page?: PageOptions;
}

export interface SummaryTask {
  readonly type: "summary";
  readonly name: string;
  readonly limits: SummaryLimits;
}

export interface ViewTask {
  readonly type: "view";
  readonly source: DataSourceFormat;
  readonly selector: ViewSelector;
}

export type DataTask = ReadTask | SummaryTask | ViewTask;

/** Runs a task without `query` or `grep`, so its run time depends only on the size of the data. */
export async function runBasicTask(task: DataTask, bytes: Uint8Array): Promise<unknown> {
  if (task.type === "summary") {
    return await (await import("./files/summary.ts")).createFileSummary({ ...task, bytes }, task.limits);
  }
  if (task.type === "view") return await buildView(task, bytes);
  const { source, lines, page } = task;
  if (lines) return getSelectionPage(selectLines(decodeSourceText(source, bytes), lines), page);
  if (source.kind === "text") return getDataPage({ kind: "text", text: decodeSourceText(source, bytes) }, page);
  const content = await loadContent(source, bytes);
  return addTableNote(content, getDataPage(content, page));
}

async function buildView({ source, selector }: ViewTask, bytes: Uint8Array): Promise<unknown> {
  if (selector.view === "lines") return buildLineView(decodeSourceText(source, bytes), source.file, selector);
  if (selector.view === "diff") return (await import("./views/diff_view.ts")).buildDiffView(bytes, selector);
  const content = await loadContent(source, bytes);
  if (content.kind !== "table") {
    throw new AppError("invalid_table", "Not a table: its name ends in neither .csv nor .tsv.");
  }
  return buildTableView(content, selector);
}

/** Adds a table's note to every page, because the reader of a document has not seen an outline with that note. */
export function addTableNote(content: ParsedContent, page: DataPage): DataPage {
  if (content.kind !== "table" || !content.note) return page;
  return { ...page, note: [content.note, page.note].filter(Boolean).join(" ") };
}

export function getSelectionPage({ text, note }: TextSelection, options: PageOptions | undefined): DataPage {
  const page = getDataPage({ kind: "text", text }, options);
  return { ...page, note };
}

export function decodeSourceText({ file, isQuoted }: DataSourceFormat, bytes: Uint8Array): string {
  if (file !== undefined) return decodePlainText(bytes);
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  return isQuoted ? JSON.parse(text) : text;
}

/** Throws if a file is invalid in the format of its extension, instead of querying it as lines of text. */
export async function loadContent(source: DataSourceFormat, bytes: Uint8Array): Promise<ParsedContent> {
  if (source.file !== undefined) return await parseContent({ name: source.file, bytes });
  return { kind: source.kind === "json" ? "json" : "text", text: decodeSourceText(source, bytes) };
}
