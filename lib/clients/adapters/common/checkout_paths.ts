/** Maps paths between a run's worktree and the checkout from which it was made. */
import { join } from "node:path";
import { getRelativeSegments } from "../../../util/paths.ts";
import type { RunOptions } from "../../run_adapter.ts";

type RunLocation = Pick<RunOptions, "checkoutRoot" | "workspace">;

/** Returns `path` unchanged if it is outside the worktree, or if the run has none. */
export function toCheckoutPath({ checkoutRoot, workspace }: RunLocation, path: string): string {
  return replaceRoot(path, workspace.repositoryRoot, checkoutRoot);
}

/** Returns `path` unchanged if it is outside the checkout, or if the run has no worktree. */
export function toWorktreePath({ checkoutRoot, workspace }: RunLocation, path: string): string {
  return replaceRoot(path, checkoutRoot, workspace.repositoryRoot);
}

function replaceRoot(path: string, oldRoot: string | undefined, newRoot: string | undefined): string {
  const segments = oldRoot && getRelativeSegments(oldRoot, path);
  return segments && newRoot ? join(newRoot, ...segments) : path;
}
