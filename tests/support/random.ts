import { createHash } from "node:crypto";

/** A seeded random generator, for tests whose steps depend on earlier results. */
export function createSeededRandom(seed) {
  let next = 0;
  const below = (bound) => createHash("sha256").update(`${seed}/${next++}`).digest().readUInt32BE() % bound;
  return { below, pick: (choices) => choices[below(choices.length)] };
}
