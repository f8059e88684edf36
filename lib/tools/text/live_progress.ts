/** The line that the user sees while a call waits. The model never receives it. */
import type { ProgressStage } from "../../mail/commands/runs/await_progress.ts";
import type { ProgressSnapshot } from "../../operations/progress_watcher.ts";
import { formatRunUsage } from "./usage.ts";

const REFRESH_INTERVAL_MS = 2_000;
const MAX_LISTED_RUNS = 3;
/** In the order in which a line lists them after the `done` count. */
const STAGE_LABELS: Readonly<Record<Exclude<ProgressStage, "done">, string>> = {
  failed: "failed",
  cancelled: "cancelled",
  needs_input: "waiting for input",
  running: "running",
  queued: "queued",
  held: "held",
};

export interface LiveProgress extends Disposable {
  onProgress(snapshot: ProgressSnapshot): void;
}

/** Calls `showLine` when the progress changes, and otherwise every `REFRESH_INTERVAL_MS`, until it is disposed. */
export function createLiveProgress(showLine: (line: string) => void): LiveProgress {
  let latest: ProgressSnapshot = { stages: new Map(), runs: [], unlisted: 0 };
  let receivedAt = 0;
  let timer = setTimeout(refreshLine, REFRESH_INTERVAL_MS);
  function refreshLine(): void {
    clearTimeout(timer);
    timer = setTimeout(refreshLine, REFRESH_INTERVAL_MS);
    showLine(formatLiveProgress(latest, performance.now() - receivedAt));
  }
  return {
    onProgress(snapshot): void {
      const hasChanged = formatLiveProgress(snapshot, 0) !== formatLiveProgress(latest, 0);
      [latest, receivedAt] = [snapshot, performance.now()];
      if (hasChanged) refreshLine();
    },
    [Symbol.dispose]: () => clearTimeout(timer),
  };
}

/** `ageMs` is the time since `snapshot` was read. */
export function formatLiveProgress({ stages, runs, unlisted }: ProgressSnapshot, ageMs: number): string {
  const runLines = runs.map(({ agent, ms, activity = "starting", stopping }) =>
    `${agent}, ${formatRunUsage({ ms: ms + ageMs })}: ${stopping ? "stopping" : activity}`
  );
  if (stages.size + unlisted > 1) {
    return [formatStageCounts([...stages.values()], unlisted), ...runs.length === 1 ? runLines : []].join("; ");
  }
  if (runs.length > 0) return runLines.slice(0, MAX_LISTED_RUNS).join("; ");
  const [id, stage] = stages.entries().next().value ?? [];
  return stage ? `#${id}: ${stage === "done" ? stage : STAGE_LABELS[stage]}` : "Waiting for mail";
}

function formatStageCounts(stages: readonly ProgressStage[], unlisted: number): string {
  const countStage = (name: string): number => stages.filter((stage) => stage === name).length;
  return [
    `${countStage("done")} of ${stages.length + unlisted} done`,
    ...Object.entries(STAGE_LABELS).map(([name, label]) => countStage(name) > 0 && `${countStage(name)} ${label}`),
    unlisted > 0 && `${unlisted} more open`,
  ].filter(Boolean).join(", ");
}
