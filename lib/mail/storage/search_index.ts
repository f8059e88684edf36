/**
 * Search reads folded text from large segments, which is ten times as fast as reading the messages. A segment holds a
 * line for each message: the id, a tab, the words of its text and file names, and `LINE_END`.
 */
import { MAX_VALUE_BYTES } from "../../kv/limits.ts";
import { paginateList } from "../../kv/pagination.ts";
import type { Message } from "../model/message.ts";
import { foldText, getSearchableText } from "../model/search_terms.ts";
import { ignoreIfPruned, loadText } from "./content.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";

/** The placeholder for a message whose words exceed one segment. Search reads such a message directly. */
export const UNINDEXED = "\0";

/** Distinguishes a line that includes file names from a line of format 2, which ends in LF alone. */
const LINE_END = "\x1f\n";

/** Returns whether the text of a segment includes its messages' file names. */
export function hasFileNames(segmentText: string): boolean {
  return segmentText.endsWith(LINE_END);
}

/**
 * Removes deleted messages from the index. Rewrites each segment atomically, so a concurrent search misses no match.
 */
export async function pruneIndex({ store }: Mailbox): Promise<void> {
  for await (const [segment] of paginateList((range) => store.listBytes(keys.segments, range), { limit: 1 })) {
    const last = Number(segment.id);
    const lines = new TextDecoder().decode(segment.value).split(/(?<=\n)/);
    const range = { after: parseInt(lines[0]) - 1, before: last + 1 };
    const stored = new Set((await store.listBytes(keys.messages, range)).map(({ id }) => id));
    const kept = lines.filter((line) => stored.has(parseInt(line)));
    if (kept.length === lines.length) continue;
    const key = [...keys.segments, last];
    const bytes = new TextEncoder().encode(kept.join(""));
    await store.transact((tx) => kept.length === 0 ? tx.delete(key) : tx.setBytes(key, bytes));
  }
}

export async function* buildSegments(
  mailbox: Mailbox,
  messages: readonly Message[],
): AsyncGenerator<{ last: number; bytes: Uint8Array }> {
  const encoder = new TextEncoder();
  let [buffer, byteOffset, last] = [new Uint8Array(MAX_VALUE_BYTES), 0, 0];
  for (const message of messages) {
    const text = message.long ? await ignoreIfPruned(mailbox, message, loadText(mailbox, message)) ?? "" : message.text;
    const folded = foldText(getSearchableText(message, text));
    const words = folded.length < 1000 ? folded.replaceAll("\n", " ") : [...new Set(folded.split(/\s+/))].join(" ");
    const line = `${message.id}\t${words.length * 3 < MAX_VALUE_BYTES - 20 ? words : UNINDEXED}${LINE_END}`;
    let { read, written } = encoder.encodeInto(line, buffer.subarray(byteOffset));
    if (read < line.length) {
      yield { last, bytes: buffer.slice(0, byteOffset) };
      [buffer, byteOffset] = [new Uint8Array(MAX_VALUE_BYTES), 0];
      ({ written } = encoder.encodeInto(line, buffer));
    }
    byteOffset += written;
    last = message.id;
  }
  yield { last, bytes: buffer.slice(0, byteOffset) };
}
