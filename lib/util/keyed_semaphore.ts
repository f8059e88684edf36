import { createCancelledError } from "./app_error.ts";

export interface KeyedSemaphoreOptions<Key> {
  /** Returns the limit on the weight that `key` holds. Default: no limit. */
  readonly getKeyLimit?: (key: Key) => number;
  /** The limit on the weight that all keys hold together. Default: no limit. */
  readonly totalLimit?: number;
  /** Default: any number of acquisitions may wait, with no timeout. */
  readonly queue?: {
    /** The maximum weight that may wait for one key. */
    readonly maxWeight: number;
    readonly timeoutMs: number;
    /** Creates the error for an acquisition that exceeds `maxWeight` or `timeoutMs`. */
    createError(): Error;
  };
}

/** Weight that is held under one key. The weight is 0 initially, and disposal releases it. */
export interface SemaphorePermit extends Disposable {
  /** Waits until the key and the total are under their limits, then sets the weight. Rejects if `signal` aborts. */
  acquire(weight: number, signal?: AbortSignal): Promise<void>;
  /** Sets the weight immediately, even above a limit. */
  resize(weight: number): void;
}

interface Waiter {
  readonly weight: number;
  admit(): void;
}

/**
 * A weighted semaphore with a limit for each key and a total limit. An acquisition is admitted while the held weight
 * is under both limits, regardless of its own weight, so a weight above a limit cannot block forever. Waiting keys are
 * served round-robin. Within a key, the smallest weight is served first, and equal weights in arrival order.
 */
export class KeyedSemaphore<Key> {
  readonly #getKeyLimit: (key: Key) => number;
  readonly #totalLimit: number;
  readonly #queueOptions: KeyedSemaphoreOptions<Key>["queue"];
  readonly #heldWeights = new Map<Key, number>();
  /** The non-empty queues, in round-robin order. */
  readonly #queues = new Map<Key, Waiter[]>();
  #totalWeight = 0;

  constructor({ getKeyLimit = () => Infinity, totalLimit = Infinity, queue }: KeyedSemaphoreOptions<Key>) {
    this.#getKeyLimit = getKeyLimit;
    this.#totalLimit = totalLimit;
    this.#queueOptions = queue;
  }

  getHeldWeight(key: Key): number {
    return this.#heldWeights.get(key) ?? 0;
  }

  /**
   * Returns the limit that an additional `weight` under `key` would exceed, for callers that fail instead of waiting.
   */
  findExceededLimit(key: Key, weight: number): "key" | "total" | undefined {
    if (this.getHeldWeight(key) + weight > this.#getKeyLimit(key)) return "key";
    return this.#totalWeight + weight > this.#totalLimit ? "total" : undefined;
  }

  createPermit(key: Key): SemaphorePermit {
    let heldWeight = 0;
    const setWeight = (weight: number): void => {
      this.#addWeight(key, weight - heldWeight);
      heldWeight = weight;
    };
    const resize = (weight: number): void => {
      if (weight === heldWeight) return;
      setWeight(weight);
      this.#admitWaiters();
    };
    return {
      acquire: async (weight, signal) => {
        this.#checkQueueCapacity(key, weight);
        if (signal?.aborted) throw createCancelledError();
        if (this.#isUnderLimits(key)) resize(weight);
        else await this.#waitInQueue(key, weight, setWeight, signal);
      },
      resize,
      [Symbol.dispose]: () => resize(0),
    };
  }

  /** Runs `work` while holding a weight of 1 under `key`. `signal` cancels only the wait. */
  async runWithPermit<T>(key: Key, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    using permit = this.createPermit(key);
    await permit.acquire(1, signal);
    return await work();
  }

  #isUnderLimits(key: Key): boolean {
    return this.#totalWeight < this.#totalLimit && this.getHeldWeight(key) < this.#getKeyLimit(key);
  }

  #addWeight(key: Key, delta: number): void {
    const weight = this.getHeldWeight(key) + delta;
    if (weight === 0) this.#heldWeights.delete(key);
    else this.#heldWeights.set(key, weight);
    this.#totalWeight += delta;
  }

  #checkQueueCapacity(key: Key, weight: number): void {
    if (!this.#queueOptions) return;
    const queuedWeight = (this.#queues.get(key) ?? []).reduce((sum, waiter) => sum + waiter.weight, weight);
    if (queuedWeight > this.#queueOptions.maxWeight) throw this.#queueOptions.createError();
  }

  #waitInQueue(key: Key, weight: number, setWeight: (weight: number) => void, signal?: AbortSignal): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const [queue, options] = [this.#queues.get(key) ?? [], this.#queueOptions];
    const removeTriggers = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancelWait);
    };
    const failWait = (error: Error): void => {
      removeTriggers();
      queue.splice(queue.indexOf(waiter), 1);
      if (queue.length === 0) this.#queues.delete(key);
      reject(error);
    };
    const cancelWait = (): void => failWait(createCancelledError());
    const timer = options && setTimeout(() => failWait(options.createError()), options.timeoutMs);
    const waiter: Waiter = {
      weight,
      admit(): void {
        removeTriggers();
        setWeight(weight);
        resolve();
      },
    };
    signal?.addEventListener("abort", cancelWait);
    queue.splice(queue.findLastIndex((earlier) => earlier.weight <= weight) + 1, 0, waiter);
    this.#queues.set(key, queue);
    return promise;
  }

  /** A served key is reinserted at the end of `#queues`, where the same iteration visits it again. */
  #admitWaiters(): void {
    for (const [key, queue] of this.#queues) {
      if (!this.#isUnderLimits(key)) continue;
      queue.shift()?.admit();
      this.#queues.delete(key);
      if (queue.length > 0) this.#queues.set(key, queue);
    }
  }
}
