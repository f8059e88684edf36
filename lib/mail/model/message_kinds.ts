import type { Envelope } from "./message.ts";
import { isPendingState, isRequestState } from "./request_state.ts";

/** Whether the reply closed an assignment. Its `status` may be a label instead of a request state. */
export function isCompletionReply({ status, notice }: Envelope): boolean {
  return !!status && !notice && !(isRequestState(status) && isPendingState(status));
}

/**
 * Returns the `replies` that closed an assignment. An agent's answer to a follow-up has a status without effect, and is
 * excluded by its missing `supersedes`, which an import does not preserve.
 */
export function filterCompletionReplies<Reply extends Envelope>(replies: readonly Reply[]): Reply[] {
  const completions = replies.filter(isCompletionReply);
  return completions.some(({ supersedes }) => supersedes)
    ? completions.filter(({ supersedes }) => supersedes)
    : completions;
}

/** Whether the message is a note that the requester added to an unassigned request, for its future assignee. */
export function isRequestNote({ request, answers, groups, to }: Envelope): boolean {
  return !request && answers !== undefined && (groups !== undefined || to.length === 0);
}
