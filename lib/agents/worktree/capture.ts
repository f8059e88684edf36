/**
 * Finds what a run changed in its worktree. The worktree is untrusted, so git never uses its `.git` or its attributes,
 * and no symbolic link is followed.
 */
import { resolve } from "node:path";
import { type GitRunner, joinRecords, listFilteredPaths, splitRecords } from "../../data/files/git.ts";
import { isSensitivePath, listHiddenDirectories } from "../../data/files/sensitive_paths.ts";
import { AppError } from "../../util/app_error.ts";
import { formatByteSize } from "../../util/format.ts";
import { type Change, type FileEdit, type FileVersion, isSameVersion, LINK_MODE } from "./change.ts";
import { createChangeDiff } from "./change_diff.ts";
import { openRepository, type RepositoryLocation } from "./checkout_listing.ts";
import { listGitGuards, listNamedGuards, resolveGuards } from "./configured_guards.ts";
import { findFileMode, forEachFile, listParentPaths, readVersion } from "./file_system.ts";
import {
  type BaseFiles,
  computeBaseId,
  matchesBaseFile,
  readBaseVersions,
  relocateVersion,
  type SnapshotContext,
} from "./snapshot.ts";

/** The limit on the old content of a change, and on the new content. A change is held in memory. */
const MAX_CHANGE_BYTES = 128 * 2 ** 20;
/** Claude Code's shell creates this directory and makes git ignore it. It holds none of the agent's work. */
const CLIENT_STAGING_PATH = /(^|\/)\.claude\/\.cc-writes$/;

/** What a capture needs to know of a snapshot. It is stored, so that a capture is possible after a crash. */
export interface Snapshot {
  readonly base: BaseFiles;
  readonly repositories: readonly RepositoryLocation[];
  /** The ignored files and directories that were copied. */
  readonly includedRoots: readonly string[];
  readonly ignoredPaths: readonly string[];
  /** Tracked files that a sparse checkout leaves out. */
  readonly sparsePaths: readonly string[];
}

export async function captureChange(context: SnapshotContext, snapshot: Snapshot): Promise<Change> {
  const { files, checkoutRoot, env } = context;
  const { base } = snapshot;
  const git = await openRepository(checkoutRoot, env);
  const { candidates, presentPaths, omittedPaths } = await classifyEntries(context, snapshot, git);

  const versions = new Map<string, FileVersion | undefined>();
  let newBytes = 0;
  await forEachFile(candidates, ([path, info]) => {
    if (info.size !== base.get(path)?.size) assertChangeSize(newBytes + info.size);
    if (info.isFile && info.mode && !(info.mode & 0o400)) Deno.chmodSync(`${files.root}/${path}`, info.mode | 0o400);
    const version = readVersion(`${files.root}/${path}`, info);
    if (matchesBaseFile(version, base.get(path))) return;
    versions.set(path, version);
    assertChangeSize(newBytes += info.size);
  });
  for (const path of base.keys()) if (!presentPaths.has(path)) versions.set(path, undefined);
  const paths = [...versions.keys()].sort();
  assertChangeSize(paths.reduce((sum, path) => sum + (base.get(path)?.size ?? 0), 0));

  const baseVersions = new Map(await Array.fromAsync(readBaseVersions(context, base, paths)));
  const edits = paths.map((path) => ({ path, before: baseVersions.get(path), after: versions.get(path) }))
    .filter(({ path, before, after }) => !isSameVersion(before && relocateVersion(context, path, before), after));
  return await describeEdits(context, snapshot, git, edits, omittedPaths);
}

function assertChangeSize(bytes: number): void {
  if (bytes <= MAX_CHANGE_BYTES) return;
  throw new AppError(
    "too_large",
    `The changed files exceed ${formatByteSize(MAX_CHANGE_BYTES)}. Add generated files to .gitignore.`,
  );
}

