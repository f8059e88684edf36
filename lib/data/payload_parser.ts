import { MAX_DATA_BYTES, MAX_JSON_DEPTH } from "../limits.ts";
import { AppError } from "../util/app_error.ts";
import { compactJson, createTooDeepError } from "./json/compact.ts";
import type { Payload } from "./payload.ts";
import { Upload } from "./upload.ts";

/** Creates the payload for a `data` argument. A string that contains a JSON object or array is parsed as that value. */
export function createPayload(value: unknown): Payload {
  if (value instanceof Upload) return value.toPayload(value.isContainer ? parseJsonPayload : createPayload);
  if (typeof value === "string" && /^\s*[[{]/.test(value)) {
    try {
      return parseJsonPayload(value.trim());
    } catch (error) {
      if (!(error instanceof AppError && error.code === "invalid_json")) throw error;
    }
  }
  return { kind: "json", text: enforceSizeLimit(serializeExactValue(value, 0)) };
}

/** Validates and compacts the JSON `text`. */
export function parseJsonPayload(text: string): Payload {
  return { kind: "json", text: enforceSizeLimit(compactJson(text)) };
}

/** Applies the checks for local input to a payload from a file or the network. */
export function validatePayload({ kind, text }: Payload): Payload {
  if (kind === "json") return parseJsonPayload(text);
  if (text.isWellFormed()) return { kind, text: enforceSizeLimit(text) };
  throw new AppError("invalid_text", "The data is not valid Unicode. Save it as UTF-8.");
}

export function createDataTooLargeError(): AppError {
  return new AppError("too_large", `The data is larger than ${MAX_DATA_BYTES / 2 ** 20} MiB. Split it into parts.`);
}

function enforceSizeLimit(text: string): string {
  // A UTF-16 code unit takes one to three bytes in UTF-8, so a short text need not be encoded to check its size.
  if (text.length * 3 <= MAX_DATA_BYTES) return text;
  if (text.length > MAX_DATA_BYTES || new TextEncoder().encode(text).length > MAX_DATA_BYTES) {
    throw createDataTooLargeError();
  }
  return text;
}

function serializeExactValue(value: unknown, depth: number): string {
  if (typeof value === "number") return serializeExactNumber(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (depth >= MAX_JSON_DEPTH) throw createTooDeepError();
  if (Array.isArray(value)) return `[${value.map((item) => serializeExactValue(item, depth + 1)).join(",")}]`;
  const members = Object.entries(value).map(([key, item]) =>
    `${JSON.stringify(key)}:${serializeExactValue(item, depth + 1)}`
  );
  return `{${members.join(",")}}`;
}

function serializeExactNumber(value: number): string {
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return Object.is(value, -0) ? "-0" : String(value);
  throw new AppError(
    "unsafe_number",
    `The number ${value} in data is beyond the safe integer range and may have been rounded on its way. ` +
      "Pass data as a string of JSON text, which is kept exactly.",
  );
}
