// Finds where an editing run works, and which files it has changed.
import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { join } from "node:path";

/** Lists the worktrees of the active runs. Each has its git directory beside it, with the suffix ".git". */
export function listRunWorktrees({ home }) {
  return globSync(join(home, ".cache/mcpmessage/worktrees/*")).filter((path) => !path.endsWith(".git"));
}

/** Returns the worktree of the only active run. */
export function getRunWorktree(sandbox) {
  const worktrees = listRunWorktrees(sandbox);
  assert.equal(worktrees.length, 1, `Expected one worktree, but found ${JSON.stringify(worktrees)}.`);
  return worktrees[0];
}

/** Returns a function that lists the paths below `directories` that were added, modified or deleted since this call. */
export function trackFileChanges(...directories) {
  const takeSnapshot = () => new Map(directories.flatMap(listFileVersions));
  const before = takeSnapshot();
  return function listChangedPaths() {
    const after = takeSnapshot();
    return [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path));
  };
}

/** Returns `[path, version]` for each entry below `directory`. Follows no symbolic link. */
function listFileVersions(directory) {
  return Array.from(Deno.readDirSync(directory)).flatMap(({ name, isDirectory, isSymlink }) => {
    const path = join(directory, name);
    if (isDirectory) return [[path, "directory"], ...listFileVersions(path)];
    const content = isSymlink ? Deno.readLinkSync(path) : Deno.readFileSync(path).toBase64();
    return [[path, `${Deno.lstatSync(path).mtime.getTime()} ${content}`]];
  });
}
