/** A token bucket that refills continuously at `ratePerSecond`. Its capacity and initial level are `ratePerSecond`. */
export class RateLimiter {
  readonly #ratePerSecond: number;
  readonly #getTimeMs: () => number;
  #available: number;
  #refilledAt: number;

  /** `getTimeMs` must be monotonic. */
  constructor(ratePerSecond: number, getTimeMs: () => number = () => performance.now()) {
    this.#ratePerSecond = ratePerSecond;
    this.#getTimeMs = getTimeMs;
    this.#available = ratePerSecond;
    this.#refilledAt = getTimeMs();
  }

  /** Consumes `count` units and returns true. If fewer are available, consumes nothing and returns false. */
  tryConsume(count: number): boolean {
    const now = this.#getTimeMs();
    const refill = (now - this.#refilledAt) / 1000 * this.#ratePerSecond;
    this.#available = Math.min(this.#ratePerSecond, this.#available + refill);
    this.#refilledAt = now;
    if (this.#available < count) return false;
    this.#available -= count;
    return true;
  }
}
