import type { UsageEvent } from "../../run_events.ts";

export type ClaudeCodeUsage = Readonly<Record<string, unknown>>;

/** Adds up the input, output and cache tokens. */
export function sumTokens(usage: ClaudeCodeUsage = {}): number {
  return Object.entries(usage).reduce((sum, [name, count]) => sum + (name.endsWith("_tokens") ? Number(count) : 0), 0);
}

/**
 * Returns a function that yields the tokens of a model response that have not been counted yet. Claude Code prints a
 * response once for each of its content blocks, each time with the usage of the whole response so far.
 */
export function createTokenCounter(): (response: { id?: string; usage?: ClaudeCodeUsage }) => UsageEvent[] {
  let latest: { id?: string; tokens: number } = { tokens: 0 };
  return ({ id, usage }) => {
    const tokens = sumTokens(usage);
    const addedTokens = tokens - (id === latest.id ? latest.tokens : 0);
    if (!(addedTokens > 0)) return [];
    latest = { id, tokens };
    return [{ type: "usage", scope: "request", tokens: addedTokens }];
  };
}
