import type { ProgressOptions } from "../../operations/progress_watcher.ts";
import { createLiveProgress } from "../../tools/text/live_progress.ts";
import { createStatusLine } from "./status_line.ts";

/** Shows the progress line while `work` runs, if `waitSeconds` is set and stderr is a terminal. */
export async function showWaitProgress<T>(
  waitSeconds: number | undefined,
  work: (onProgress: ProgressOptions["onProgress"]) => Promise<T>,
): Promise<T> {
  using statusLine = waitSeconds ? createStatusLine() : undefined;
  using progress = statusLine && createLiveProgress(statusLine.draw);
  return await work(progress?.onProgress);
}
