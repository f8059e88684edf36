/** Restarts a client whose conversation no longer exists, or that exits during an outage of its model provider. */
import type { RunOptions } from "../clients/run_adapter.ts";
import { delay } from "../util/async.ts";
import { type ClientResult, type ClientRunContext, runClient } from "./client_run.ts";
import { getErrorCause, isOutageError } from "./error_cause.ts";
import { mergeRunReports } from "./run_report.ts";

const CONTINUATION_NOTE = "A connection failure interrupted your work on the task below. Continue where you stopped. " +
  "The text that you have already written is part of your reply.\n\n";

export interface FinalClientResult extends ClientResult {
  /** Whether the conversation in `RunOptions.resume` was continued. */
  readonly isResumed: boolean;
}

/** `newConversationPrompt` replaces `run.prompt` if the conversation in `run.resume` no longer exists. */
export async function runClientWithRestarts(
  run: RunOptions,
  newConversationPrompt: string,
  context: ClientRunContext,
): Promise<FinalClientResult> {
  const { outage, signal } = context;
  let result = await runClient(run, context);
  while (result.error && !signal.aborted) {
    if (run.resume && !result.hasProgress && getErrorCause(result.error) === "conversation_not_found") {
      run = { ...run, resume: undefined, prompt: newConversationPrompt };
      result = await runClient(run, context);
      continue;
    }
    const delayMs = isOutageError(result.error) ? outage.getRestartDelayMs(Date.now()) : undefined;
    if (delayMs === undefined) break;
    await delay(delayMs, signal);
    if (signal.aborted) break;
    // Before the first response, the client may not have saved the conversation.
    const continuation = result.hasProgress && result.conversationId
      ? { resume: result.conversationId, prompt: CONTINUATION_NOTE + run.prompt }
      : undefined;
    result = mergeRunReports(result, await runClient({ ...run, ...continuation }, context));
  }
  return { ...result, isResumed: run.resume !== undefined };
}
