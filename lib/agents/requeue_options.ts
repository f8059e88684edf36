/** Decides whether the job of a failed run is requeued, and writes the note for its next worker. */
import type { RequeueOptions } from "../mail/commands/agents/requeue_job.ts";
import type { ActivityLog } from "./activity/activity_log.ts";
import type { ExecutionResult } from "./execution_result.ts";
import { shouldRequeueJob } from "./pause_policy.ts";
import type { LoggedRun, RunLog } from "./run_log.ts";

const MAX_NOTED_STEPS = 10;

/** Returns undefined if a job that `run` has claimed is closed with the run's result. */
export function getRequeueOptions(
  run: LoggedRun,
  { fault, failure = "", text }: Pick<ExecutionResult, "fault" | "failure" | "text">,
  { log, activityLog }: { readonly log: RunLog; readonly activityLog: ActivityLog },
): RequeueOptions | undefined {
  if (!fault) return undefined;
  const requeueCount =
    log.readRuns().filter((other) => other.fault && other.key === run.key && other.message === run.message).length;
  if (!shouldRequeueJob(fault, requeueCount)) return undefined;
  const isRepeated = requeueCount > 0;
  if (!fault.hasProgress) return { isRepeated };

  const steps = [...new Set(activityLog.readEntries(run.id).map(({ text }) => text))].slice(-MAX_NOTED_STEPS);
  const stepsText = steps.length > 0 ? ` Its last steps: ${steps.join("; ")}.` : "";
  // `failure` is advice for the job's sender, so the next worker gets only the answer that follows it.
  const answerText = text.replace(failure, "");
  return {
    isRepeated,
    note: `${run.agent} could not finish (${fault.cause.replaceAll("_", " ")}).${stepsText}${answerText}`,
  };
}
