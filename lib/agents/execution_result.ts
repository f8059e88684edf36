import type { RunUsage } from "../mail/model/agent.ts";
import type { EncodedRunChanges } from "../operations/changes.ts";
import type { TurnResult } from "./turn.ts";

export type ExecutionResult = TurnResult & {
  readonly changes?: EncodedRunChanges;
  /** The reviews that were made within the run. `usage` does not include them. */
  readonly reviewRuns?: { agent: string; usage: RunUsage }[];
};
