/**
 * Gives a worktree a git directory with the checkout's HEAD and a copy of its index. The directory shares the objects and
 * the configuration of the user's repository through `commondir`, and is not registered there, so it leaves no trace.
 */
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type GitRunner, joinRecords, listFilteredPaths } from "../../data/files/git.ts";
import type { RepositoryLocation } from "./checkout_listing.ts";
import { removeTree } from "./file_system.ts";
import type { BaseFiles } from "./snapshot.ts";

const UNBORN_BRANCH = "refs/heads/mcpmessage-unborn";

export function getGitDirectory(root: string): string {
  return `${root}.git`;
}

/** `git` runs in the checkout. */
export async function writeGitDirectory(
  root: string,
  git: GitRunner,
  { gitDirectory: source, commonDirectory, headCommit }: RepositoryLocation,
  base: BaseFiles,
): Promise<void> {
  const directory = getGitDirectory(root);
  const env = { GIT_DIR: directory, GIT_WORK_TREE: root };
  for (const name of readdirSync(directory)) await removeTree(join(directory, name));
  Deno.writeTextFileSync(join(directory, "commondir"), `${commonDirectory}\n`);
  Deno.writeTextFileSync(join(directory, "HEAD"), `${headCommit ?? `ref: ${UNBORN_BRANCH}`}\n`);
  if (existsSync(join(commonDirectory, "reftable"))) {
    Deno.mkdirSync(join(directory, "reftable"));
    const args = headCommit
      ? ["update-ref", "--no-deref", "HEAD", headCommit]
      : ["symbolic-ref", "HEAD", UNBORN_BRANCH];
    await git.readBytes(args, { env });
  }
  for (const name of readdirSync(source).filter((name) => /^(index$|sharedindex\.)/.test(name))) {
    cpSync(join(source, name), join(directory, name), { preserveTimestamps: true });
  }

  // `git status` would run a filter on these files, and LFS or git-crypt fails without write access or its key.
  const converted = base.entries().filter(([, file]) => file.isTracked && file.repositoryPrefix === undefined);
  const filtered = await listFilteredPaths(git, converted.map(([path]) => path).toArray());
  if (filtered.size === 0) return;
  const indexed = (await git.readText(["ls-files", "-z", "--stage"], { env })).matchAll(/ 0\t([^\0]+)\0/g);
  const input = joinRecords(indexed.map(([, path]) => path).filter((path) => filtered.has(path)).toArray());
  await git.readBytes(["-C", root, "update-index", "-z", "--assume-unchanged", "--stdin"], { input, env });
}

/** Writes the worktree's `.git` file, in place of whatever a run has left there. */
export async function writeGitPointer(root: string): Promise<void> {
  await removeTree(join(root, ".git"));
  Deno.writeTextFileSync(join(root, ".git"), `gitdir: ${getGitDirectory(root)}\n`, { createNew: true });
}
