/** Escapes control characters except tabs and line breaks, so that untrusted text cannot inject terminal commands. */
export function escapeControlCharacters(text: string): string {
  return text.replace(
    /\r(?!\n)|[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

const ANSI_STYLE_CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

/** Colours text when stdout is a terminal and NO_COLOR is not set. */
export function colorizeText(style: keyof typeof ANSI_STYLE_CODES, text: string): string {
  return Deno.stdout.isTerminal() && !Deno.noColor ? `\x1b[${ANSI_STYLE_CODES[style]}m${text}\x1b[0m` : text;
}

/** Writes all of `content` to stdout synchronously. Throws `BrokenPipe` if the reader has closed the pipe. */
export function writeStdout(content: string | Uint8Array): void {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  for (let written = 0; written < bytes.length;) written += Deno.stdout.writeSync(bytes.subarray(written));
}

/** Writes a line to stdout. */
export function printLine(line: string): void {
  writeStdout(`${line}\n`);
}
