/** Previews and search snippets of long texts, for message lists. */
import type { Child } from "hono/jsx";
import { normalizeForSearch } from "../../mail/model/search_terms.ts";
import { truncateText } from "../../mail/model/text.ts";
import { revealBidiOverrides } from "../visible_text.ts";

const MAX_CHARS = 900;
const MAX_LINES = 12;
/** The number of characters on each side of a match. */
const CONTEXT_CHARS = 160;
const MAX_SNIPPETS = 4;
/** The stride of the chunked search. Consecutive chunks overlap by more than the longest search string. */
const SEARCH_CHUNK_CHARS = 2_000;

type Span = readonly [from: number, to: number];

export function getTextPreview(text: string): string {
  return truncateText(text, MAX_CHARS).split("\n", MAX_LINES).join("\n");
}

/** Renders the snippets around the first match of each of `terms`, with the matches highlighted. */
export function renderSearchSnippets(text: string, terms: readonly string[]): Child[] {
  const snippets = getTextPreview(text) === text ? [[0, text.length] as const] : findSnippetSpans(text, terms);
  return snippets.flatMap(([from, to], i) => [
    i > 0 ? "\n… " : from > 0 ? "… " : "",
    ...highlightMatches(revealBidiOverrides(text.slice(from, to)), terms),
    i === snippets.length - 1 && to < text.length ? " …" : "",
  ]);
}

function findSnippetSpans(text: string, terms: readonly string[]): Span[] {
  const snippets: [number, number][] = [];
  const firstMatches = terms.slice(0, 2 * MAX_SNIPPETS).flatMap((term) => findFirstMatch(text, term)).sort(
    compareSpanStarts,
  );
  for (const [from, to] of firstMatches) {
    const lineEnd = text.indexOf("\n", to);
    const start = Math.max(findCharacterBoundary(text, from - CONTEXT_CHARS), text.lastIndexOf("\n", from) + 1);
    const end = Math.min(findCharacterBoundary(text, to + CONTEXT_CHARS), lineEnd < 0 ? text.length : lineEnd);
    const last = snippets.at(-1);
    if (last && start <= last[1] + 1) last[1] = Math.max(last[1], end);
    else snippets.push([start, end]);
  }
  return snippets.length > 0 ? snippets.slice(0, MAX_SNIPPETS) : [[0, getTextPreview(text).length]];
}

function findCharacterBoundary(text: string, offset: number): number {
  return truncateText(text, Math.max(0, offset)).length;
}

function findFirstMatch(text: string, term: string): Span[] {
  for (let offset = 0; offset < text.length; offset += SEARCH_CHUNK_CHARS) {
    const chunk = text.slice(offset, offset + 2 * SEARCH_CHUNK_CHARS);
    const [match] = normalizeForSearch(chunk).includes(term) ? findMatches(chunk, [term]) : [];
    if (match) return [[offset + match[0], offset + match[1]]];
  }
  return [];
}

function highlightMatches(text: string, terms: readonly string[]): Child[] {
  const parts: Child[] = [];
  let offset = 0;
  for (const [from, to] of findMatches(text, terms)) {
    if (to <= offset) continue;
    parts.push(text.slice(offset, from), <mark>{text.slice(Math.max(offset, from), to)}</mark>);
    offset = to;
  }
  return [...parts, text.slice(offset)];
}

/** Returns the sorted spans of `terms` in `text`. Normalization changes lengths, so `sourceSpans` maps offsets back. */
function findMatches(text: string, terms: readonly string[]): Span[] {
  let normalized = "";
  const sourceSpans: Span[] = [];
  for (const { 0: character, index } of text.matchAll(/\s+|\P{M}\p{M}*/gu)) {
    normalized += normalizeForSearch(character);
    while (sourceSpans.length < normalized.length) sourceSpans.push([index, index + character.length]);
  }
  const matches: Span[] = [];
  for (const term of terms) {
    for (let offset = normalized.indexOf(term); offset >= 0; offset = normalized.indexOf(term, offset + term.length)) {
      matches.push([sourceSpans[offset][0], sourceSpans[offset + term.length - 1][1]]);
    }
  }
  return matches.sort(compareSpanStarts);
}

function compareSpanStarts(a: Span, b: Span): number {
  return a[0] - b[0];
}
