import { foldName } from "./names.ts";

/**
 * Returns the entry of `known` that is most similar to `name`, or `undefined` if no entry meets the similarity
 * threshold.
 */
export async function findClosestName(name: string, known: readonly string[]): Promise<string | undefined> {
  const { distance } = await import("fastest-levenshtein");
  const foldedName = foldName(name);
  const scored = known.map((candidate) => {
    const folded = foldName(candidate);
    const contained = folded.includes(foldedName) || foldedName.includes(folded);
    return { candidate, edits: Math.min(distance(foldedName, folded), contained ? 2 : Infinity) };
  });
  return scored.sort((a, b) => a.edits - b.edits).find(({ edits }) => edits <= Math.max(2, foldedName.length / 3))
    ?.candidate;
}