/** Returns the files that may differ from the base, all files that belong to the content, and what is left out. */
async function classifyEntries({ files }: SnapshotContext, { base, includedRoots }: Snapshot, git: GitRunner) {
  const { intactPaths: presentPaths, dirtyFiles, newDirectories, undecodablePaths } = await files.scan();
  const candidates = new Map<string, Deno.FileInfo>();
  const omittedPaths = new Set<string>();
  const roots = new Set(includedRoots);
  function omitPath(path: string, isDirectory: boolean): void {
    if (CLIENT_STAGING_PATH.test(path)) return;
    const root = listParentPaths(path).find((parent) => roots.has(parent));
    omittedPaths.add(root || isDirectory ? `${root ?? path}/` : path);
  }
  const changePaths = files.written.entries().filter(([, { origin }]) => origin === "change").map(([path]) => path);
  for (const path of changePaths) {
    if (presentPaths.has(path)) candidates.set(path, Deno.lstatSync(`${files.root}/${path}`));
  }

  /** Returns the `directories` that are not ignored. */
  async function addEntries(entries: Map<string, Deno.FileInfo>, directories: readonly string[]): Promise<string[]> {
    const isContent = (path: string) => base.has(path) || files.written.get(path)?.origin === "change";
    const undecided: string[] = [];
    for (const path of [...entries.keys(), ...directories]) {
      const info = entries.get(path);
      // A copied file stays out of the change even if the run has edited .gitignore.
      if (info && files.written.get(path)?.origin === "ignored") omitPath(path, false);
      else if (info && !findFileMode(info)) {
        omittedPaths.add(path);
        // Git would block on a FIFO with this name.
        if (/(^|\/)\.gitignore$/i.test(path)) Deno.removeSync(`${files.root}/${path}`);
      } else if (info && isContent(path)) candidates.set(path, info);
      else undecided.push(path);
    }
    const ignored = await listIgnoredPaths(git, files.root, undecided);
    for (const path of undecided) {
      const info = entries.get(path);
      if (!ignored.has(path) && info) candidates.set(path, info);
      if (!ignored.has(path) || listParentPaths(path).some((parent) => ignored.has(parent))) continue;
      omitPath(path, !info);
    }
    return undecided.filter((path) => !entries.has(path) && !ignored.has(path));
  }

  const enteredDirectories = await addEntries(dirtyFiles, newDirectories);
  const nested = await files.scan(enteredDirectories);
  await addEntries(nested.dirtyFiles, [...nested.knownDirectories.difference(new Set(enteredDirectories))].sort());
  for (const path of [...candidates.keys(), ...nested.intactPaths]) presentPaths.add(path);
  for (const path of [...undecodablePaths, ...nested.undecodablePaths]) omitPath(path, false);
  return { candidates, presentPaths, omittedPaths: [...omittedPaths].sort() };
}

/** Applies the worktree's .gitignore files, with the exclude files of the checkout's repository. */
async function listIgnoredPaths(git: GitRunner, root: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  // The prefix keeps a leading ":" from being read as pathspec magic, which this command cannot turn off.
  const input = joinRecords(paths.map((path) => `./${path}`));
  const env = { GIT_DIR: resolve(git.root, ".git"), GIT_WORK_TREE: root, GIT_LITERAL_PATHSPECS: "0" };
  const args = ["-C", root, "check-ignore", "--no-index", "-z", "--stdin"];
  return new Set(splitRecords(await git.readText(args, { input, env, maxExitCode: 1 })).map((path) => path.slice(2)));
}

/** Completes `edits`, whose `before` versions are those of `snapshot`, to a change. */
export async function describeEdits(
  { checkoutRoot, env }: SnapshotContext,
  { base, repositories, ignoredPaths, sparsePaths }: Snapshot,
  git: GitRunner,
  edits: readonly FileEdit[],
  omittedPaths: readonly string[],
): Promise<Change> {
  const paths = edits.map(({ path }) => path);
  const exclusions = { filtered: await listFilteredPaths(git, paths), sensitive: listSensitivePaths(base, paths) };
  const { renames, ...diff } = await createChangeDiff(edits, exclusions, env);
  const links = base.entries().filter(([, { mode }]) => mode === LINK_MODE).map(([path]) => path);
  const guards = listNamedGuards(checkoutRoot, [...links, ...ignoredPaths]);
  for (const { prefix, commonDirectory } of repositories) {
    const runner = prefix ? await openRepository(resolve(checkoutRoot, prefix), env) : git;
    guards.push(...listGitGuards(runner, commonDirectory, env));
  }
  // The run could not see these files, so a new file would replace one unnoticed.
  const sparseGuards = [...new Set(paths).intersection(new Set(sparsePaths))]
    .map((path) => ({ path, reason: "a tracked file outside the sparse checkout" }));
  return {
    checkoutRoot,
    baseId: computeBaseId(base),
    files: edits.map(({ path, before, after }) => ({
      path,
      status: before && after ? "modified" : after ? "added" : "deleted",
      ...before && { before },
      ...after && { after },
      ...renames.has(path) && { renamedFrom: renames.get(path) },
    })),
    ...diff,
    omittedPaths,
    configuredGuards: [...resolveGuards(checkoutRoot, guards), ...sparseGuards],
  };
}

/** Returns the `paths` of the user's untracked files that may hold credentials. */
function listSensitivePaths(base: BaseFiles, paths: readonly string[]): Set<string> {
  const untrackedPaths = paths.filter((path) => base.get(path)?.isTracked === false);
  if (untrackedPaths.length === 0) return new Set();
  const trackedDirectories = new Set(
    base.entries().flatMap(([path, { isTracked }]) => isTracked ? listHiddenDirectories(path) : []),
  );
  return new Set(untrackedPaths.filter((path) => isSensitivePath(path, trackedDirectories)));
}
