import type { AppError } from "./app_error.ts";

/** Settles like `promise`, or rejects with `createError()` after `timeoutMs`. Does not cancel the underlying work. */
export function runWithTimeout<T>(promise: Promise<T>, timeoutMs: number, createError: () => AppError): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(createError()), timeoutMs);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Resolves after `ms` milliseconds, or as soon as `signal` aborts. */
export function delay(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finishDelay = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finishDelay);
      resolve();
    };
    const timer = setTimeout(finishDelay, ms);
    signal?.addEventListener("abort", finishDelay);
  });
}
