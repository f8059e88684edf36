// Decodes the bytes of a file or a pipe into a payload.
import { Buffer, isUtf8 } from "node:buffer";
import { MAX_DATA_BYTES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { compactJsonLines } from "../json/compact.ts";
import type { Payload } from "../payload.ts";
import { createDataTooLargeError, parseJsonPayload } from "../payload_parser.ts";

/** `json` also accepts several values on separate lines, as an array. `lines` always yields an array. */
export type JsonFormat = "json" | "lines";

/** Returns the format that the extension of `name` indicates, if any. */
export function detectFileFormat(name: string): JsonFormat | "table" | undefined {
  if (/\.[ct]sv$/i.test(name)) return "table";
  if (/\.(jsonl|ndjson)$/i.test(name)) return "lines";
  return /\.(geo|topo)?json$/i.test(name) ? "json" : undefined;
}

/** Reads `stream` to its end. Throws if it exceeds `MAX_DATA_BYTES`. */
export async function readStreamBytes(stream: ReadableStream<Uint8Array>): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    if ((size += chunk.length) > MAX_DATA_BYTES) throw createDataTooLargeError();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readStreamText(stream: ReadableStream<Uint8Array>): Promise<string> {
  return decodeStrictUtf8(await readStreamBytes(stream));
}

/** Throws on invalid UTF-8 or a NUL byte, because replacing the byte would corrupt the value that contains it. */
export function decodeStrictUtf8(bytes: Uint8Array): string {
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new AppError("not_text", "Not UTF-8 text: it is binary, UTF-16 or in another encoding. Save it as UTF-8.");
  }
  return new TextDecoder().decode(bytes);
}

/** Parses `text` as `format`. Without `format`, anything but valid JSON objects or arrays is plain text. */
export function parseTextPayload(text: string, format?: JsonFormat): Payload {
  if (format) return parseJsonDocument(text, format);
  try {
    if (/^\s*[[{]/.test(text)) return parseJsonDocument(text, "json");
  } catch (error) {
    if (!(error instanceof AppError && error.code === "invalid_json")) throw error;
  }
  return { kind: "text", text };
}

function parseJsonDocument(text: string, format: JsonFormat): Payload {
  const { count, values } = compactJsonLines(text);
  if (count > 1 || (format === "lines" && values[0] !== "[")) return parseJsonPayload(`[${values}]`);
  if (count === 0) throw new AppError("invalid_json", "Not valid JSON: it is empty. Give it a value, such as [].");
  return { kind: "json", text: values };
}
