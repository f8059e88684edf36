/** Applies, reverts or discards an agent's changes for the user, on the machine that has their checkout. */
import type { ChangeAction, FoundChanges } from "../../mail/commands/changes/settle_changes.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { operations } from "../../operations/operations.ts";
import { AppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { applyChange, type ApplyOptions, getApplyState, withMergeLock } from "../worktree/apply.ts";
import { type Change, listUnresolvedConflicts } from "../worktree/change.ts";
import { loadChange } from "../worktree/change_store.ts";
import { formatPaths } from "./change_report.ts";

export interface ChangeActionContext {
  readonly mailboxClient: MailboxClient;
  readonly stateDirectory: string;
  readonly env: Environment;
}

export interface ChangeActionResult {
  /** The id of the reply that reports the changes. */
  readonly id: number;
  readonly change: Change;
  /** Reverting pending changes discards them. */
  readonly action: ChangeAction;
  /** False if the changes were already in the requested state. */
  readonly isChanged: boolean;
}

/**
 * Performs `action` on the changes that message `id` reports or requested. Changes no file on a conflict. Throws if
 * `expectedState` is given and the changes are in neither that state nor the one that `action` leads to.
 */
export async function performChangeAction(
  { mailboxClient, stateDirectory, env }: ChangeActionContext,
  id: number,
  action: ChangeAction,
  expectedState?: string,
): Promise<ChangeActionResult> {
  const { id: replyId, changes: { id: changeId } } = await mailboxClient.call(operations.findChanges, { id });
  const change = loadChange(stateDirectory, changeId);
  if (!change) {
    throw new AppError(
      "not_found",
      `Nothing was changed: this machine does not store the changes of #${replyId}. Use the agent's machine, or ` +
        `save the diff with "mcpmessage read ${replyId} --file changes.diff" and apply it with git.`,
    );
  }
  return await withMergeLock(stateDirectory, change.checkoutRoot, async () => {
    // The state is read again under the lock, so that two concurrent calls merge once.
    const found = await mailboxClient.call(operations.findChanges, { id: replyId });
    const { state } = found.changes;
    // The receipt differs from `state` if an earlier call was killed after it had written the files.
    const receipt = await getApplyState({ stateDirectory, id: changeId, checkoutRoot: change.checkoutRoot, env });
    const needsMerge = (receipt === "applied") !== (action === "apply");
    const isRecorded = state === (action === "apply" ? "applied" : "discarded");
    if (isRecorded && !needsMerge) return { id: replyId, change, action, isChanged: false };
    const performed = action === "revert" && state === "pending" && !needsMerge ? "discard" : action;
    if (!isRecorded) assertActionAllowed(found, action, expectedState);
    if (needsMerge) {
      await mergeChange(change, replyId, { stateDirectory, id: changeId, env, reverse: action !== "apply" });
    }
    await mailboxClient.call(operations.settleChanges, { id: replyId, action: performed });
    return { id: replyId, change, action: performed, isChanged: true };
  });
}

/** Throws, and changes no file, on a conflict. */
async function mergeChange(change: Change, replyId: number, options: ApplyOptions): Promise<void> {
  const advice = `Send a request in reply to #${replyId}, so that the agent works on the current files.`;
  const unresolvedPaths = options.reverse ? [] : listUnresolvedConflicts(change);
  if (unresolvedPaths.length > 0) {
    const paths = formatPaths(unresolvedPaths);
    throw new AppError("merge_conflict", `Nothing was changed: the agent has left a conflict in ${paths}. ${advice}`);
  }
  const { conflicts } = await applyChange(change, options);
  if (conflicts.length === 0) return;
  throw new AppError(
    "merge_conflict",
    `Nothing was changed: later edits conflict in ${formatPaths(conflicts)}. ${
      options.reverse ? "Take those edits out first, or undo the changes by hand." : advice
    }`,
  );
}

function assertActionAllowed(
  { id, changes: { state }, isRunning }: FoundChanges,
  action: ChangeAction,
  expectedState: string | undefined,
): void {
  if ((action === "discard" && state !== "pending") || (expectedState ?? state) !== state) {
    throw new AppError("bad_status", `Nothing was changed: the changes of #${id} are ${state}.`);
  }
  if (isRunning && state !== "applied") {
    throw new AppError(
      "bad_status",
      `Nothing was changed: the agent has resumed its work on #${id}. Wait for its reply.`,
    );
  }
}
