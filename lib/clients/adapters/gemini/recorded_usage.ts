import type { UsageEvent } from "../../run_events.ts";

interface ResponseChunk {
  readonly usageMetadata?: { readonly totalTokenCount?: number };
}

/** Adds up the tokens in the `--record-responses` file at `path`, because stdout has them only in its last event. */
export function readGeminiUsage(path: string): UsageEvent {
  // The last element is empty, or a line that Gemini CLI is still writing.
  const tokens = Deno.readTextFileSync(path).split("\n").slice(0, -1).reduce((sum, line) => {
    const chunks: ResponseChunk[] = [JSON.parse(line).response ?? []].flat();
    return sum + (chunks.map((chunk) => chunk.usageMetadata?.totalTokenCount).findLast(Boolean) ?? 0);
  }, 0);
  return { type: "usage", scope: "run", tokens };
}
