/** Where the worktrees of editing runs are. They lie outside the state directory, which no run may read. */
import { join, relative, sep } from "node:path";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";

function getWorktreesDirectory(home: string): string {
  return join(findRealPath(home) ?? home, ".cache", "mcpmessage", "worktrees");
}

/** The path is the same for all runs of the conversation `key`, because clients find a conversation by directory. */
export function getWorktreePath(home: string, key: string): string {
  return join(getWorktreesDirectory(home), key);
}

/** Returns the key of the conversation whose worktree contains `path`, if any. */
export function findWorktreeKey(home: string, path: string): string | undefined {
  const directory = getWorktreesDirectory(home);
  const realDirectory = [directory, findRealPath(directory)].find((root) => root && isPathWithin(path, root));
  return realDirectory && relative(realDirectory, path).split(sep)[0];
}
