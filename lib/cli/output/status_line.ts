import { escapeControlCharacters } from "./terminal.ts";

const ERASE_LINE = "\r\x1b[K";
/** A wrapped line could not be erased, so the terminal cuts the text at its right edge instead. */
const [DISABLE_WRAPPING, ENABLE_WRAPPING] = ["\x1b[?7l", "\x1b[?7h"];

export interface StatusLine extends Disposable {
  draw(text: string): void;
}

/** Returns a line of stderr that is redrawn in place and erased on disposal, if stderr is a terminal. */
export function createStatusLine(): StatusLine | undefined {
  if (!Deno.stderr.isTerminal()) return undefined;
  let hasDrawn = false;
  const writeText = (text: string): void => void Deno.stderr.writeSync(new TextEncoder().encode(text));
  return {
    draw(text): void {
      hasDrawn = true;
      writeText(ERASE_LINE + DISABLE_WRAPPING + escapeControlCharacters(text) + ENABLE_WRAPPING);
    },
    [Symbol.dispose](): void {
      if (hasDrawn) writeText(ERASE_LINE);
    },
  };
}
