import type { CompactionResult } from "../../kv/types.ts";

/** Formats the result of compacting the mailbox's files after a deletion. */
export function formatCompactionResult({ bytes_before, bytes_after, obstacle }: CompactionResult): string {
  if (obstacle) {
    return `Deleted text is still in the mailbox's files: ${obstacle}. To finish, put that right and run this again.`;
  }
  const [before, after] = [bytes_before, bytes_after].map((bytes) => (bytes / 1e6).toFixed(1));
  return `The mailbox's files went from ${before} to ${after} MB, and hold no deleted text.`;
}
