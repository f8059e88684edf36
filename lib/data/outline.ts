import { MAX_OUTLINE_CHARS } from "../limits.ts";
import { formatByteSize, formatCount, quoteString } from "../util/format.ts";
import { countLines, normalizeLineEndings } from "./files/lines.ts";
import type { Payload } from "./payload.ts";
import { countJsonMembers, isContainer, iterateMembers, type JsonMember, type JsonSpan } from "./json/spans.ts";
import { unquoteJsonString } from "./json/tree.ts";
import { formatFieldName, formatTruncatedList, quoteExcerpt } from "./format.ts";

/** The level of detail of an outline. */
interface DetailLevel {
  /** The number of nested object levels that are expanded. */
  readonly depth: number;
  /** The maximum characters per string. At 0, only the names of scalar fields are shown. */
  readonly chars: number;
}

/** Detail levels in descending order. The first that yields a short enough outline is used. */
const DETAIL_LEVELS: readonly DetailLevel[] = [
  { depth: 4, chars: 60 },
  { depth: 3, chars: 24 },
  { depth: 2, chars: 24 },
  { depth: 3, chars: 0 },
  { depth: 2, chars: 0 },
];
const TARGET_OUTLINE_CHARS = MAX_OUTLINE_CHARS / 2;
/** The fallback if every entry of `DETAIL_LEVELS` yields too long an outline. */
const MIN_DETAIL_LEVEL: DetailLevel = { depth: 1, chars: 0 };
const MAX_FIELDS = 100;
/** An object with more keys than this, and only objects under them, is a collection of rows. */
export const MAX_RECORD_KEYS = 12;
/** An array or object of at most this length is shown verbatim. */
const MAX_INLINE_CHARS = 40;
/** The maximum and minimum combined length of a text's head and tail excerpts. */
const MAX_HEAD_TAIL_CHARS = 500;
const MIN_HEAD_TAIL_CHARS = 40;

/** Statistics from one pass over an array or object. */
interface ContainerStats {
  readonly count: number;
  /** The first `MAX_FIELDS` members. */
  readonly head: readonly JsonMember[];
  readonly isCollection: boolean;
  /** Fields of later rows that the first row lacks. */
  readonly otherFields: readonly string[];
}

/** Describes data that is too large to show: its size, shape, counts, field names and a first row. */
export function formatPayloadOutline({ kind, text }: Payload, maxChars: number = MAX_OUTLINE_CHARS): string {
  const bytes = new TextEncoder().encode(text).length;
  if (kind === "text") return formatTextOutline(text, maxChars, bytes);
  const start = `${formatByteSize(bytes)} of JSON: `;
  return start + formatJsonPreview(text, maxChars - start.length);
}

/**
 * Returns the size, line count, head and tail of `source`. The tail is longer, because logs report errors at the end.
 */
export function formatTextOutline(source: string, maxChars: number, bytes: number): string {
  const text = normalizeLineEndings(source);
  const start = `${formatByteSize(bytes)} of text in ${formatCount(countLines(text), "line")}`;
  for (let chars = MAX_HEAD_TAIL_CHARS; chars >= MIN_HEAD_TAIL_CHARS; chars = Math.floor(chars * 0.8)) {
    const [head, tail] = [text.slice(0, chars / 4), text.trimEnd().slice(-chars * 3 / 4)];
    // Trim both excerpts to whole lines, unless that would leave them empty.
    const [first, last] = [head.lastIndexOf("\n") + 1 || head.length, tail.slice(0, tail.length / 2).indexOf("\n") + 1];
    const preview = text.length <= chars
      ? `${start}, starting ${quoteString(text)}`
      : `${start}, starting ${quoteExcerpt(text, first)}, ending …${
        quoteString(tail.slice(last).replace(/^[\udc00-\udfff]/, ""))
      }`;
    if (preview.length <= maxChars) return preview;
  }
  return start;
}

