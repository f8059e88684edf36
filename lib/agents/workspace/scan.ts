/** Finds what a run must not read or write in its working directory. */
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { PROTECTED_FILE_NAMES, type WorkspaceScan } from "../../clients/run_adapter.ts";
import { createGitRunner } from "../../data/files/git.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { MAX_KEY_SEARCH_FILES } from "../../limits.ts";
import { getRelativeSegments } from "../../util/paths.ts";
import { findRealPath, findRepository } from "../../util/git_repository.ts";
import { isCredentialFile, isCredentialFileName } from "../../data/files/credential_files.ts";
import { listGitCredentialFiles } from "../git_credentials.ts";
import { listWorkspaceEntries } from "./entries.ts";

/** Linux's limit on the number of symbolic links in one path. */
const MAX_LINK_DEPTH = 40;

/**
 * `directory` is a real path. If it is in a worktree made from the checkout at `checkoutRoot`, the credential files are
 * the copies of that checkout's credential files.
 */
export async function scanWorkspace(
  directory: string,
  env: Environment,
  signal?: AbortSignal,
  checkoutRoot?: string,
): Promise<WorkspaceScan> {
  const repositoryRoot = findRepository(directory, getHomeDirectory(env))?.root;
  const sourceDirectory = checkoutRoot && join(checkoutRoot, relative(repositoryRoot ?? directory, directory));
  const [{ gitDirectories, trackedFiles }, sourceState, entries] = await Promise.all([
    readGitState(directory, env),
    sourceDirectory ? readGitState(sourceDirectory, env) : undefined,
    listWorkspaceEntries(directory, signal),
  ]);
  // Maps each link to its target relative to `directory`, or to undefined if the target is outside `directory`.
  const linkTargets = new Map(
    [...entries.links, ...entries.packageLinks].map((
      link,
    ) => [link, getRelativeSegments(directory, resolveLinks(join(directory, link)))?.join("/")]),
  );
  // The target of a link such as `.env` holds the credentials, whatever its own name.
  const linkedCredentials = new Set(
    entries.links.filter((link) => isCredentialFileName(basename(link))).map((link) => linkTargets.get(link)),
  );
  // Only the checkout has the indexes of its submodules.
  const untrackedFiles = entries.files.filter((path) =>
    !(sourceState?.trackedFiles ?? trackedFiles).has(path.normalize())
  );
  const credentialFiles = untrackedFiles.filter((path, index) =>
    linkedCredentials.has(path) ||
    ((index < MAX_KEY_SEARCH_FILES || isCredentialFileName(basename(path))) && isCredentialFile(join(directory, path)))
  ).filter((path) => !sourceDirectory || findRealPath(join(sourceDirectory, path)));
  const nestedGitDirectories = entries.guardedPaths.filter((path) => basename(path) === ".git")
    .map((path) => join(directory, path));
  const gitCredentialFiles = [
    ...new Set([...new Set([...gitDirectories, ...nestedGitDirectories])].flatMap(listGitCredentialFiles)),
  ];
  credentialFiles.push(...gitCredentialFiles.flatMap((path) => getRelativeSegments(directory, path)?.join("/") ?? []));
  return {
    repositoryRoot,
    gitDirectories,
    gitCredentialFiles,
    links: entries.links,
    escapingLinks: [
      ...listEscapingLinks(linkTargets, credentialFiles, entries.unlistableDirectories),
      ...entries.unlistableDirectories,
    ],
    guardedPaths: [...new Set([...PROTECTED_FILE_NAMES, ...entries.guardedPaths])],
    credentialFiles,
  };
}

/** Where git is missing or refuses the repository, no file counts as tracked, so every credential file is denied. */
async function readGitState(
  directory: string,
  env: Environment,
): Promise<{ gitDirectories: string[]; trackedFiles: Set<string> }> {
  const git = await createGitRunner(directory, env).catch(() => undefined);
  const [gitPaths, fileList] = await Promise.all([
    git?.readText(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]).catch(() => undefined),
    git?.readText(["ls-files", "-z", "--recurse-submodules"]).catch(() => undefined),
  ]);
  return {
    gitDirectories: [...new Set(gitPaths?.trim().split("\n"))],
    trackedFiles: new Set(fileList?.normalize().split("\0")),
  };
}

/** Returns the links that lead outside, to a denied path, or to a directory above a denied path or such a link. */
function listEscapingLinks(
  linkTargets: ReadonlyMap<string, string | undefined>,
  deniedFiles: readonly string[],
  deniedDirectories: readonly string[],
): string[] {
  const linksByTarget = Map.groupBy(linkTargets.keys(), (link) => linkTargets.get(link));
  const escapingLinks = linkTargets.entries().filter(([, target]) =>
    target === undefined || deniedDirectories.some((denied) => target.startsWith(`${denied}/`))
  ).map(([link]) => link);
  // Iteration also visits the paths that the loop adds.
  const unsafePaths = new Set([...escapingLinks, ...deniedFiles, ...deniedDirectories]);
  for (const path of unsafePaths) {
    unsafePaths.add(path.slice(0, Math.max(0, path.lastIndexOf("/"))));
    for (const link of linksByTarget.get(path) ?? []) unsafePaths.add(link);
  }
  return [...linkTargets.keys().filter((link) => unsafePaths.has(link))];
}

/** Like `realPath`, but also for a dangling link, through which a write would create its target. */
function resolveLinks(path: string, depth = 0): string {
  const parent = dirname(path);
  const existingPath = findRealPath(path);
  if (existingPath || parent === path || depth > MAX_LINK_DEPTH) return existingPath ?? path;
  const resolvedPath = join(resolveLinks(parent, depth + 1), basename(path));
  const target = readLinkTarget(resolvedPath);
  if (target === undefined) return resolvedPath;
  // `join` would remove a ".." in the target before the link ahead of it is resolved.
  return resolveLinks(isAbsolute(target) ? target : dirname(resolvedPath) + sep + target, depth + 1);
}

function readLinkTarget(path: string): string | undefined {
  try {
    return Deno.readLinkSync(path);
  } catch {
    return undefined;
  }
}
