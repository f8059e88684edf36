/**
 * Excludes paths in package caches and version-specific directories from client settings, because package managers
 * delete those paths.
 */
import { cpSync, existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { getStateDirectory } from "../util/environment.ts";
import { findRealPath } from "../util/git_repository.ts";
import type { UserEnvironment } from "./settings/install.ts";
import { isInPackageCache, isInVersionedDirectory, listProgramPaths } from "./program_paths.ts";

export interface CopyOperation {
  readonly from: string;
  readonly to: string;
}

/** Returns an equivalent of `command` that uses only stable paths, and the copy operations that it requires. */
export function planStableCommand(command: readonly string[], { home, env }: UserEnvironment) {
  const copies: CopyOperation[] = [];
  function keep(path: string, root: string, directory: string): string {
    if (isStablePath(path)) return path;
    const to = join(getStateDirectory(home), directory);
    copies.push({ from: root, to });
    return join(to, relative(root, path));
  }

  const [runtime, script] = [command[0], command.at(-1)!];
  // A package manager's symlink, such as Homebrew's in `opt`, is stable across upgrades; its versioned target is not.
  const links = [...listProgramPaths("deno", env), runtime.replace(/\/Cellar\/([^/]+)\/[^/]+/, "/opt/$1")];
  const link = !isInPackageCache(runtime) &&
    links.find((path) => isStablePath(path) && findRealPath(path) === findRealPath(runtime));
  const program = [
    link || keep(runtime, runtime, join("runtime", basename(runtime))),
    ...command.slice(1, -1),
    keep(script, dirname(script), "program"),
  ];
  return { program, copies };
}

function isStablePath(path: string): boolean {
  return !isInPackageCache(path) && !isInVersionedDirectory(path);
}

/** Copies `from` to a temporary sibling of `to` and renames it, because a chat may be running the previous copy. */
export function executeCopyOperation({ from, to }: CopyOperation): void {
  Deno.mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  const work = Deno.makeTempDirSync({ dir: dirname(to) });
  try {
    const filter = (path: string) => !/^(\.|node_modules$)/.test(relative(from, path));
    cpSync(from, join(work, "new"), { recursive: true, filter });
    if (existsSync(to)) Deno.renameSync(to, join(work, "old"));
    Deno.renameSync(join(work, "new"), to);
  } finally {
    removeOldCopy(work);
  }
}

function removeOldCopy(directory: string): void {
  try {
    Deno.removeSync(directory, { recursive: true });
  } catch (error) {
    // Windows can rename a running executable, but cannot delete it.
    if (Deno.build.os !== "windows") throw error;
  }
}
