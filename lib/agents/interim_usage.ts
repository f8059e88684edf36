/** Reads what a client has used before its turn completes, for the clients that print their usage only at the end. */
import type { RunAdapter, RunOptions } from "../clients/run_adapter.ts";
import type { UsageEvent } from "../clients/run_events.ts";

export interface InterimUsage {
  /** In the scope in which the client keeps it. */
  readonly event: UsageEvent;
  /** The part of `event.tokens` that this client process has used. */
  readonly processTokens: number;
}

/** Call this before the client starts. The returned function returns `undefined` while no usage is known. */
export function createInterimUsageReader(
  adapter: RunAdapter,
  run: RunOptions,
): (conversationId: string | undefined) => InterimUsage | undefined {
  function readUsage(conversationId: string | undefined): UsageEvent | undefined {
    try {
      return conversationId ? adapter.readUsage?.(run, conversationId) : undefined;
    } catch {
      // The file is the client's own, so it may be missing or have a new format. The run then reports no tokens.
      return undefined;
    }
  }
  const earlierTokens = readUsage(run.resume)?.tokens ?? 0;
  return (conversationId) => {
    const event = readUsage(conversationId);
    if (!event?.tokens && !event?.costUsd) return undefined;
    return { event, processTokens: Math.max(0, (event.tokens ?? 0) - earlierTokens) };
  };
}
