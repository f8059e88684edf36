/** Reads the cost of a run that was terminated, which Claude Code prints only in its result. */
import type { RunOptions } from "../../run_adapter.ts";
import type { UsageEvent } from "../../run_events.ts";
import { listGlobMatches } from "../common/toolchain.ts";
import { readTranscriptRecords } from "../common/transcript.ts";

interface CostRecord {
  readonly type?: string;
  readonly totalCostUSD?: number;
}

export function readClaudeCodeUsage(run: RunOptions, conversationId: string): UsageEvent {
  const costUsd = listGlobMatches(run.settingsDirectory, [`projects/*/${conversationId}.jsonl`])
    .flatMap((path) => readTranscriptRecords<CostRecord>(path, '"cost-state"'))
    .findLast(({ type }) => type === "cost-state")?.totalCostUSD;
  return { type: "usage", scope: "conversation", costUsd };
}
