import { getMailboxSize } from "../mailboxes.ts";
import { compareSizes } from "../operations.ts";

export function run(report, bench) {
  return compareSizes(report, bench, [
    getMailboxSize(bench, 1000, 10),
    getMailboxSize(bench, 1000, 1000),
    getMailboxSize(bench, 100_000, 1000),
  ]);
}
