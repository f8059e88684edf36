// Runs queries in a subprocess, because a fatal error in a worker would terminate the whole program.
import { MAX_PARSE_MS, MAX_QUERY_HEAP_MIB, MAX_QUERY_MS } from "../../limits.ts";
import { DENO_FLAGS, ENTRY_POINTS, getEntryPointUrl } from "../../program.ts";
import { AppError, createCancelledError } from "../../util/app_error.ts";
import type { DataSource } from "../source.ts";
import type { DataTask } from "../tasks.ts";
import { createQueryTimeoutError, type QueryProcessResponse } from "./process_response.ts";

/**
 * Longer than `MAX_QUERY_MS`, because the subprocess normally enforces that timeout itself and then writes its page.
 */
const KILL_AFTER_MS = 2 * MAX_QUERY_MS;

/**
 * Runs `task` in a new process without permissions. The process is killed after its response, which frees its memory.
 */
export async function runInSubprocess(
  task: DataTask,
  source: Pick<DataSource, "load">,
  signal?: AbortSignal,
): Promise<unknown> {
  const child = spawnSubprocess();
  const { promise: stopped, reject: stop } = Promise.withResolvers<never>();
  let timer = setTimeout(() => stop(createResourceLimitError()), MAX_PARSE_MS);
  const cancel = () => stop(createCancelledError());
  signal?.addEventListener("abort", cancel);
  try {
    const pendingResponse = readResponse(child, () => {
      clearTimeout(timer);
      timer = setTimeout(() => stop(createQueryTimeoutError()), KILL_AFTER_MS);
    });
    // The data is loaded while the process starts.
    const [response] = await Promise.race([
      Promise.all([pendingResponse, writeTaskInput(child, task, source)]),
      stopped,
    ]);
    if ("result" in response) return response.result;
    throw new AppError(response.code, response.message);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", cancel);
    try {
      child.kill("SIGKILL");
    } catch { /* The process has already exited. */ }
    await child.status;
  }
}

function spawnSubprocess(): Deno.ChildProcess {
  const heap = `--v8-flags=--max-old-space-size=${MAX_QUERY_HEAP_MIB},--max-semi-space-size=4`;
  try {
    return new Deno.Command(Deno.execPath(), {
      args: ["run", "--quiet", "--no-prompt", ...DENO_FLAGS, heap, getEntryPointUrl(ENTRY_POINTS.query)],
      env: { NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1" },
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  } catch (cause) {
    throw createSpawnError(cause);
  }
}

async function writeTaskInput(
  child: Deno.ChildProcess,
  task: DataTask,
  source: Pick<DataSource, "load">,
): Promise<void> {
  const writer = child.stdin.getWriter();
  // Ignore write errors: if the subprocess has stopped reading, its exit status gives the cause.
  const write = (bytes: Uint8Array) =>
    Promise.allSettled([writer.write(new Uint8Array(Uint32Array.of(bytes.length).buffer)), writer.write(bytes)]);
  try {
    await write(new TextEncoder().encode(JSON.stringify(task)));
    await write(await source.load());
  } finally {
    writer.close().catch(() => {});
  }
}

/** Calls `onOutput` at the subprocess's first output, which signals the start of query evaluation. */
async function readResponse(child: Deno.ChildProcess, onOutput: () => void): Promise<QueryProcessResponse> {
  const stderrText = new Response(child.stderr).text();
  let output = "";
  for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
    if (output === "") onOutput();
    output += chunk;
  }
  const [{ success, signal }, cause] = await Promise.all([child.status, stderrText]);
  if (success) return JSON.parse(output);
  throw signal || /out of memory/i.test(cause) ? createResourceLimitError() : createSpawnError(new Error(cause.trim()));
}

function createResourceLimitError(): AppError {
  return new AppError(
    "too_large",
    "The data or the query needs too much memory or time. Filter or limit earlier, or read with grep or lines.",
  );
}

/** Writes `cause` only to the server's log, because it can contain paths. */
function createSpawnError(cause: unknown): AppError {
  console.error("%s", `mcpmessage: cannot start a process for a query: ${cause}`);
  return new AppError(
    "no_process",
    "A query or grep needs a process of its own, and none could be started here; the server's log has the cause. " +
      "Read by pages or lines instead.",
    { cause },
  );
}
