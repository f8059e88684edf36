/**
 * Parsed JSON can use 20 times the memory of its text and block the event loop for seconds. This module limits both
 * costs.
 */
import { findStringEnd, isContainer, type JsonSpan } from "../data/json/spans.ts";
import { Upload } from "../data/upload.ts";
import { MAX_REQUEST_VALUES } from "../limits.ts";
import { AppError } from "../util/app_error.ts";

/** The property path of a send's `data` within the request body. */
export type DataPath = readonly string[];

/**
 * Parses a request body. In a large body, the value at `path` becomes an `Upload`. Releasing that upload calls
 * `onReleased` with the length of the remaining text.
 */
export function parseRequestBody(text: string, path: DataPath, onReleased: (remainingLength: number) => void): unknown {
  // Each value needs at least two characters, so a shorter text cannot exceed `MAX_REQUEST_VALUES`.
  if (text.length <= 2 * MAX_REQUEST_VALUES) return parseBodyJson(text);
  const span = findDataSpan(text, path);
  if (!span) return parseBodyJson(text);
  const body = parseBodyJson(`${text.slice(0, span.start)}0${text.slice(span.end)}`);
  const container = path.slice(0, -1).reduce((parent, key) => Object(parent[key]), Object(body));
  container[path[path.length - 1]] = createUpload(text.slice(span.start, span.end), text.length, onReleased);
  return body;
}

function createUpload(json: string, bodyLength: number, onReleased: (remainingLength: number) => void): Upload {
  const [remainingLength, isContainerValue] = [bodyLength - json.length, isContainer(json, 0)];
  return new Upload(
    isContainerValue ? json : String(parseBodyJson(json)),
    isContainerValue,
    onReleased.bind(undefined, remainingLength),
  );
}

function parseBodyJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new AppError("bad_json", "The request body is not JSON.");
  }
}

/**
 * Returns the span of the string, object or array at `path`. Throws if `text` has over `MAX_REQUEST_VALUES` other
 * values.
 */
function findDataSpan(text: string, path: DataPath): JsonSpan | undefined {
  const keys = path.map((key) => JSON.stringify(key));
  let data: JsonSpan | undefined;
  // `matched` counts the keys of the path under which the current position lies.
  let [depth, matched, values, stringStart] = [0, 0, 0, 0];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') index = findValueEnd(text, stringStart = index) - 1;
    else if (character === "{" || character === "[" || character === ",") {
      if (++values > MAX_REQUEST_VALUES) throw createTooManyValuesError();
      if (character !== ",") depth++;
      else matched = Math.min(matched, depth - 1);
    } else if (character === "}" || character === "]") matched = Math.min(matched, --depth);
    else if (character === ":" && !data && matched === depth - 1 && text.startsWith(keys[matched], stringStart)) {
      if (++matched < keys.length) continue;
      const start = index + 1 + text.slice(index + 1).search(/\S/);
      if (!isContainer(text, start) && text[start] !== '"') continue;
      data = { start, end: findValueEnd(text, start) };
      index = data.end - 1;
    }
  }
  return data;
}

/**
 * Returns the end index of the string, object or array at `start` in unvalidated `text`, or `text.length` if it is
 * unterminated.
 */
function findValueEnd(text: string, start: number): number {
  let [index, depth] = [start, 0];
  do {
    const code = text.charCodeAt(index);
    if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d) depth--;
    index = code === 0x22 ? findStringEnd(text, index) || text.length : index + 1;
  } while (depth > 0 && index < text.length);
  return index;
}

function createTooManyValuesError(): AppError {
  return new AppError(
    "request_too_large",
    `The request exceeds the maximum of ${MAX_REQUEST_VALUES} JSON values, excluding the data of one send. ` +
      "Nothing was stored.",
  );
}
