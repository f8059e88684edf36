import type { Context } from "hono";
import { streamSSE } from "hono/streaming";
import { KEEP_ALIVE_INTERVAL_MS } from "../limits.ts";

/**
 * Sends `responseBody` as one SSE event, possibly hours later. Until then, SSE comments prevent client and proxy idle
 * timeouts.
 */
export function respondWithKeepAlive(c: Context, responseBody: Promise<unknown>): Response {
  c.header("x-accel-buffering", "no");
  return streamSSE(c, async (stream) => {
    const timer = setInterval(() => stream.write(":\n\n"), KEEP_ALIVE_INTERVAL_MS);
    await stream.write(":\n\n");
    const data = JSON.stringify(await responseBody);
    clearInterval(timer);
    await stream.writeSSE({ data });
  });
}
