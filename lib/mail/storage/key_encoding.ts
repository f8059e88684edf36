import { MAX_PROJECT_CHARS } from "../../limits.ts";
import { hashSha256 } from "../../util/hash.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import { foldName } from "../model/names.ts";

/** Longer names are hashed in keys, so that a send with the maximum recipient count fits in one commit. */
const MAX_ID_CHARS = 24;

/**
 * Encodes `chat` as a key part. With a project the result has at most 65 bytes, which does not exceed the maximum for a
 * name alone.
 */
export function encodeChatKey(chat: ChatId): string {
  const slash = chat.indexOf("/");
  return slash < 0
    ? encodeNameKey(chat)
    : `${encodeProjectKey(chat.slice(0, slash))}/${shortenKey(getChatName(chat), MAX_ID_CHARS)}`;
}

export function encodeProjectKey(project: string = ""): string {
  return shortenKey(project, MAX_PROJECT_CHARS);
}

function shortenKey(name: string, maxChars: number): string {
  const folded = foldName(name);
  return folded.length <= maxChars && /^[ -~]*$/.test(folded) ? folded : hashKey(folded);
}

function hashKey(folded: string): string {
  return `~${hashSha256(folded).slice(0, MAX_ID_CHARS - 1)}`;
}

/** Encodes `name` as a key part: case-folded, and hashed if longer than `MAX_ID_CHARS`. */
export function encodeNameKey(name: string): string {
  const folded = foldName(name);
  return folded.length <= MAX_ID_CHARS ? folded : hashKey(folded);
}
