import { MAX_DATA_BYTES, MAX_TEXT_BYTES } from "../../limits.ts";
import { createBadExportError } from "./fields.ts";

/** The maximum line length: the largest message with each byte as a six-character escape, plus its other fields. */
// Files accompany only JSON data, which escaping at most doubles, so their base64 encoding fits too.
const MAX_LINE_CHARS = 6 * (MAX_DATA_BYTES + 2 * MAX_TEXT_BYTES);

/** Yields the lines of the UTF-8 stream `source`. The final newline is optional. */
export async function* readLines(source: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let partialLine = "";
  for await (const chunk of source) {
    const parts = decodeChunk(decoder, chunk).split("\n");
    parts[0] = partialLine + parts[0];
    if (parts[0].length > MAX_LINE_CHARS) {
      throw createBadExportError(`A line is longer than the maximum of ${MAX_LINE_CHARS} characters.`);
    }
    partialLine = parts.pop() ?? "";
    yield* parts;
  }
  yield partialLine + decodeChunk(decoder);
}

function decodeChunk(decoder: TextDecoder, chunk?: Uint8Array): string {
  try {
    return decoder.decode(chunk, { stream: chunk !== undefined });
  } catch {
    throw createBadExportError(
      chunk
        ? "The file is not UTF-8 text. If it is compressed, unpack it; if it is in another encoding, save it as UTF-8."
        : "The file was cut short in the middle of a character.",
    );
  }
}
