/** Writes a process's stdin and reads its stdout and stderr line by line. */
import { delay } from "../util/async.ts";
import type { spawnProcessTree } from "./process_tree.ts";

/** How long output is read after the exit. A process that has left the tree can keep the pipes open. */
const DRAIN_TIMEOUT_MS = 1_000;

export interface LineHandlers {
  onStdoutLine(line: string): void;
  onStderrLine(line: string): void;
}

/** Resolves when the process tree has ended and its output has been passed to the handlers. */
export async function pipeProcessLines(
  { child, ended }: ReturnType<typeof spawnProcessTree>,
  input: string,
  { onStdoutLine, onStderrLine }: LineHandlers,
): Promise<Deno.CommandStatus> {
  // A client that fails early closes stdin without reading it.
  new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
  const reading = Promise.allSettled([
    readStreamLines(child.stdout, onStdoutLine),
    readStreamLines(child.stderr, onStderrLine),
  ]);
  const status = await ended;
  const drained = new AbortController();
  await Promise.race([reading, delay(DRAIN_TIMEOUT_MS, drained.signal)]);
  drained.abort();
  return status;
}

/** Splits at LF and CRLF only. `node:readline` also splits at U+2028 and U+2029, which JSON strings may contain. */
export async function readStreamLines(
  stream: ReadableStream<BufferSource>,
  onLine: (line: string) => void,
): Promise<void> {
  let partialLine = "";
  for await (const chunk of stream.pipeThrough(new TextDecoderStream())) {
    const lines = chunk.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop()!;
    for (const line of lines) onLine(line.endsWith("\r") ? line.slice(0, -1) : line);
  }
  if (partialLine) onLine(partialLine);
}
