import assert from "node:assert/strict";
import { RateLimiter } from "../../lib/util/rate_limiter.ts";

function createLimiter() {
  const clock = { ms: 0 };
  return { clock, limiter: new RateLimiter(100, () => clock.ms) };
}

Deno.test("tryConsume consumes nothing when the count exceeds the available units", () => {
  const { limiter } = createLimiter();
  assert.deepEqual([60, 41, 40, 1].map((count) => limiter.tryConsume(count)), [true, false, true, false]);
});

Deno.test("an empty bucket refills in proportion to the elapsed time", () => {
  const { clock, limiter } = createLimiter();
  limiter.tryConsume(100);
  clock.ms += 250;
  assert.deepEqual([26, 25].map((count) => limiter.tryConsume(count)), [false, true]);
});

Deno.test("an idle bucket holds at most one second's worth of units", () => {
  const { clock, limiter } = createLimiter();
  clock.ms += 60_000;
  assert.deepEqual([101, 100].map((count) => limiter.tryConsume(count)), [false, true]);
});
