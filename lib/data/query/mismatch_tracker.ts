// Detects misspelt fields and mixed-type comparisons, which would otherwise yield a plausible empty result.
import { isArrayNode, isObjectNode, type JsonNode, type JsonObjectNode } from "../json/tree.ts";

/** One field access or comparison in a query. The query fails if the site had mismatches and no match. */
export interface QuerySite {
  /** True once the site has matched a value. */
  hit: boolean;
  /** Set at the first mismatch. Returns the error message, or undefined if the mismatch is harmless. */
  getErrorMessage?: () => string | undefined;
}

export class MismatchTracker {
  readonly #sites: QuerySite[] = [];

  trackSite(): QuerySite {
    const site = { hit: false };
    this.#sites.push(site);
    return site;
  }

  /** Throws the error of the first site that never matched. Call this after the query has run. */
  assertAllMatched(): void {
    for (const { hit, getErrorMessage } of this.#sites) {
      const message = hit ? undefined : getErrorMessage?.();
      if (message) throw new Error(message);
    }
  }
}

/** Whether `row` is an object in `data` that lacks `key`, while a similar object in `data` has it. */
export function isOptionalField(data: JsonNode, row: JsonObjectNode, key: string): boolean {
  const rowKeys = new Set(row.keys);
  const isSimilar = ({ keys }: JsonObjectNode) => keys.filter((other) => rowKeys.has(other)).length * 2 >= rowKeys.size;
  return hasMatchingObject(data, (object) => object === row) &&
    hasMatchingObject(data, (object) => object.keys.includes(key) && isSimilar(object));
}

function hasMatchingObject(tree: JsonNode, test: (object: JsonObjectNode) => boolean): boolean {
  if (isObjectNode(tree)) return test(tree) || hasMatchingObject(tree.values, test);
  return isArrayNode(tree) && tree.some((item) => hasMatchingObject(item, test));
}
