/** Finds the git repository that contains a directory. Reads git's files directly, so no `git` executable is needed. */
import { basename, dirname, resolve } from "node:path";
import { type Environment, getHomeDirectory } from "./environment.ts";

export interface Repository {
  /** The root directory of this worktree. */
  readonly root: string;
  /** The directory name of the main worktree. */
  readonly name: string;
  /**
   * Identifiers of the repository, in order of precedence. The first element is equal for all worktrees and all clones
   * of one origin.
   */
  readonly fingerprints: readonly string[];
}

/** The working directory of a session, and the repository that contains it. */
export interface Workspace {
  readonly cwd?: string;
  readonly repository?: Repository;
}

/** The maximum length of a chain of local clones that is followed to its source. The limit terminates a cycle. */
const MAX_CLONE_DEPTH = 8;
/** The maximum length of a fingerprint, which is used as part of a store key. */
export const MAX_FINGERPRINT_CHARS = 500;
/** The maximum length of a reported branch name. A longer name is truncated. */
export const MAX_BRANCH_CHARS = 200;

export function resolveWorkspace(cwd: string, env: Environment): Workspace {
  return { cwd, repository: findRepository(cwd, getHomeDirectory(env)) };
}

/**
 * Returns the repository that contains `directory`. Ignores a dotfiles repository at `home`, which contains all of the
 * user's directories.
 */
export function findRepository(directory: string, home: string | undefined): Repository | undefined {
  const worktree = findWorktree(directory, home);
  return worktree && {
    root: worktree.root,
    name: getRepositoryName(worktree.commonDirectory),
    fingerprints: listFingerprints(worktree.commonDirectory, MAX_CLONE_DEPTH).map(truncateFingerprint),
  };
}

/** Returns the branch of the worktree that contains `directory`, or `undefined` if there is none or HEAD is detached. */
export function findBranch(directory: string, home: string | undefined): string | undefined {
  const worktree = findWorktree(directory, home);
  const head = worktree && tryReadText(`${resolveGitDirectory(`${worktree.root}/.git`)}/HEAD`);
  // With the reftable backend, the file contains the placeholder `.invalid`.
  return head?.match(/^ref: *refs\/heads\/([^.\s]\S*)/)?.[1].slice(0, MAX_BRANCH_CHARS).toWellFormed();
}

function findWorktree(
  directory: string,
  home: string | undefined,
): { root: string; commonDirectory: string } | undefined {
  const homeDirectory = home && findRealPath(home);
  for (let root = findRealPath(directory), previous; root && root !== homeDirectory && root !== previous;) {
    const commonDirectory = findGitCommonDirectory(`${root}/.git`);
    if (commonDirectory) return { root, commonDirectory };
    [previous, root] = [root, dirname(root)];
  }
}

/**
 * Returns the kind of a fingerprint that identifies one copy on one disk, or `undefined` for a path or origin, which
 * another repository can reuse.
 */
export function getFingerprintKind(fingerprint: string): "disk" | "clone" | undefined {
  return (["disk", "clone"] as const).find((kind) => fingerprint.startsWith(`${kind} `));
}

/** Returns the disk fingerprint of this copy. In a local clone, the source's disk fingerprint precedes it. */
export function findDiskFingerprint({ fingerprints }: Pick<Repository, "fingerprints">): string | undefined {
  return fingerprints.findLast((fingerprint) => getFingerprintKind(fingerprint) === "disk");
}

/**
 * Returns a fingerprint that pairs this copy with its current origin, then one for the local repository that it was
 * cloned from.
 */
export function listCloneFingerprints(repository: Repository): string[] {
  const pairs = findDiskFingerprint(repository)
    ? [repository.fingerprints.slice(-2), repository.fingerprints.slice(0, 2)]
    : [];
  return pairs.map((pair) => `clone ${pair.join(" ").slice("clone ".length - MAX_FINGERPRINT_CHARS).toWellFormed()}`);
}

/**
 * Returns the git directory that all worktrees share. `entry` is a `.git` directory, a `.git` pointer file or a bare
 * repository.
 */
