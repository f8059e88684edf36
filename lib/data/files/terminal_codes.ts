// Strips ANSI escape sequences. Node's `stripVTControlCharacters` can match across a line break, which would shift
// later line numbers. A regex is also five times slower on a coloured log, where stripping dominates the time of a
// grep.

const ESCAPE = 0x1b, BELL = 0x07, LINE_FEED = 0x0a, CARRIAGE_RETURN = 0x0d;
/** The bytes that terminate an OSC sequence (a title or a link), or show that it is unterminated. */
const COMMAND_TERMINATORS: readonly number[] = [BELL, ESCAPE, LINE_FEED, CARRIAGE_RETURN];
/**
 * The bytes after ESC that start a CSI sequence (colour, cursor), an OSC sequence (title, link) and a charset
 * selection.
 */
const CONTROL = 0x5b, COMMAND = 0x5d, CHARSET = 0x28;
const BACKSLASH = 0x5c;

/** Returns `bytes` without ANSI escape sequences. An unterminated sequence is kept. */
export function stripTerminalCodes(bytes: Uint8Array): Uint8Array {
  if (!bytes.includes(ESCAPE)) return bytes;
  const output = new Uint8Array(bytes.length);
  let length = 0;
  for (let offset = 0; offset < bytes.length;) {
    const end = bytes[offset] === ESCAPE ? findCodeEnd(bytes, offset) : undefined;
    if (end === undefined) output[length++] = bytes[offset++];
    else offset = end;
  }
  return output.subarray(0, length);
}

function findCodeEnd(bytes: Uint8Array, start: number): number | undefined {
  const kind = bytes[start + 1];
  let offset = start + 2;
  if (kind === COMMAND) {
    while (offset < bytes.length && !COMMAND_TERMINATORS.includes(bytes[offset])) offset++;
    if (bytes[offset] === BELL) return offset + 1;
    return bytes[offset] === ESCAPE && bytes[offset + 1] === BACKSLASH ? offset + 2 : undefined;
  }
  if (kind !== CONTROL && kind !== CHARSET) return undefined;
  // Skip the parameter and intermediate bytes (0x20-0x3f). A final byte (0x40-0x7e) ends the sequence.
  while (bytes[offset] >= 0x20 && bytes[offset] < 0x40) offset++;
  return bytes[offset] >= 0x40 && bytes[offset] < 0x7f ? offset + 1 : undefined;
}
