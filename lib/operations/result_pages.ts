import type { ContentSelector } from "../data/tasks.ts";
import { loadDataReader } from "../data/reader_loader.ts";
import type { DataPage, PageOptions } from "../data/pagination.ts";
import type { QueryContext } from "../data/query/concurrency.ts";
import type { DataSource } from "../data/source.ts";
import { MAX_RESULT_BODY_CHARS } from "../limits.ts";
import { countExtraFenceChars } from "../util/format.ts";

/**
 * Characters reserved for a page's cursor and note. The `file` and `table` values include a file name or table note.
 */
const RESERVED_NOTE_CHARS = { data: 100, file: 500, table: 3_000 } as const;

/** Reads a page of `source` that fits in one tool result, including its code fences. */
export async function readResultPage(
  source: DataSource,
  selection: ContentSelector,
  options: Omit<PageOptions, "maxChars">,
  queryContext?: QueryContext,
): Promise<DataPage> {
  const { readSource } = await loadDataReader();
  const read = (maxChars: number) => readSource(source, selection, { ...options, maxChars }, queryContext);
  const availableChars = MAX_RESULT_BODY_CHARS -
    RESERVED_NOTE_CHARS[source.kind === "table" ? "table" : source.file ? "file" : "data"];
  const page = await read(availableChars);
  const fits = page.text.length + countExtraFenceChars(page.text) <= availableChars + RESERVED_NOTE_CHARS.data;
  return fits ? page : await read(Math.floor(MAX_RESULT_BODY_CHARS / 3));
}

/** Reads all content of `source` that matches `selection`, without the size limit of a tool result. */
export async function readEntireSource(
  source: DataSource,
  selection: ContentSelector,
  queryContext?: QueryContext,
): Promise<DataPage> {
  return await (await loadDataReader()).readSource(source, selection, undefined, queryContext);
}
