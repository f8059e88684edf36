/** Reads the end of a transcript that a client's hook has named. */
import { open } from "node:fs/promises";
import { join } from "node:path";
import { AppError } from "../../util/app_error.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";
import type { TranscriptLocation } from "../hooks/transcript_records.ts";
import { claudeCodeFormat } from "./formats/claude_code.ts";
import { codexFormat } from "./formats/codex.ts";
import { copilotFormat } from "./formats/copilot.ts";
import { geminiFormat } from "./formats/gemini.ts";
import type { TranscriptFormat, TranscriptMessage } from "./transcript_format.ts";

/** Tool results make up most of a transcript, so the last prompt can be many megabytes before its end. */
export const MAX_TAIL_BYTES = 32 * 2 ** 20;
/** A prompt's line can include pasted images. */
const MAX_LINE_CHARS = 8 * 2 ** 20;

/** By `ClientAdapter.id`. */
const TRANSCRIPT_FORMATS: ReadonlyMap<string, TranscriptFormat> = new Map<string, TranscriptFormat>([
  ["claude-code", claudeCodeFormat],
  ["codex", codexFormat],
  ["copilot", copilotFormat],
  ["gemini", geminiFormat],
]);

export interface TranscriptContent {
  readonly messages: readonly TranscriptMessage[];
  readonly hasActiveSubagent?: boolean;
}

/** `reason` is a clause that follows "because". */
export function createTranscriptError(reason: string, cause?: unknown): AppError {
  return new AppError("no_transcript", `The conversation cannot be attached, because ${reason}.`, { cause });
}

/** Throws `no_transcript` unless `path` resolves to a regular file in the transcript directory of `client`. */
export async function readTranscriptFile(
  { client, path, settingsDirectory }: TranscriptLocation,
): Promise<TranscriptContent> {
  const format = TRANSCRIPT_FORMATS.get(client);
  if (!format) throw createTranscriptError(`the transcript format of the client "${client}" is unknown`);
  const realPath = findRealPath(path);
  if (!realPath) throw createTranscriptError("its transcript file does not exist");
  const directory = settingsDirectory && findRealPath(join(settingsDirectory, format.directory));
  if (!directory || !isPathWithin(realPath, directory) || !Deno.statSync(realPath).isFile) {
    throw createTranscriptError("its transcript is not a regular file in the client's transcript directory");
  }
  const tail = await readTail(realPath).catch((error) => {
    throw createTranscriptError("its transcript file is not readable", error);
  });
  // The records are unvalidated JSON objects, which each format reads through optional fields.
  const records = tail.split("\n").flatMap(parseRecord) as never[];
  return { messages: format.parseMessages(records), hasActiveSubagent: format.hasActiveSubagent?.(records) };
}

/** Returns the last `MAX_TAIL_BYTES` of the file, without a partial first line. */
async function readTail(path: string): Promise<string> {
  await using file = await open(path);
  const { size } = await file.stat();
  const buffer = new Uint8Array(Math.min(size, MAX_TAIL_BYTES));
  const { bytesRead } = await file.read(buffer, 0, buffer.length, size - buffer.length);
  const text = new TextDecoder().decode(buffer.subarray(0, bytesRead));
  return size > buffer.length ? text.replace(/^[^\n]*/, "") : text;
}

/** Returns no record for a line that is too long, incomplete or not a JSON object. */
function parseRecord(line: string): object[] {
  if (!line.startsWith("{") || line.length > MAX_LINE_CHARS) return [];
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}
