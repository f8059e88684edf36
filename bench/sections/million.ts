import { sizeFor } from "../mailboxes.ts";
import { compareSizes } from "../operations.ts";

export function run(report, bench) {
  return compareSizes(report, bench, [sizeFor(bench, 1000, 10), sizeFor(bench, 1_000_000, 1000)]);
}
