/** Lists the files of a checkout, those of its submodules and nested repositories included. Only reads. */
import { basename, join } from "node:path";
import { isCredentialFile, isCredentialFileName } from "../../data/files/credential_files.ts";
import { createGitRunner, type GitRunner, listFilteredPaths, splitRecords } from "../../data/files/git.ts";
import { AppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { getRelativeSegments } from "../../util/paths.ts";
import { MIN_BULK_FILES } from "./bulk_checkout.ts";
import { findLinkInfo, foldCase, getParentPath, isCaseInsensitive } from "./file_system.ts";
import { STAGING_PREFIX } from "./transaction.ts";

const INCLUDE_FILE = ".worktreeinclude";
const ID_OFFSET = "H 100644 ".length;
const SUBMODULE_MODE = "160000";
/** The ignored entries that are copied if the checkout has no `INCLUDE_FILE`. */
const DEPENDENCY_PATH =
  /(^|\/)(node_modules|bower_components|\.?venv|__pypackages__|vendor|Pods|deps|\.yarn|\.pnp\.[\w.]+)(\/|$)/;

export interface RepositoryLocation {
  /** The repository's root relative to the checkout's: "", or a path that ends with "/". */
  readonly prefix: string;
  readonly gitDirectory: string;
  readonly commonDirectory: string;
  readonly hashAlgorithm: string;
  /** Undefined before the first commit. */
  readonly headCommit?: string;
}

export interface ListedFile {
  readonly repository: RepositoryLocation;
  readonly isTracked: boolean;
  /** The id of this path's blob in HEAD. */
  readonly committedId?: string;
  /** Whether git found the file equal to that blob, apart from a conversion that changes its size. */
  readonly isClean: boolean;
}

/** Paths are relative to the checkout's root. */
export interface CheckoutListing {
  /** When the listing started, in epoch milliseconds. */
  readonly startedAt: number;
  /** The checkout's own repository is first. */
  readonly repositories: RepositoryLocation[];
  /** Tracked files, which may be missing, and untracked files that are neither ignored nor credential files. */
  readonly files: Map<string, ListedFile>;
  readonly submodules: string[];
  /** Ignored files and directories. */
  readonly ignoredPaths: string[];
  /** The files and directories to copy although git ignores them. */
  readonly includedPaths: string[];
  /** Untracked files that must not be copied, because they hold credentials. */
  readonly hiddenPaths: Set<string>;
  /** Tracked files that a sparse checkout leaves out. */
  readonly sparsePaths: Set<string>;
}

/** Throws if `root` is not the root of a repository. */
export async function openRepository(root: string, env: Environment): Promise<GitRunner> {
  const git = await createGitRunner(root, env);
  if (git?.root !== root) throw new AppError("git_failed", `${root} is no longer a git checkout.`);
  return git;
}

export async function listCheckout(git: GitRunner, env: Environment): Promise<CheckoutListing> {
  const listing: CheckoutListing = {
    startedAt: Date.now(),
    repositories: [],
    files: new Map(),
    submodules: [],
    ignoredPaths: [],
    includedPaths: [],
    hiddenPaths: new Set(),
    sparsePaths: new Set(),
  };
  await addRepository(listing, git, "", env);
  hideCredentialFiles(listing, git.root);
  if (!isCaseInsensitive(git.root)) return listing;
  const unifyPath = createPathUnifier();
  const files = new Map(listing.files.entries().map(([path, file]) => [unifyPath(path), file]));
  const hiddenPaths = new Set(listing.hiddenPaths.values().map(unifyPath));
  return { ...listing, files, hiddenPaths, includedPaths: listing.includedPaths.map(unifyPath) };
}

async function addRepository(
  listing: CheckoutListing,
  git: GitRunner,
  prefix: string,
  env: Environment,
): Promise<void> {
  const listFiles = async (...options: string[]) => splitRecords(await git.readText(["ls-files", "-z", ...options]));
  const listMatches = async (rules: string) =>
    (await listFiles("--others", "--ignored", "--directory", rules)).map((path) => path.replace(/\/$/, ""));
  const hasIncludeFile = findLinkInfo(join(git.root, INCLUDE_FILE))?.isFile;
  const [{ repository, changedFiles }, records, ignored, included] = await Promise.all([
    readHead(git, prefix),
    listFiles("-v", "--stage", "--others", "--exclude-standard"),
    listMatches("--exclude-standard"),
    hasIncludeFile ? listMatches(`--exclude-from=${INCLUDE_FILE}`) : undefined,
  ]);
  listing.repositories.push(repository);
  for (const path of ignored) listing.ignoredPaths.push(prefix + path);
  for (const path of included ?? ignored.filter((path) => isDependency(git.root, path))) {
    if (!path.startsWith(STAGING_PREFIX)) listing.includedPaths.push(prefix + path);
  }

  const parsePath = (record: string) => record.slice(record[0] === "?" ? 2 : record.indexOf("\t") + 1);
  const isBulk = records.length >= MIN_BULK_FILES && git.filters.length > 0;
  const filteredPaths = await listFilteredPaths(git, isBulk ? records.map(parsePath) : []);
  const nestedRoots = new Set<string>();
  // A record is "? PATH" for an untracked file, and "TAG MODE ID STAGE\tPATH" for a tracked one. Any TAG other than
  // "H" marks a file that git has not compared.
  for (const record of records) {
    const isTracked = record[0] !== "?";
    const path = parsePath(record);
    if (isTracked && record.startsWith(SUBMODULE_MODE, 2)) {
      listing.submodules.push(prefix + path);
      nestedRoots.add(path);
    } else if (path.endsWith("/")) {
      // An untracked directory with a `.git` file is another worktree, such as those in `.claude/worktrees`.
      if (findLinkInfo(join(git.root, path, ".git"))?.isDirectory) nestedRoots.add(path.slice(0, -1));
    } else {
      const isUnchanged = isTracked && changedFiles !== undefined && !changedFiles.has(path);
      const committedId = isUnchanged
        ? record.slice(ID_OFFSET, record.indexOf(" ", ID_OFFSET))
        : changedFiles?.get(path);
      const isClean = isUnchanged && record[0] === "H" && !filteredPaths.has(path);
      listing.files.set(prefix + path, { repository, isTracked, committedId, isClean });
      if (record[0] === "S" || record[0] === "s") listing.sparsePaths.add(prefix + path);
    }
  }
  for (const path of nestedRoots) {
    const root = join(git.root, path);
    const nested = findLinkInfo(join(root, ".git")) && await createGitRunner(root, env);
    if (nested?.root === root) await addRepository(listing, nested, `${prefix}${path}/`, env);
  }
}

/** `changedFiles` maps each file whose index entry or metadata differs from HEAD to its id there, if HEAD exists. */
async function readHead(
  git: GitRunner,
  prefix: string,
): Promise<{ repository: RepositoryLocation; changedFiles?: Map<string, string> }> {
  const queries = ["--git-dir", "--git-common-dir", "--show-object-format", "--verify", "--quiet", "HEAD"];
  const output = await git.readText(["rev-parse", "--path-format=absolute", ...queries], { maxExitCode: 1 });
  const [gitDirectory, commonDirectory, hashAlgorithm, headCommit] = output.split("\n").filter(Boolean);
  const repository = { prefix, gitDirectory, commonDirectory, hashAlgorithm, headCommit };
  if (!headCommit) return { repository };
  const rawDiff = await git.readText(["diff-index", "-z", "--no-abbrev", "--ignore-submodules=all", headCommit, "--"]);
  const changes = rawDiff.matchAll(/:\d+ \d+ (\w+) \w+ \w+\0([^\0]+)\0/g);
  return { repository, changedFiles: new Map(changes.map(([, objectId, path]) => [path, objectId])) };
}

function isDependency(root: string, path: string): boolean {
  return DEPENDENCY_PATH.test(path) || findRealPath(join(root, path, "pyvenv.cfg")) !== undefined;
}

function hideCredentialFiles({ files, ignoredPaths, hiddenPaths }: CheckoutListing, root: string): void {
  // The target of a link such as `.env` holds the credentials, whatever its own name.
  for (const path of [...files.keys(), ...ignoredPaths]) {
    if (!isCredentialFileName(path.slice(path.lastIndexOf("/") + 1))) continue;
    const realPath = findRealPath(join(root, path));
    const target = realPath && getRelativeSegments(root, realPath)?.join("/");
    if (target && !isCredentialFileName(basename(target)) && !files.get(target)?.isTracked) hiddenPaths.add(target);
  }
  for (const [path, { isTracked }] of files) {
    if (!isTracked && findLinkInfo(join(root, path))?.isFile && isCredentialFile(join(root, path))) {
      hiddenPaths.add(path);
    }
  }
  for (const path of hiddenPaths) files.delete(path);
}

/** Returns a function that gives all paths that name one entry on a case-insensitive file system the first spelling. */
export function createPathUnifier(): (path: string) => string {
  const spellings = new Map<string, string>();
  return function unifyPath(path: string): string {
    const parent = getParentPath(path);
    return spellings.getOrInsertComputed(
      foldCase(path),
      () => parent ? unifyPath(parent) + path.slice(parent.length) : path,
    );
  };
}
