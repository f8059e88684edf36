import type { RunUsage } from "../../mail/model/agent.ts";

/** Formats `usd` in cents, or below one cent with two significant digits, so that no cost above zero reads as `$0.00`. */
export function formatCost(usd: number): string {
  const fractionDigits = usd > 0 && usd < 0.01 ? Math.min(100, 1 - Math.floor(Math.log10(usd))) : 2;
  return `$${usd.toFixed(fractionDigits).replace(/(?<=\.\d\d+?)0+$/, "")}`;
}

/** Formats a run's usage, as in `42 s, 18,300 tokens, $0.21`. */
export function formatRunUsage({ ms, tokens, cost_usd }: RunUsage): string {
  return [
    ms < 120_000 ? `${Math.round(ms / 1000)} s` : `${Math.round(ms / 60_000)} min`,
    tokens && `${tokens.toLocaleString("en-US")} tokens`,
    cost_usd && formatCost(cost_usd),
  ].filter(Boolean).join(", ");
}
