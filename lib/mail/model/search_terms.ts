import type { Message } from "./message.ts";

/** Replacements for letters that Unicode normalization does not decompose. */
const LETTER_REPLACEMENTS: Readonly<Record<string, string>> = {
  ł: "l",
  ø: "o",
  đ: "d",
  ħ: "h",
  ς: "σ",
  æ: "ae",
  œ: "oe",
};

/** Returns `text` without case and diacritics, including Hebrew and Arabic vowel points. */
export function foldText(text: string): string {
  if (/^[\0-\x7f]*$/.test(text)) return text.toLowerCase();
  return text.normalize("NFKD").toLowerCase().toUpperCase().toLowerCase()
    .replace(/[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u00ad]/g, "")
    .replace(/[łøđħςæœ]/g, (letter) => LETTER_REPLACEMENTS[letter]).normalize("NFC").toWellFormed();
}

/** A string literal in code, as in `{"status":"ok"}`, `run("x")` and `id="x"`. Its quotes delimit no phrase. */
const STRING_LITERAL = /"[^"]*"(?=:\S)|(?<=":|=|\w[(\[])"[^"]*"/;
/** A quoted phrase, with the brackets and sentence punctuation next to it. A quote as in `5" disk` opens none. */
const PHRASE = /(?:(?<!\w)[(\[]+)?(?!(?<=\S)" )"([^"]+)"[.,:;!?)\]。、]*/;
const QUOTED_TEXT = new RegExp(`${STRING_LITERAL.source}|${PHRASE.source}`, "g");

/** A term that also matches the message with that id. */
const MESSAGE_ID = /^#(\d+)$/;

/** Word separators other than whitespace. A comma between digits is part of the number. */
const SEPARATORS = /(?<!\d),|,(?!\d)|[、。;]/;

/** The characters to which `normalizeForSearch` maps several variants. The index stores the original variants. */
const NORMALIZED_PUNCTUATION = /['"\s-]/;

/** Folds `text`, and maps apostrophes, quotation marks, dashes and whitespace to one variant each. */
export function normalizeForSearch(text: string): string {
  return foldText(text).replace(/[‘’‚ʼ′]/g, "'").replace(/[“”„«»「」『』]/g, '"').replace(/[‐-―−]/g, "-")
    .replace(/\s{2,}|[^\S ]/g, " ");
}

/** Returns the words and quoted phrases of `search`. The normalized text of a match contains all of them. */
export function parseSearchTerms(search: string): string[] {
  const normalized = normalizeForSearch(search);
  const phrases = Array.from(normalized.matchAll(QUOTED_TEXT), ([, phrase = ""]) => phrase.trim());
  const words = normalized.replace(QUOTED_TEXT, (text, phrase) => phrase ? " " : text).split(" ").flatMap((word) =>
    word.split(SEPARATORS)
  );
  const terms = [...phrases, ...words.map((word) => word.replace(/^"|"$/g, ""))];
  // If `search` contains only punctuation, search for that punctuation.
  const effectiveTerms = terms.some(Boolean) ? terms : normalized.split(" ");
  return [...new Set(effectiveTerms)].filter(Boolean);
}

/** Returns the text in which terms are searched: a message's `text`, then the names of its files. */
export function getSearchableText({ files = [] }: Pick<Message, "files">, text: string): string {
  return [text, ...files.map(({ name }) => name)].join("\n");
}

/** Returns whether each of `terms` is in the text or a file name of `message`, or is its id as in `#117`. */
export function matchesSearchTerms(
  message: Pick<Message, "id" | "files">,
  text: string,
  terms: readonly string[],
): boolean {
  const normalized = normalizeForSearch(getSearchableText(message, text));
  return terms.every((term) => term === `#${message.id}` || normalized.includes(term));
}

/** Splits `terms` into the substrings that a match's index line contains regardless of punctuation variants. */
export function splitIndexedTerms(terms: readonly string[]): string[] {
  // An index line starts with its message id, without `#`.
  return terms.flatMap((term) => term.replace(MESSAGE_ID, "$1").split(NORMALIZED_PUNCTUATION)).filter(Boolean);
}
