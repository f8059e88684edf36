import { join } from "node:path";
import { listGlobMatches } from "../common/toolchain.ts";
import type { RunOptions } from "../../run_adapter.ts";
import type { UsageEvent } from "../../run_events.ts";

/** Reads the conversation's tokens from its rollout file, because stdout has them only after a completed turn. */
export function readCodexUsage(run: RunOptions, conversationId: string): UsageEvent | undefined {
  const [path] = [join(run.conversationDirectory, "codex"), run.settingsDirectory].values()
    .flatMap((codexHome) => listGlobMatches(codexHome, [`sessions/*/*/*/rollout-*-${conversationId}.jsonl`]));
  // The last element is empty, or a line that Codex is still writing.
  const lines = path ? Deno.readTextFileSync(path).split("\n").slice(0, -1) : [];
  for (const line of lines.reverse().filter((line) => line.includes('"token_count"'))) {
    const usage = JSON.parse(line).payload?.info?.total_token_usage;
    if (usage) return { type: "usage", scope: "conversation", tokens: usage.input_tokens + usage.output_tokens };
  }
}
