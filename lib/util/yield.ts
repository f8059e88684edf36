import { delay } from "./async.ts";

const LARGE_INPUT_CHARS = 2 ** 22;
const YIELD_DELAY_MS = 20;

/**
 * Yields the event loop if `charCount` exceeds `LARGE_INPUT_CHARS`, so that other chats' small calls can complete
 * between two blocking passes over the input.
 */
export function yieldAfterLargeInput(charCount: number): Promise<void> | undefined {
  return charCount > LARGE_INPUT_CHARS ? delay(YIELD_DELAY_MS) : undefined;
}
