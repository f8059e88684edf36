import { AppError } from "../util/app_error.ts";
import { MAX_KEY_BYTES } from "./limits.ts";
import type { StoreKey } from "./types.ts";

/** Returns an upper bound on the encoded size of `key` in bytes. */
export function estimateKeyBytes(key: StoreKey): number {
  let size = 0;
  for (const part of key) size += typeof part === "string" ? part.length * (/^[ -~]*$/.test(part) ? 1 : 3) + 2 : 9;
  return size;
}

/**
 * Throws if `key` exceeds `MAX_KEY_BYTES`. KV would fail the whole batched read or commit, including other callers'
 * work.
 */
export function checkKeySize(key: StoreKey): void {
  if (estimateKeyBytes(key) <= MAX_KEY_BYTES) return;
  throw new AppError("too_large", "Nothing was stored or read: an id is too long. Use one of at most 500 characters.");
}

export function serializeKey(key: StoreKey): string {
  return JSON.stringify(key);
}
