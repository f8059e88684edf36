// The entry point of the query subprocess, which has no file, network or environment permission. It reads two
// length-prefixed frames from stdin (a JSON task, then its data), and writes one response to stdout.
import { runInNewContext } from "node:vm";
import { MAX_MATCHES_CHARS, MAX_QUERY_MS } from "../../limits.ts";
import { appendErrorHint, toAppError } from "../../util/app_error.ts";
import { grepText } from "../files/grep.ts";
import {
  addTableNote,
  type DataTask,
  decodeSourceText,
  getSelectionPage,
  loadContent,
  runBasicTask,
} from "../tasks.ts";
import { getDataPage } from "../pagination.ts";
import { buildLineView } from "../views/line_view.ts";
import { createQueryTimeoutError, type QueryProcessResponse } from "./process_response.ts";

async function runTask(task: DataTask, bytes: Uint8Array): Promise<unknown> {
  if (task.type === "read" && task.query) {
    const { evaluateQuery, buildQueryInput } = await import("./evaluate.ts");
    const content = await loadContent(task.source, bytes);
    // Free the input buffer before the tree is allocated.
    (bytes.buffer as ArrayBuffer).transfer(0);
    const data = buildQueryInput(content);
    try {
      return addTableNote(
        content,
        getDataPage({ kind: "json", text: runWithTimeout(() => evaluateQuery(data, task.query!)) }, task.page),
      );
    } catch (error) {
      // A table's note often explains the failure: a missing header, or a column that is text.
      throw appendErrorHint(error, { bad_query: content.kind === "table" ? content.note : undefined });
    }
  }
  if (task.type === "read" && task.grep) {
    const text = decodeSourceText(task.source, bytes);
    const page = task.page && { ...task.page, maxChars: Math.min(task.page.maxChars, MAX_MATCHES_CHARS) };
    return getSelectionPage(runWithTimeout(() => grepText(text, task.grep!, task.lines)), page);
  }
  if (task.type === "view" && task.selector.view === "lines") {
    const [text, selector] = [decodeSourceText(task.source, bytes), task.selector];
    return runWithTimeout(() => buildLineView(text, task.source.file, selector));
  }
  return await runBasicTask(task, bytes);
}

/**
 * Enforces `MAX_QUERY_MS` even if the server has exited. V8 cannot be interrupted while it compiles a regex, so an
 * empty line on stdout tells the server to start its own timer.
 */
function runWithTimeout<Result>(run: () => Result): Result {
  Deno.stdout.writeSync(Uint8Array.of(10));
  try {
    return runInNewContext("run()", { run }, { timeout: MAX_QUERY_MS });
  } catch (error) {
    throw (error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? createQueryTimeoutError() : error;
  }
}

function readStdinBytes(length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let filled = 0; filled < length;) filled += Deno.stdin.readSync(bytes.subarray(filled)) ?? Deno.exit(1);
  return bytes;
}

function readFrame(): Uint8Array {
  return readStdinBytes(new Uint32Array(readStdinBytes(Uint32Array.BYTES_PER_ELEMENT).buffer)[0]);
}

async function createResponse(): Promise<QueryProcessResponse> {
  try {
    return { result: await runTask(JSON.parse(new TextDecoder().decode(readFrame())), readFrame()) };
  } catch (error) {
    const { code, message } = toAppError(error);
    return { code, message };
  }
}

const output = new TextEncoder().encode(JSON.stringify(await createResponse()));
for (let written = 0; written < output.length;) written += Deno.stdout.writeSync(output.subarray(written));
Deno.exit();
