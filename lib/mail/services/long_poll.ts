import type { ListenOptions } from "../../kv/types.ts";
import { BACKGROUND_POLL_SECONDS, MAX_WAIT_SECONDS } from "../../limits.ts";
import type { Mailbox } from "../storage/mailbox.ts";

export interface PollResult<T> {
  readonly value: T;
  /** The topics that trigger the next poll. Absent when `value` is final. */
  readonly topics?: readonly string[];
  /** Delay in ms after which to poll again even if no topic is published. */
  readonly retryAfterMs?: number;
}

/**
 * Calls `poll`, and again whenever one of its topics is published, until the result is final, `seconds` elapse or
 * `signal` aborts.
 */
export async function longPoll<T>(
  { store, closing }: Mailbox,
  seconds: number | undefined,
  signal: AbortSignal | undefined,
  poll: () => Promise<PollResult<T>>,
  options: ListenOptions = {},
): Promise<T> {
  let latest = await poll();
  if (!latest.topics || !seconds || seconds <= 0) return latest.value;

  let isFinished = false;
  let shouldPoll = false;
  let resume: (() => void) | undefined;
  const wakeUp = (): void => {
    shouldPoll = true;
    resume?.();
  };
  const finish = (): void => {
    isFinished = true;
    resume?.();
  };
  const subscriptions = new Map<string, () => void>();
  const maxSeconds = options.background ? BACKGROUND_POLL_SECONDS.keepAlive : MAX_WAIT_SECONDS;
  const timer = setTimeout(finish, Math.min(seconds, maxSeconds) * 1000);
  const abortSignals = signal ? [signal, closing.signal] : [closing.signal];
  for (const abortSignal of abortSignals) {
    abortSignal.aborted ? finish() : abortSignal.addEventListener("abort", finish);
  }
  try {
    while (latest.topics && !isFinished) {
      for (const topic of latest.topics.filter((topic) => !subscriptions.has(topic))) {
        subscriptions.set(topic, store.listen(topic, wakeUp, options));
        // The topic may have been published between the poll and this subscription.
        shouldPoll = true;
      }
      const { retryAfterMs = Infinity } = latest;
      const retryTimer = retryAfterMs < maxSeconds * 1000 ? setTimeout(wakeUp, retryAfterMs) : undefined;
      if (!shouldPoll) await new Promise<void>((resolve) => resume = resolve);
      clearTimeout(retryTimer);
      if (isFinished) break;
      shouldPoll = false;
      latest = await poll();
    }
    return latest.value;
  } finally {
    clearTimeout(timer);
    for (const abortSignal of abortSignals) abortSignal.removeEventListener("abort", finish);
    for (const unsubscribe of subscriptions.values()) unsubscribe();
  }
}
