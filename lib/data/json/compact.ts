// Validates JSON text and removes its whitespace without building the value, which preserves numbers and key order.
import { MAX_JSON_DEPTH } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";

/** Pieces are joined in batches: millions of small strings would cost many times the size of the text. */
const JOIN_BATCH_SIZE = 4096;

/** Hints for common syntax errors, matched against the text at the error's offset. */
const SYNTAX_ERROR_HINTS: readonly (readonly [RegExp, string])[] = [
  [/^-?(?:NaN|Infinity)/, "JSON has no NaN or Infinity: write null or a string."],
  [/^(?:\/[/*]|#)/, "JSON has no comments: remove it."],
  [/^```/, "Remove the Markdown fence."],
  [/^['“”]/, "Use straight double quotes."],
  [/^$/, "It may have been cut off."],
];

export function createTooDeepError(): AppError {
  return new AppError("too_deep", `The JSON is nested more than ${MAX_JSON_DEPTH} levels deep. Flatten it.`);
}

/** Returns one JSON value without whitespace, with each string escaped as by `JSON.stringify`. */
export function compactJson(text: string): string {
  const scanner = new JsonScanner(text);
  scanner.scanValue(0);
  if (!scanner.isAtEnd) scanner.throwSyntaxError("the end of the text");
  return scanner.getOutput();
}

/** Compacts JSON values that each start on a new line. `values` is the comma-separated result. */
export function compactJsonLines(text: string): { count: number; values: string } {
  const scanner = new JsonScanner(text);
  let count = 0;
  for (; !scanner.isAtEnd; count++) {
    if (count > 0) scanner.expectLineBreak();
    scanner.scanValue(0);
  }
  return { count, values: scanner.getOutput() };
}

class JsonScanner {
  readonly #text: string;
  readonly #literalPattern = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
  #offset = 0;
  /** The text before this offset has been copied to `#batches` and `#pieces`. */
  #copiedOffset = 0;
  #pieces: string[] = [];
  readonly #batches: string[] = [];

  constructor(text: string) {
    this.#text = text;
    this.#skipSpace();
  }

  get isAtEnd(): boolean {
    return this.#offset >= this.#text.length;
  }

  getOutput(): string {
    return [...this.#batches, ...this.#pieces, this.#text.slice(this.#copiedOffset)].join("");
  }

  scanValue(depth: number): void {
    const first = this.#text[this.#offset];
    if (first === '"') this.#scanString();
    else if (first === "{" || first === "[") this.#scanContainer(first === "{" ? "}" : "]", depth + 1);
    else {
      this.#literalPattern.lastIndex = this.#offset;
      if (!this.#literalPattern.test(this.#text)) this.throwSyntaxError("a value");
      this.#offset = this.#literalPattern.lastIndex;
    }
    this.#skipSpace();
  }

  expectLineBreak(): void {
    let before = this.#offset - 1;
    while (this.#text[before] === " " || this.#text[before] === "\t") before--;
    if (this.#text[before] !== "\n" && this.#text[before] !== "\r") this.throwSyntaxError("the end of the line");
    this.#replaceText(this.#offset, ",");
  }

  throwSyntaxError(expected: string): never {
    let line = 1;
    let lineStart = 0;
    for (const ending of this.#text.slice(0, this.#offset).matchAll(/\r\n?|\n/g)) {
      [line, lineStart] = [line + 1, ending.index + ending[0].length];
    }
    const code = this.#text.codePointAt(this.#offset);
    const found = code === undefined
      ? "the end of the text"
      : code > 32 && code < 127
      ? JSON.stringify(this.#text[this.#offset])
      : `the character U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
    const location = `line ${line}, column ${this.#offset - lineStart + 1}`;
    throw new AppError(
      "invalid_json",
      `Not valid JSON at ${location}: expected ${expected}, found ${found}. ${this.#getSyntaxHint()}`,
    );
  }

  #getSyntaxHint(): string {
    const rest = this.#text.slice(this.#offset, this.#offset + 10);
    if (/^[\]}]/.test(rest) && this.#text.slice(0, this.#offset).trimEnd().endsWith(",")) {
      return "Remove the comma before it.";
    }
    return SYNTAX_ERROR_HINTS.find(([start]) => start.test(rest))?.[1] ?? "Correct it.";
  }

  #scanContainer(closingBracket: string, depth: number): void {
    if (depth > MAX_JSON_DEPTH) throw createTooDeepError();
    this.#offset++;
    this.#skipSpace();
    if (this.#text[this.#offset] !== closingBracket) {
      do {
        if (closingBracket === "}") this.#scanKey();
        this.scanValue(depth);
      } while (this.#consumeToken(","));
      if (this.#text[this.#offset] !== closingBracket) this.throwSyntaxError(`"," or "${closingBracket}"`);
    }
    this.#offset++;
  }

  #scanKey(): void {
    if (this.#text[this.#offset] !== '"') this.throwSyntaxError("a key in double quotes");
    this.#scanString();
    this.#skipSpace();
    if (!this.#consumeToken(":")) this.throwSyntaxError('":"');
  }

  #scanString(): void {
    const text = this.#text;
    const start = this.#offset;
    let isCanonical = true;
    let offset = start + 1;
    for (let code; (code = text.charCodeAt(offset)) !== 0x22; offset++) {
      if (code === 0x5c) {
        const escape = text[++offset];
        if (escape === "/" || (escape === "u" && /^[\da-f]{4}$/i.test(text.slice(offset + 1, offset + 5)))) {
          isCanonical = false;
        } else if (!'"\\bfnrt'.includes(escape)) {
          this.#failAt(offset, "an escape such as \\\\ or \\n after the backslash");
        }
      } else if (!(code >= 0x20)) this.#failAt(offset, "the string's closing quote");
      else if (code >= 0xd800 && code <= 0xdfff) isCanonical = false;
    }
    this.#offset = offset + 1;
    if (!isCanonical) this.#replaceText(start, JSON.stringify(JSON.parse(text.slice(start, this.#offset))));
  }

  #failAt(offset: number, expected: string): never {
    this.#offset = offset;
    this.throwSyntaxError(expected);
  }

  #consumeToken(token: string): boolean {
    if (this.#text[this.#offset] !== token) return false;
    this.#offset++;
    this.#skipSpace();
    return true;
  }

  #skipSpace(): void {
    const start = this.#offset;
    for (let code; (code = this.#text.charCodeAt(this.#offset)) === 32 || code === 10 || code === 13 || code === 9;) {
      this.#offset++;
    }
    if (this.#offset > start) this.#replaceText(start, "");
  }

  /** Replaces the text from `start` to the current offset with `replacement`. */
  #replaceText(start: number, replacement: string): void {
    this.#pieces.push(this.#text.slice(this.#copiedOffset, start) + replacement);
    this.#copiedOffset = this.#offset;
    if (this.#pieces.length < JOIN_BATCH_SIZE) return;
    this.#batches.push(this.#pieces.join(""));
    this.#pieces = [];
  }
}
