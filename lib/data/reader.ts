// The entry point for reading data and files. Chooses where each task runs, so that none can crash or block this
// process.
import { LARGE_DATA_BYTES, MAX_IN_PROCESS_PARSE_BYTES } from "../limits.ts";
import { formatByteSize } from "../util/format.ts";
import { AppError } from "../util/app_error.ts";
import { detectFileFormat } from "./files/decode.ts";
import type { FileSummary, SummaryLimits } from "./files/summary.ts";
import { type ContentSelector, type DataTask, runBasicTask } from "./tasks.ts";
import type { DataPage, PageOptions } from "./pagination.ts";
import { runInSubprocess } from "./query/subprocess.ts";
import { type QueryContext, runInQueryPool } from "./query/concurrency.ts";
import type { Attachment, DataSource } from "./source.ts";
import type { ViewResults, ViewSelector } from "./views/view_types.ts";

/** Returns one page of the part of `source` that `selector` selects, or all of that part if `page` is undefined. */
export async function readSource(
  source: DataSource,
  selector: ContentSelector,
  page?: PageOptions,
  context: QueryContext = {},
): Promise<DataPage> {
  // Treat "" as absent, because some models pass an empty string for every unused argument.
  const [query, grep, lines] = [selector.query?.trim(), selector.grep, selector.lines?.trim()];
  if (query && (grep || lines)) throw new AppError("bad_arguments", "Give either query, or grep and lines.");
  const { kind, file, isQuoted } = source;
  const task: DataTask = { type: "read", source: { kind, file, isQuoted }, query, grep, lines, page };
  if (query || grep) return await dispatchQueryTask(task, source, context) as DataPage;
  return await dispatchBasicTask(task, source, file !== undefined && kind !== "text" && !lines, context) as DataPage;
}

/** Returns the page of `source` that `selector` selects, as numbered lines, a diff or a table. */
export async function readSourceView<Selector extends ViewSelector>(
  source: DataSource,
  selector: Selector,
  context: QueryContext = {},
): Promise<ViewResults[Selector["view"]]> {
  const { kind, file, isQuoted } = source;
  const task: DataTask = { type: "view", source: { kind, file, isQuoted }, selector };
  const needsParsing = selector.view === "table" || (selector.view === "diff" && source.size > LARGE_DATA_BYTES);
  const result = selector.view === "lines" && selector.grep
    ? await dispatchQueryTask(task, source, context)
    : await dispatchBasicTask(task, source, needsParsing, context);
  return result as ViewResults[Selector["view"]];
}

/** Returns the summary of a file that a message displays. */
export async function summarizeAttachment(
  { name, bytes }: Attachment,
  limits: SummaryLimits,
  context: QueryContext = {},
): Promise<FileSummary> {
  const source = { size: bytes.length, load: () => Promise.resolve(bytes) };
  const needsParsing = detectFileFormat(name) !== undefined || bytes.length > LARGE_DATA_BYTES;
  try {
    return await dispatchBasicTask({ type: "summary", name, limits }, source, needsParsing, context) as FileSummary;
  } catch (error) {
    // A file that is too large to parse can still be searched and saved.
    if (!(error instanceof AppError && error.code === "too_large")) throw error;
    return { kind: "text", outline: formatByteSize(bytes.length), note: error.message };
  }
}

/** Runs a task with a query or a pattern, whose run time is unbounded, in a subprocess. */
function dispatchQueryTask(task: DataTask, source: DataSource, context: QueryContext): Promise<unknown> {
  return runInQueryPool(source.size, context, () => runInSubprocess(task, source, context.signal));
}

/** Parses a large file in a subprocess, because parsing takes seconds. Falls back to this process if spawning fails. */
async function dispatchBasicTask(
  task: DataTask,
  source: Pick<DataSource, "size" | "load">,
  needsParsing: boolean,
  context: QueryContext,
) {
  const runInProcess = async () => await runBasicTask(task, await source.load());
  if (source.size <= (needsParsing ? MAX_IN_PROCESS_PARSE_BYTES : LARGE_DATA_BYTES)) return await runInProcess();
  return await runInQueryPool(source.size, context, async () => {
    try {
      return await (needsParsing ? runInSubprocess(task, source, context.signal) : runInProcess());
    } catch (error) {
      if (error instanceof AppError && error.code === "no_process") return await runInProcess();
      throw error;
    }
  });
}
