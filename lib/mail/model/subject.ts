import { truncateText } from "./text.ts";

const SUBJECT_CHARS = 120;

/** A line that only labels the text after it: a heading, or a line that is bold or ends in a colon. */
const LABEL_LINE = /^\s*(?:#{1,6}\s.*|\*\*.*\*\*:?|.*:)\s*$/;
/** A label that says nothing about the content: one word, or a short phrase such as "Review summary". */
const GENERIC_LABEL = /^(?:[\p{L};]+|(?:\S+ )?(?:summary|overview|report|results?|findings)|summary of \S+):?$/iu;
/** A pair of `**` at word boundaries. Other asterisks, as in `2**3` and `**kwargs`, are text. */
const BOLD_TEXT = /(?<![\w/*])\*\*(?![\s/*]|\w{1,20}\))(.{0,500}?[^\s/*])\*\*(?![\w/*])/g;

/**
 * Returns the subject for message lists, without Markdown syntax: the first line of `text` that has content or, after a
 * label such as "## Summary", the first sentence.
 */
export function getSubject(text: string): string {
  const lines = text.split("\n", 20).filter((line) => /^(?! *```)[\s#>*=_-]*[^\s#>*=_-]/.test(line));
  const index = lines.findIndex((line) =>
    !LABEL_LINE.test(line.slice(0, SUBJECT_CHARS)) || !GENERIC_LABEL.test(stripMarkdown(line))
  );
  const words = index > 0 ? getFirstSentence(stripMarkdown(lines[index])) : stripMarkdown(lines.at(0) ?? "");
  return words.length > SUBJECT_CHARS ? `${truncateText(words, SUBJECT_CHARS)}…` : words;
}

function stripMarkdown(line: string): string {
  return line.replace(/^\s*(#{1,6}|[>*-])\s/, "").replace(BOLD_TEXT, "$1").replaceAll("`", "")
    .replace(/\s+/g, " ").trim();
}

/** A period after a list number or before a lowercase word does not end a sentence. */
function getFirstSentence(line: string): string {
  return line.match(/^.+?(?:(?<!^\d+)[.!?](?= \P{Ll})|[。！？])/u)?.[0] ?? line;
}
