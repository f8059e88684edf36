/** Derives the usage of one run from the figures that its client reports. */
import type { RunUsage } from "../mail/model/agent.ts";
import type { LoggedRun } from "./run_log.ts";
import type { RunReport } from "./run_report.ts";

/** `earlierTotals` are the conversation's totals before this run. */
export function calculateRunUsage(
  { runUsage, conversationUsage }: RunReport,
  earlierTotals: LoggedRun["totals"],
  durationMs: number,
): { usage: RunUsage; totals: LoggedRun["totals"] } {
  const { tokens, costUsd: cost } = conversationUsage;
  return {
    usage: {
      ms: Math.round(durationMs),
      tokens: (runUsage.tokens ?? subtractTotal(tokens, earlierTotals?.tokens)) || undefined,
      cost_usd: Number((runUsage.costUsd ?? subtractTotal(cost, earlierTotals?.cost))?.toFixed(6)) || undefined,
    },
    totals: { tokens: tokens ?? earlierTotals?.tokens, cost: cost ?? earlierTotals?.cost },
  };
}

/** A total below the earlier one means that the client has started counting again. */
function subtractTotal(total: number | undefined, earlierTotal = 0): number | undefined {
  return total !== undefined && total >= earlierTotal ? total - earlierTotal : total;
}
