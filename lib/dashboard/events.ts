import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "hono";
import { streamSSE } from "hono/streaming";
import { WILDCARD_TOPIC } from "../kv/types.ts";
import { STALL_GRACE_MS } from "../limits.ts";
import { HUMAN } from "../mail/model/users.ts";
import { longPoll } from "../mail/services/long_poll.ts";
import { superviseOrphanedRequests } from "../mail/services/requests/escalation.ts";
import { superviseRequests } from "../mail/services/requests/supervision.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";

/** The delay after an event. It doubles while commits continue, which throttles re-rendering under load. */
const EVENT_DELAY_MS = { min: 10, max: 320 } as const;
/** The refresh interval without commits, since relative times and process liveness change without one. */
const IDLE_REFRESH_SECONDS = 20;
/** Heartbeats let the browser distinguish an idle server from a hung one, and keep a proxy from closing the stream. */
const HEARTBEAT_INTERVAL_MS = 5_000;

/**
 * Streams a `change` event on connect, after commits and every `IDLE_REFRESH_SECONDS`, while `isLoggedIn` returns true.
 */
export function streamChangeEvents(c: Context, mailbox: Mailbox, isLoggedIn: () => Promise<boolean>): Response {
  // Without this header, nginx buffers events until its buffer is full.
  c.header("X-Accel-Buffering", "no");
  return streamSSE(c, async (stream) => {
    const disconnection = new AbortController();
    stream.onAbort(() => disconnection.abort());
    let changed = false;
    const unsubscribe = mailbox.store.listen(WILDCARD_TOPIC, () => changed = true);
    const heartbeatTimer = setInterval(() => stream.writeSSE({ data: "pulse" }), HEARTBEAT_INTERVAL_MS);
    const poll = () => Promise.resolve({ value: undefined, topics: changed ? undefined : [WILDCARD_TOPIC] });
    let delayMs: number = EVENT_DELAY_MS.min;
    try {
      // A store failure ends the stream. The browser then reconnects and receives the error.
      while (
        !disconnection.signal.aborted && !mailbox.closing.signal.aborted && await isLoggedIn().catch(() => false)
      ) {
        changed = false;
        await stream.writeSSE({ data: "change" });
        // The user and stopped chats have no process that supervises their requests, so this stream does.
        await Promise.allSettled([
          sleep(delayMs),
          superviseRequests(mailbox, HUMAN, STALL_GRACE_MS.wakes),
          superviseOrphanedRequests(mailbox, HUMAN, STALL_GRACE_MS.wakes),
        ]);
        delayMs = changed ? Math.min(2 * delayMs, EVENT_DELAY_MS.max) : EVENT_DELAY_MS.min;
        await longPoll(mailbox, IDLE_REFRESH_SECONDS, disconnection.signal, poll);
      }
    } finally {
      clearInterval(heartbeatTimer);
      unsubscribe();
    }
  });
}
