/**
 * Tests whether two globs match a common path, which glob matching libraries do not support. `*` and `?` match any
 * substring of a name, and `**` any directories. Brackets are literal, as in `[id].tsx`.
 */

/** A pattern, as the literal segments between its wildcards. A literal path has one segment. */
type Segments<T> = readonly ArrayLike<T>[];
type NamePattern = Segments<string>;
export type Glob = Segments<NamePattern>;

export function parseGlob(text: string): Glob {
  const segments: NamePattern[][] = [[]];
  for (const name of text.split("/")) {
    if (name === "**") segments.push([]);
    else segments[segments.length - 1].push(name.split(/[*?]+/));
  }
  return segments;
}

/** Returns a glob that matches only `path`, even if `path` contains wildcard characters. */
export function createLiteralGlob(path: string): Glob {
  return [path.split("/").map((name) => [name])];
}

export type OverlapTest = (a: Glob, b: Glob) => boolean;

/**
 * Creates the overlap test for one call. It returns false after `remainingSteps` comparisons, which bounds the CPU time
 * that a chat's globs can use.
 */
export function createOverlapTest(remainingSteps: number): OverlapTest {
  const matchCharacters = (a: string, b: string): boolean => --remainingSteps > 0 && a === b;
  const matchNames = (a: NamePattern, b: NamePattern): boolean =>
    --remainingSteps > 0 && patternsIntersect(a, b, matchCharacters);
  return (a, b) => remainingSteps > 0 && patternsIntersect(a, b, matchNames);
}

/** Yields one glob for each alternative of the brace expressions in `text`. */
export function* expandBraces(text: string): Generator<string> {
  const [, before, choices, after] = /^(.*)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(text) ?? [];
  if (choices === undefined) yield text;
  else for (const choice of choices.split(",")) yield* expandBraces(before + choice + after);
}

/** Whether `a` and `b` match a common sequence. `T` is a character of a name or a name of a path. */
function patternsIntersect<T>(a: Segments<T>, b: Segments<T>, matchItems: (a: T, b: T) => boolean): boolean {
  if (a.length < b.length) return patternsIntersect(b, a, matchItems);
  const matchAt = (segment: ArrayLike<T>, other: ArrayLike<T>, offset: number): boolean => {
    const end = Math.min(segment.length, other.length - offset);
    for (let i = Math.max(0, -offset); i < end; i++) if (!matchItems(segment[i], other[i + offset])) return false;
    return true;
  };
  const [first, last, otherLast] = [a[0], a[a.length - 1], b[b.length - 1]];
  if (!matchAt(first, b[0], 0) || !matchAt(last, otherLast, otherLast.length - last.length)) return false;
  // If both patterns have a wildcard, each wildcard can match the middle of the other pattern.
  if (b.length > 1) return true;
  if (a.length === 1) return first.length === b[0].length;

  const end = b[0].length - last.length;
  let position = first.length;
  for (const segment of a.slice(1, -1)) {
    while (position + segment.length <= end && !matchAt(segment, b[0], position)) position++;
    position += segment.length;
  }
  return position <= end;
}