/** Returns the most detailed preview of the JSON `text` that fits in `maxChars`. */
export function formatJsonPreview(text: string, maxChars: number): string {
  const statsCache = new Map<number, ContainerStats>();
  const formatAtLevel = (detail: DetailLevel) =>
    formatValuePreview(text, { start: 0, end: text.length }, detail, statsCache);
  let preview = "";
  for (const detail of DETAIL_LEVELS) {
    if ((preview = formatAtLevel(detail)).length <= Math.min(TARGET_OUTLINE_CHARS, maxChars)) return preview;
  }
  if (preview.length > maxChars) preview = formatAtLevel(MIN_DETAIL_LEVEL);
  return preview.length <= maxChars ? preview : `${preview.slice(0, Math.max(0, maxChars - 1)).toWellFormed()}…`;
}

/** Returns a short description of the structure of the JSON `text`, for a document listing. */
export function formatShape(text: string): string {
  if (!isContainer(text, 0)) return text[0] === '"' ? "a string" : "a single value";
  const { count, head, isCollection } = scanContainer(text, 0);
  if (!isCollection) return `{${formatFieldList(text, head, count)}}`;
  const row = text[head[0]?.start] === "{" ? scanContainer(text, head[0].start) : undefined;
  return formatCount(count, text[0] === "[" ? "item" : "key") +
    (row ? ` of {${formatFieldList(text, row.head, row.count)}}` : "");
}

function formatFieldList(text: string, head: readonly JsonMember[], count: number): string {
  const names = head.map(({ key = "", start }) =>
    formatFieldName(key) + (text[start] === "[" ? `[${countJsonMembers(text, start)}]` : "")
  );
  return formatTruncatedList(names, 200) + (count > head.length ? ` of ${count}` : "");
}

function formatValuePreview(
  text: string,
  { start, end }: JsonSpan,
  detail: DetailLevel,
  statsCache: Map<number, ContainerStats>,
): string {
  const chars = detail.chars || MAX_INLINE_CHARS;
  if (text[start] === '"') return quoteExcerpt(unquoteJsonString(text.slice(start, end)), chars);
  if (end - start <= MAX_INLINE_CHARS) return text.slice(start, end);
  if (!isContainer(text, start)) return `${text.slice(start, start + MAX_INLINE_CHARS)}…`;

  if (!statsCache.has(start)) statsCache.set(start, scanContainer(text, start));
  const { count, head, isCollection, otherFields } = statsCache.get(start)!;
  const [open, close, countText] = text[start] === "["
    ? ["[", "]", formatCount(count, "item")]
    : ["{", "}", formatCount(count, "key")];
  if (detail.depth < 1) return open + countText + close;

  const formatEntry = (member: JsonMember, depth: number) => {
    const name = member.key === undefined ? "" : formatFieldName(member.key);
    if (name && !detail.chars && !isContainer(text, member.start)) return name;
    return (name && `${name}: `) + formatValuePreview(text, member, { ...detail, depth }, statsCache);
  };
  if (isCollection) {
    // Rows keep their array's depth, so that an expanded array shows its fields.
    const first = formatEntry(head[0], open === "[" && text[head[0].start] === "{" ? detail.depth : detail.depth - 1);
    const others = otherFields.length
      ? `; later ones also have ${formatTruncatedList(otherFields.map(formatFieldName), 300)}`
      : "";
    return `${open}${countText}, first: ${first}${others}${close}`;
  }
  const rest = count > head.length ? `, … ${count - head.length} more` : "";
  return `{${head.map((member) => formatEntry(member, detail.depth - 1)).join(", ")}${rest}}`;
}

function scanContainer(text: string, start: number): ContainerStats {
  const head: JsonMember[] = [];
  const fields = new Set<string>();
  let firstFields = 0;
  let count = 0;
  let rows = 0;
  for (const member of iterateMembers(text, start)) {
    if (count++ < MAX_FIELDS) head.push(member);
    if (text[member.start] !== "{") continue;
    rows++;
    if (fields.size >= MAX_FIELDS) continue;
    for (const { key = "" } of iterateMembers(text, member.start).take(MAX_FIELDS)) fields.add(key);
    if (count === 1) firstFields = fields.size;
  }
  const isCollection = text[start] === "[" || (count > MAX_RECORD_KEYS && rows === count);
  return { count, head, isCollection, otherFields: [...fields].slice(firstFields) };
}
