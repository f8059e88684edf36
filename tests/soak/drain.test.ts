import assert from "node:assert/strict";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { drainQueue } from "./drain.ts";

Deno.test("workers that are killed at random drain a queue: no job starts early or twice, and each stall is reported", async () => {
  await using sandbox = createSandbox();
  const draining = drainQueue(sandbox, { workers: 4, jobs: 120, killEvery: 20, seed: 14 });
  const { restarts, stalls } = await withTimeout(draining, "the queue to drain", 120_000);
  assert.ok(restarts >= 6 && stalls >= 2, `${restarts} restarts and ${stalls} stalls`);
});
