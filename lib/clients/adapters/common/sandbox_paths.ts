/** The paths that each sandbox for an agent's commands must allow or deny. */
import { delimiter, dirname, join, resolve } from "node:path";
import type { Environment } from "../../../util/environment.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import { isPathWithin } from "../../../util/paths.ts";
import type { WorkspaceScan } from "../../run_adapter.ts";
import { listAncestorPaths } from "./directory_tree.ts";

/** Claude Code and Codex treat a sandbox path with one of these characters as a glob pattern. */
const GLOB_CHARACTERS = /[*?[\]]/g;

/** System credential paths, which need deny rules because /etc is readable. */
export const SYSTEM_CREDENTIAL_PATHS = [
  "/etc/shadow",
  "/etc/ssh",
  "/etc/ssl/private",
  "/etc/environment",
  "/etc/codex",
  "/etc/npmrc",
  "/etc/pip.conf",
];

/** Files in the home directory that git and version managers read, and that hold no credential. */
export const HOME_TOOL_FILES = [".config/git/ignore", ".config/git/attributes", ".tool-versions"];

/** Returns the real paths of the directories in `env.PATH`, because symlinks to them do not exist in the sandbox. */
export function listPathDirectories(env: Environment): string[] {
  const searchPath = env.PATH ?? env.Path ?? "";
  return [...new Set(searchPath.split(delimiter).filter(Boolean).flatMap((path) => findRealPath(path) ?? []))];
}

/**
 * Returns the directories between `directory` and each of `protectedPaths`, excluding protected directories. A rule
 * makes each directory a mount point. Otherwise a command could rename the directory, which bypasses the protection.
 */
export function listParentDirectories(directory: string, protectedPaths: readonly string[]): string[] {
  return [...new Set(protectedPaths.flatMap((path) => listAncestorPaths(dirname(path))))]
    .filter((parent) => isPathWithin(parent, directory) && !protectedPaths.some((path) => isPathWithin(parent, path)));
}

/** Returns the alternate object directories that `git clone --shared` or `--reference` configures. */
function listAlternates(objectDirectory: string): string[] {
  const file = findRealPath(join(objectDirectory, "info/alternates"));
  const lines = file ? Deno.readTextFileSync(file).split("\n").filter((line) => /^[^#]/.test(line)) : [];
  return lines.flatMap((line) => findRealPath(resolve(objectDirectory, line)) ?? []);
}

/** Whether `path` is its own real path. A rule for a symbolic link would apply to the link's target. */
export function isRealPath(path: string): boolean {
  return findRealPath(path) === path;
}

/** Returns the directories that git reads besides the worktree. */
export function listGitDataDirectories({ gitDirectories }: WorkspaceScan): string[] {
  return gitDirectories.flatMap((path) => [path, ...listAlternates(join(path, "objects"))]);
}

export function isLiteralPath(path: string): boolean {
  return !path.match(GLOB_CHARACTERS);
}

/** Returns a glob pattern that matches `path`, with a wildcard in place of each metacharacter. */
export function formatPathGlob(path: string): string {
  return path.replace(GLOB_CHARACTERS, "?");
}
