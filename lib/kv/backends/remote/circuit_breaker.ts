import { delay } from "../../../util/async.ts";

interface OutageState {
  readonly since: number;
  readonly ended: AbortController;
  nextProbeAt: number;
}

/**
 * Blocks calls while the database is unresponsive. Deno retries each unanswered call several times per second,
 * indefinitely and without cancellation. The breaker therefore permits single probes at increasing intervals until any
 * call gets a response.
 */
export class CircuitBreaker {
  readonly #minProbeIntervalMs: number;
  #outage: OutageState | undefined;

  constructor(minProbeIntervalMs: number) {
    this.#minProbeIntervalMs = minProbeIntervalMs;
  }

  get isTripped(): boolean {
    return this.#outage !== undefined;
  }

  trip(): void {
    const now = performance.now();
    this.#outage ??= { since: now, nextProbeAt: now, ended: new AbortController() };
  }

  reset(): void {
    this.#outage?.ended.abort();
    this.#outage = undefined;
  }

  /** Waits until a call is permitted or `deadline` is reached. Returns whether the call is permitted. */
  async waitForPermit(deadline: number): Promise<boolean> {
    for (let outage = this.#outage; outage; outage = this.#outage) {
      const now = performance.now();
      if (now >= deadline) return false;
      if (now >= outage.nextProbeAt) {
        outage.nextProbeAt = now + Math.max(this.#minProbeIntervalMs, (now - outage.since) / 2);
        break;
      }
      await delay(Math.min(outage.nextProbeAt, deadline) - now, outage.ended.signal);
    }
    return true;
  }
}
