// Splits compact JSON into pages. A page is a range of the text wrapped in its enclosing brackets and keys, so it is
// valid JSON with the shape of the whole value, and every value in it keeps its path.
import {
  type ContainerEndOffsets,
  countJsonMembers,
  findStringEnd,
  isContainer,
  iterateMembers,
  type JsonMember,
  type JsonSpan,
} from "./spans.ts";
import { formatFieldName } from "../format.ts";

export interface JsonPage {
  readonly text: string;
  /** The offset in the whole text at which the next page starts. Absent on the last page. */
  readonly nextOffset?: number;
  /** The paths of the first and the last value on the page. */
  describeRange(): string;
}

/** One segment of a path: a member, and the offset of the array or object that contains it. */
interface PathSegment {
  readonly parent: number;
  readonly member: JsonMember;
}

const MAX_PATH_CHARS = 150;
/** The minimum string length per page, enough for one whole character in any escaped form. */
const MIN_STRING_CHARS = 16;

/** Whether each number, with the keys and brackets around it, and the start of each string take at most `maxChars`. */
export function canPaginateJson(text: string, maxChars: number): boolean {
  const wrapperStack: number[] = [];
  let wrapperChars = 0;
  let memberChars = 0;
  for (let offset = 0; offset < text.length; offset++) {
    const character = text[offset];
    if (character === '"') {
      const end = findStringEnd(text, offset);
      memberChars += text[end] === ":" ? end - offset : MIN_STRING_CHARS;
      offset = end - 1;
    } else if (character === "[" || character === "{") {
      wrapperStack.push(wrapperChars);
      wrapperChars += memberChars + 2;
      memberChars = 0;
    } else if (character === "]" || character === "}" || character === ",") {
      if (character !== ",") wrapperChars = wrapperStack.pop()!;
      memberChars = 0;
    } else memberChars++;
    if (wrapperChars + memberChars > maxChars) return false;
  }
  return true;
}

/**
 * Returns the page of at most `maxChars` that starts at `from`, which is 0 or an earlier page's `nextOffset`. Only a
 * value that exceeds a whole page is split. A page always advances, so it can exceed `maxChars` if `canPaginateJson` is
 * false.
 */
export function getJsonPage(text: string, ends: ContainerEndOffsets, from: number, maxChars: number): JsonPage {
  const path: PathSegment[] = [];
  let first: PathSegment[] | undefined;
  let last: PathSegment[] = [];
  let remainingChars = maxChars;
  let next: number | undefined;

  function recordPiece(piece: string): string {
    first ??= [...path];
    last = [...path];
    remainingChars -= piece.length;
    return piece;
  }

  /**
   * Returns the part of a value that belongs on the page, if any. `wrapperChars` counts its enclosing keys and
   * brackets.
   */
  function sliceValue({ start, end }: JsonSpan, wrapperChars: number): string | undefined {
    if (start >= from) {
      const indivisible = end - start <= 2 || (text[start] !== '"' && !isContainer(text, start));
      if (end - start <= remainingChars || (!first && indivisible)) return recordPiece(text.slice(start, end));
      if (first && (indivisible || end - start + wrapperChars <= maxChars || remainingChars < maxChars / 4)) return;
    }
    return isContainer(text, start) ? sliceContainer(start, wrapperChars + 2) : sliceString(start, end);
  }

  function sliceContainer(start: number, wrapperChars: number): string | undefined {
    const pieces: string[] = [];
    remainingChars -= 2;
    for (const member of iterateMembers(text, start, ends)) {
      if (member.end <= from) continue;
      const label = member.key === undefined ? "" : `${member.key}:`;
      remainingChars -= label.length + Math.min(pieces.length, 1);
      path.push({ parent: start, member });
      const piece = sliceValue(member, wrapperChars + label.length);
      path.pop();
      if (piece === undefined) next = member.start;
      else pieces.push(label + piece);
      if (next !== undefined) break;
    }
    if (pieces.length > 0) return text[start] === "[" ? `[${pieces.join(",")}]` : `{${pieces.join(",")}}`;
  }

  function sliceString(start: number, end: number): string {
    const begin = Math.max(from, start + 1);
    const splitIndex = findCharacterBoundary(
      text,
      begin,
      Math.min(end - 1, begin + Math.max(remainingChars, MIN_STRING_CHARS) - 2),
    );
    if (splitIndex < end - 1) next = splitIndex;
    return recordPiece(`"${text.slice(begin, splitIndex)}"`);
  }

  const page = sliceValue({ start: 0, end: text.length }, 0)!;
  return { text: page, nextOffset: next, describeRange: () => describePageRange(text, first ?? [], last, from, next) };
}

/** Returns the last offset up to `limit` that is neither inside an escape sequence nor inside a surrogate pair. */
function findCharacterBoundary(text: string, start: number, limit: number): number {
  for (let offset = start;;) {
    const width = text[offset] === "\\"
      ? (text[offset + 1] === "u" ? 6 : 2)
      : text.codePointAt(offset)! > 0xffff
      ? 2
      : 1;
    if (offset + width > limit) return offset;
    offset += width;
  }
}

function describePageRange(
  text: string,
  first: PathSegment[],
  last: PathSegment[],
  from: number,
  next?: number,
): string {
  const startPrefix = from > (first.at(-1)?.member.start ?? 0) ? "the rest of " : "";
  const ends = next !== undefined && next < (last.at(-1)?.member.end ?? text.length) ? "part of " : "";
  const inner = last.at(-1);
  const count = inner ? ` (of ${countJsonMembers(text, inner.parent)})` : "";
  return `From ${startPrefix}${formatPath(first)} to ${ends}${formatPath(last)}${count}.`;
}

function formatPath(segments: PathSegment[]): string {
  const parts = segments.map(({ member: { key, index } }) => `.${key === undefined ? index : formatFieldName(key)}`);
  // Drop whole segments, because truncating inside a key would leave the rest of the key unquoted.
  let length = 0;
  const splitIndex = parts.findLastIndex((part) => (length += part.length) > MAX_PATH_CHARS);
  return `${splitIndex < 0 ? "" : "…"}${parts.slice(splitIndex + 1).join("")}` || "the string";
}
