/** Builds the file system rules of a Codex run. The rule with the longest path applies; other paths are unreadable. */
import { join, resolve } from "node:path";
import { createGitRunner } from "../../../data/files/git.ts";
import type { Environment } from "../../../util/environment.ts";
import { isPathWithin } from "../../../util/paths.ts";
import { AppError } from "../../../util/app_error.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import {
  formatPathGlob,
  HOME_TOOL_FILES,
  isLiteralPath,
  isRealPath,
  listGitDataDirectories,
  listParentDirectories,
  listPathDirectories,
  SYSTEM_CREDENTIAL_PATHS,
} from "../common/sandbox_paths.ts";
import { findToolchain, listGlobMatches } from "../common/toolchain.ts";
import type { ClientConfiguration, RunOptions } from "../../run_adapter.ts";

type Access = "read" | "write" | "none";
export type FileSystemRules = Readonly<Record<string, Access>>;

/** On macOS, `:minimal` omits the developer tools that /usr/bin/git and /usr/bin/python3 start. */
const MACOS_TOOL_PATHS = ["/Library/Developer/CommandLineTools", "/Applications/Xcode.app", "/System/Library"];
/** Globs in the home directory where applications store logins. */
const HOME_SETTINGS_GLOBS = [".*", "Library", "AppData"];
/** Codex write-protects this directory by default. */
const CODEX_GUARDED_NAME = ".agents";
/** All rules must fit in one command-line argument, which Linux limits to 128 KiB. */
const MAX_UNTRACKED_PATH_COUNT = 500;

/** Returns the file system rules that every command requires to start. */
export function buildSystemRules(client: ClientConfiguration, projectRoot?: string): FileSystemRules {
  const home = findRealPath(client.home) ?? client.home;
  const pathDirectories = listPathDirectories(client.env);
  if (Deno.build.os === "windows") {
    // Codex's Windows sandbox rejects a profile without read access to the root, so deny the home directory instead.
    const programDirectories = pathDirectories.filter((path) => isPathWithin(path, home) && path !== home);
    return { ":root": "read", ...createRules("read", programDirectories), [client.settingsDirectory]: "none" };
  }
  const toolchain = findToolchain(pathDirectories, home, projectRoot);
  const toolFiles = [...Deno.build.os === "darwin" ? MACOS_TOOL_PATHS : [], ...listGlobMatches(home, HOME_TOOL_FILES)];
  return {
    ":minimal": "read",
    ...createRules("read", [...toolchain.readablePaths, ...toolFiles.filter(isRealPath)]),
    ...createRules("none", [...toolchain.deniedPaths, ...SYSTEM_CREDENTIAL_PATHS.filter(isRealPath)]),
  };
}

export async function buildRunRules(run: RunOptions): Promise<FileSystemRules> {
  const { workspace, edits } = run;
  const directory = Deno.realPathSync(run.workingDirectory);
  const root = workspace.repositoryRoot ? Deno.realPathSync(workspace.repositoryRoot) : directory;
  const gitDirectories = listGitDataDirectories(workspace);
  const privatePaths = [...listPrivateHomePaths(run, directory), ...run.hiddenPaths];
  // A read-only rule for a guarded path inside a private path would make the guarded path readable.
  const guardedPaths = (edits ? listGuardedPaths(run, directory) : [])
    .filter((path) => !privatePaths.some((parent) => isPathWithin(path, parent) && !isPathWithin(directory, parent)));
  const credentialPaths = workspace.credentialFiles.map((path) => join(directory, path));
  return {
    ...buildSystemRules(run, root),
    ...root === directory ? {} : await buildParentRules(root, directory, run.env),
    [directory]: edits ? "write" : "read",
    ...createRules("write", edits ? listPinnedDirectories(directory, [...guardedPaths, ...credentialPaths]) : []),
    [Deno.realPathSync(run.temporaryDirectory)]: "write",
    ...createRules("read", [...gitDirectories, ...guardedPaths]),
    ...createRules("none", [...privatePaths, ...credentialPaths, ...workspace.gitCredentialFiles]),
  };
}

/**
 * Returns the rules for the part of the worktree `root` that is outside `directory`. Tracked files are readable: git
 * would otherwise report them as deleted, and the object database already exposes their contents. Untracked files and
 * submodules are denied.
 */
async function buildParentRules(root: string, directory: string, env: Environment): Promise<FileSystemRules> {
  const git = await createGitRunner(root, env);
  if (!git) return {};
  const [untracked, index] = await Promise.all([
    git.readText(["ls-files", "-z", "--others", "--directory"]),
    git.readText(["ls-files", "-z", "--stage"]),
  ]);
  const submodules = index.split("\0").flatMap((entry) => entry.match(/^160000 [^\t]*\t(.*)/s)?.[1] ?? []);
  const deniedPaths = [...untracked.split("\0").filter(Boolean), ...submodules]
    .map((path) => resolve(root, path))
    .filter((path) => !isPathWithin(path, directory) && isRealPath(path));
  if (deniedPaths.length > MAX_UNTRACKED_PATH_COUNT) return {};
  return { [root]: "read", ...createRules("none", deniedPaths) };
}

/** Returns the private paths of the home directory that a broader rule would make readable. */
function listPrivateHomePaths({ home, settingsDirectory }: RunOptions, directory: string): string[] {
  const realHome = findRealPath(home) ?? home;
  const isWindows = Deno.build.os === "windows";
  const paths = [...listGlobMatches(realHome, HOME_SETTINGS_GLOBS), settingsDirectory];
  if (isWindows) paths.push(...listGlobMatches(realHome, ["*"]).filter((path) => !isPathWithin(directory, path)));
  return paths.flatMap((path) => findRealPath(path) ?? [])
    .filter((path) => !isPathWithin(directory, path) && (isWindows || isPathWithin(realHome, directory)));
}

function listGuardedPaths({ workspace }: RunOptions, directory: string): string[] {
  const link = [...workspace.guardedPaths, CODEX_GUARDED_NAME].find((path) => workspace.links.includes(path));
  if (link === undefined) return workspace.guardedPaths.map((path) => join(directory, path));
  throw new AppError(
    "bad_settings",
    `Codex's sandbox cannot write-protect the symbolic link "${link}" in ${directory}. ` +
      "Replace the link with a copy, or use an agent without --edit.",
  );
}

/** Throws if a directory cannot have a rule, because a command could then rename it and read the files in it. */
function listPinnedDirectories(directory: string, protectedPaths: readonly string[]): string[] {
  const parents = listParentDirectories(directory, protectedPaths);
  const globParent = parents.find((path) => !isLiteralPath(path));
  if (globParent === undefined) return parents;
  throw new AppError(
    "bad_settings",
    `Codex's sandbox cannot protect the credential or settings files in ${globParent}, because that path contains ` +
      '"*", "?", "[" or "]". Move those files, or use another client.',
  );
}

function createRules(access: Access, paths: readonly string[]): FileSystemRules {
  return Object.fromEntries(paths.map((path) => [access === "none" ? formatPathGlob(path) : path, access]));
}
