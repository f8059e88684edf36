/** Executes one run: a single turn of its client or, in a worktree, the rounds of an editing run. */
import type { ActivityReporter } from "./activity/activity_reporter.ts";
import type { EditingConfig } from "./editing/editing_config.ts";
import type { ExecutionResult } from "./execution_result.ts";
import { buildRunPrompt } from "./run_prompt.ts";
import { executeTurn, getSecretSource, type RunAssignment } from "./turn.ts";

export interface ExecutorConfig extends EditingConfig {
  readonly activityReporter: ActivityReporter;
}

/**
 * Never throws. `stopSignal` aborts with a `StopReason`. The client may still be running when the promise resolves;
 * disposing `cleanup` waits for its exit, and removes the run's worktree.
 */
export async function executeRun(
  assignment: RunAssignment,
  config: ExecutorConfig,
  stopSignal: AbortSignal,
  cleanup: AsyncDisposableStack,
): Promise<ExecutionResult> {
  const { definition, runInput, run } = assignment;
  const secrets = getSecretSource(definition, config);
  const turn = {
    ...assignment,
    secrets,
    activity: config.activityReporter.openRun(run.id, secrets, cleanup),
    buildPrompt: (isResumed: boolean) => buildRunPrompt(definition, runInput, run.directory, isResumed),
  };
  if (!run.isIsolated) return await executeTurn(turn, config, stopSignal, cleanup);
  const { EditingRun } = await import("./editing/editing_run.ts");
  return await new EditingRun(turn, config, stopSignal).execute(cleanup);
}
