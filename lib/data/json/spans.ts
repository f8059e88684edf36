// Locates values in compact JSON text without parsing it. The text must come from `compactJson`, and is not validated.

/** The offsets of a value in the text. `end` is exclusive. */
export interface JsonSpan {
  readonly start: number;
  readonly end: number;
}

/** An array's item or an object's entry. Its span is that of the value. */
export interface JsonMember extends JsonSpan {
  readonly index: number;
  /** The JSON-encoded key, including its quotes. Absent in an array. */
  readonly key?: string;
}

export function isContainer(text: string, start: number): boolean {
  return text[start] === "[" || text[start] === "{";
}

/** Returns the offset after the string whose opening quote is at `start`. */
export function findStringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1);; quote = text.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (text.charCodeAt(before) === 0x5c) before--;
    if ((quote - before) % 2 === 1) return quote + 1;
  }
}

/** Returns the offset after the value that begins at `start`. */
export function findValueEnd(text: string, start: number): number {
  let depth = 0;
  let offset = start;
  while (offset < text.length) {
    const code = text.charCodeAt(offset);
    if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d ? depth-- === 0 : code === 0x2c && depth === 0) break;
    offset = code === 0x22 ? findStringEnd(text, offset) : offset + 1;
  }
  return offset;
}

/**
 * The end offsets of long arrays and objects by start offset, so that descending through nested values scans the text
 * once.
 */
export type ContainerEndOffsets = ReadonlyMap<number, number>;

const MIN_INDEXED_CONTAINER_CHARS = 8192;

export function indexContainerEnds(text: string): ContainerEndOffsets {
  const ends = new Map<number, number>();
  const starts: number[] = [];
  for (let offset = 0; offset < text.length;) {
    const code = text.charCodeAt(offset);
    if (code === 0x5b || code === 0x7b) starts.push(offset);
    else if (code === 0x5d || code === 0x7d) {
      const start = starts.pop()!;
      if (offset - start > MIN_INDEXED_CONTAINER_CHARS) ends.set(start, offset + 1);
    }
    offset = code === 0x22 ? findStringEnd(text, offset) : offset + 1;
  }
  return ends;
}

/** Yields the members of the array or object that begins at `start`. */
export function* iterateMembers(text: string, start: number, ends?: ContainerEndOffsets): Generator<JsonMember, void> {
  if (text[start + 1] === "]" || text[start + 1] === "}") return;
  const isObject = text[start] === "{";
  for (let index = 0, offset = start + 1;; index++) {
    const valueStart = isObject ? findStringEnd(text, offset) + 1 : offset;
    const end = ends?.get(valueStart) ?? findValueEnd(text, valueStart);
    yield { index, key: isObject ? text.slice(offset, valueStart - 1) : undefined, start: valueStart, end };
    if (text[end] !== ",") return;
    offset = end + 1;
  }
}

export function countJsonMembers(text: string, start: number): number {
  return iterateMembers(text, start).reduce((count) => count + 1, 0);
}
