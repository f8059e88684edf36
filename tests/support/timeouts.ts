import { setTimeout as sleep } from "node:timers/promises";

/** Far longer than a loaded machine needs. The timeout only turns a hang into a failure that names the operation. */
const DEFAULT_TIMEOUT_MS = 30_000;
const POLL_DELAY_MS = { min: 20, max: 200 };

/** Resolves to the promise's result, or rejects on timeout with an error that names the expected event. */
export async function withTimeout(promise, description, timeoutMs = DEFAULT_TIMEOUT_MS) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Gave up after ${timeoutMs} ms waiting for ${description}`)), timeoutMs);
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Polls until the result is truthy, and returns it. Use for state changes that emit no event. */
export async function waitUntil(poll, description, timeoutMs = DEFAULT_TIMEOUT_MS) {
  const deadline = Date.now() + timeoutMs;
  while (true) {
    const startedAt = performance.now();
    const answer = await poll();
    if (answer) return answer;
    if (Date.now() > deadline) throw new Error(`Gave up after ${timeoutMs} ms waiting for ${description}`);
    // A poll that starts a process must leave CPU time for the work that it waits for.
    await sleep(Math.min(POLL_DELAY_MS.max, POLL_DELAY_MS.min + 2 * (performance.now() - startedAt)));
  }
}
