/** What an editing run did to the sender's checkout. */
import * as z from "zod";

export const CHANGES_DIFF_NAME = "changes.diff";
export const CHECK_LOG_NAME = "check.log";
export const REVIEW_NAME = "review.md";

/** `discarded` also covers changes that were reverted, or that a later run of the conversation took over. */
export type ChangeState = ChangeSummary["state"];

export type ChangeSummary = Readonly<z.output<ReturnType<typeof createChangeSummarySchema>>>;

export function createChangeSummarySchema() {
  const count = z.int().min(0);
  return z.strictObject({
    state: z.enum(["applied", "pending", "discarded", "none"]),
    files: count,
    insertions: count,
    deletions: count,
    /** The outcome of the last check and of the last review. Absent if that step did not run. */
    check: z.enum(["passed", "failed", "timed_out"]).optional(),
    review: z.enum(["approved", "rejected", "unavailable"]).optional(),
    /** Set if the agent ended its run with a question, so that its work is unfinished. */
    draft: z.literal(true).optional(),
    /** The name under which the agent's machine stores the changes. Absent for `none`. */
    id: z.uuid().optional(),
  });
}

/** Whether a file of a message with `changes` is one of those that the supervisor attaches. */
export function isChangeReportFile(name: string): boolean {
  return [CHANGES_DIFF_NAME, CHECK_LOG_NAME, REVIEW_NAME].includes(name);
}
