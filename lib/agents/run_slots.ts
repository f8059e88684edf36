/** Counts concurrency slots. A run that waits for another run lends its slot to that run. */
import type { AgentLimits } from "./definitions.ts";
import type { LoggedRun } from "./run_log.ts";

export interface SlotRequest {
  /** The address of the agent. */
  readonly address: string;
  readonly maxParallel: number;
  /** The id of the run that waits for the requested one. */
  readonly parentId?: string;
  /** The ids of all runs that wait for a queued run. */
  readonly waitingRunIds: readonly string[];
}

/** Whether another run may start beside `activeRuns`. At most `maxRuns` runs work, and `maxRuns * maxDepth` exist. */
export function hasFreeSlot(
  activeRuns: readonly LoggedRun[],
  { address, maxParallel, parentId, waitingRunIds }: SlotRequest,
  { maxRuns, maxDepth }: AgentLimits,
): boolean {
  const lenderIds = [parentId, ...activeRuns.map((run) => run.parentId)];
  const slotHolders = activeRuns.filter(({ id }) => !lenderIds.includes(id));
  // A waiting run is about to continue, so only a run that another one needs may exceed `maxParallel` on its account.
  // Otherwise two agents that ask each other would deadlock.
  const workingRuns = parentId ? slotHolders.filter(({ id }) => !waitingRunIds.includes(id)) : activeRuns;
  return slotHolders.length < maxRuns && activeRuns.length < maxRuns * maxDepth &&
    workingRuns.filter(({ agent }) => agent === address).length < maxParallel;
}
