/** Follows the progress of a waiting call's requests in a long poll beside that call. */
import { MAX_AWAITED_REQUESTS, MAX_WAIT_SECONDS } from "../limits.ts";
import type { ProgressStage, WaitProgress } from "../mail/commands/runs/await_progress.ts";
import { delay } from "../util/async.ts";
import type { CallOptions, MailboxClient } from "./mailbox_client.ts";
import { operations } from "./operations.ts";

/** The delay before each poll, including the first, so that a short wait makes none. */
const POLL_DELAY_MS = 500;
const RETRY_DELAY_MS = 5_000;
const CLOSED_STAGES: readonly ProgressStage[] = ["done", "failed", "cancelled"];

export interface ProgressSnapshot extends Pick<WaitProgress, "runs" | "unlisted"> {
  /** By request id. Includes the requests that have closed during the wait. */
  readonly stages: ReadonlyMap<number, ProgressStage>;
}

export interface ProgressOptions extends CallOptions {
  /** Called whenever the progress changes while the call waits. */
  readonly onProgress?: (snapshot: ProgressSnapshot) => void;
}

/** Calls `options.onProgress` for the caller's messages in `selection`, until the result is disposed. */
export function watchProgress(
  mailboxClient: MailboxClient,
  selection: readonly number[] | "all",
  chat: string | undefined,
  { onProgress, subagentId }: ProgressOptions,
): Disposable | undefined {
  if (!onProgress) return undefined;
  const disposal = new AbortController();
  const { signal } = disposal;
  const stages = new Map<number, ProgressStage>();
  const all = selection === "all";

  /** A closed request is not polled again, so the cost of a poll depends only on the open ones. */
  const listPolledIds = (): number[] =>
    (all ? [...stages.keys()] : selection).filter((id) => !CLOSED_STAGES.some((stage) => stage === stages.get(id)))
      .slice(0, MAX_AWAITED_REQUESTS);

  async function pollProgress(): Promise<void> {
    let seen: string | undefined;
    for (await delay(POLL_DELAY_MS, signal); !signal.aborted; await delay(POLL_DELAY_MS, signal)) {
      const query = { ids: listPolledIds(), all, chat, seen, wait: MAX_WAIT_SECONDS };
      // The waiting call reports any error that concerns it.
      const progress = await mailboxClient.call(operations.awaitProgress, query, { signal, subagentId })
        .catch(() => delay(RETRY_DELAY_MS, signal));
      if (!progress || signal.aborted) continue;
      for (const { id, stage } of progress.requests) stages.set(id, stage);
      seen = progress.version;
      onProgress?.({ stages: new Map(stages), runs: progress.runs, unlisted: progress.unlisted });
    }
  }

  pollProgress();
  return { [Symbol.dispose]: () => disposal.abort() };
}