function findGitCommonDirectory(entry: string): string | undefined {
  const gitDirectory = resolveGitDirectory(entry);
  return tryReadText(`${gitDirectory}/HEAD`) &&
    findRealPath(resolve(gitDirectory, tryReadText(`${gitDirectory}/commondir`)?.trim() ?? ""));
}

/** Returns the directory that the pointer file `entry` names, or `entry` if it is not a pointer file. */
function resolveGitDirectory(entry: string): string {
  const pointer = tryReadText(entry)?.match(/^gitdir: *(.+)/)?.[1];
  return pointer ? resolve(dirname(entry), pointer.trim()) : entry;
}

/** Returns `shop` for each of `shop/.git`, `shop/.bare` and `shop.git`. */
function getRepositoryName(commonDirectory: string): string {
  return basename(commonDirectory).startsWith(".")
    ? basename(dirname(commonDirectory))
    : basename(commonDirectory).replace(/\.git$/, "");
}

function listFingerprints(commonDirectory: string, remainingDepth: number): string[] {
  const { ino, birthtime } = Deno.statSync(commonDirectory);
  // The disk fingerprint is stable when the repository is moved, or its origin is added or renamed.
  const diskFingerprints = birthtime?.getTime() ? [`disk ${ino} ${birthtime.getTime()}`] : [];
  const origin = parseOriginUrl(tryReadText(`${commonDirectory}/config`) ?? "");
  // The path fingerprint is stable when the files are restored from a backup.
  if (!origin) return [...diskFingerprints, `path ${Deno.hostname()} ${commonDirectory}`];
  const address = parseNetworkAddress(origin);
  if (address) return [`origin ${address}`, ...diskFingerprints];
  const path = resolve(commonDirectory, "..", toLocalPath(origin));
  const source = remainingDepth > 0 && [`${path}/.git`, path, `${path}.git`].map(findGitCommonDirectory).find(Boolean);
  return [
    ...source ? listFingerprints(source, remainingDepth - 1).slice(0, 2) : [],
    ...diskFingerprints,
    `origin ${path}`,
  ];
}

function parseOriginUrl(config: string): string | undefined {
  const section = config.split(/^\s*\[/m).filter((text) => /^remote(\s+"origin"|\.origin)\]/i.test(text)).join("\n");
  const [, inQuotes, plain] = section.match(/(?:^|\])\s*url\s*=[ \t]*(?:"(.*)"|([^#;\r\n]*))/im) ?? [];
  return (inQuotes ?? plain)?.trim().replace(/\\(.)/g, "$1");
}

/**
 * Returns the host and path of `origin`, which are equal for HTTPS and SSH. Omits every URL part that can contain a
 * credential.
 */
function parseNetworkAddress(origin: string): string | undefined {
  if (/^(file:|[a-z]:[\\/]|[^:]*([\\/]|$))/i.test(origin)) return undefined;
  const withPort = origin.includes("://");
  const location = origin.replace(/^.*?:\/\//, "").replace(/^.*@/, "").replace(/[?#].*/, "");
  return (withPort ? location.replace(/:\d*\//, "/") : location.replace(/:\/?/, "/")).replace(/(\.git)?\/*$/, "")
    .toLowerCase();
}

function toLocalPath(origin: string): string {
  return origin.startsWith("file:") ? process.getBuiltinModule("node:url").fileURLToPath(origin) : origin;
}

/** Keeps the suffix of `fingerprint`, because the end of a path is more distinctive than its start. */
function truncateFingerprint(fingerprint: string): string {
  return fingerprint.slice(-MAX_FINGERPRINT_CHARS).toWellFormed();
}

export function findRealPath(path: string): string | undefined {
  return ignoreReadError(() => Deno.realPathSync(path));
}

function tryReadText(path: string): string | undefined {
  return ignoreReadError(() => Deno.readTextFileSync(path));
}

/**
 * Returns `undefined` if `read` throws: a missing, unreadable or wrongly typed path is not part of a usable repository.
 */
function ignoreReadError<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
