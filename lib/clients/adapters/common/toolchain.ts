/** Finds the files that the programs on a PATH require, excluding adjacent configuration and data files. */
import { globSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isCredentialFileName } from "../../../data/files/credential_files.ts";
import { isPathWithin } from "../../../util/paths.ts";
import { findRealPath } from "../../../util/git_repository.ts";

/** Globs in an installation prefix. Omits `var` and most of `etc`, which contain databases and registry tokens. */
const PREFIX_ENTRIES = [
  "{bin,sbin,lib,lib64,libexec,include,share,pyvenv.cfg}",
  // Homebrew
  "{Cellar,opt,Frameworks}",
  "etc/{gitconfig,openssl*/openssl.cnf}",
  // Version managers: pyenv, rbenv, asdf, mise and Volta
  "{shims,versions,version,installs,plugins,tools}",
];
/** Omits `~/.local/share`, which contains the data of all applications, including credentials. */
const USER_PREFIX_ENTRIES = ["{bin,lib}"];
/** Maps a program name to additional globs, relative to its installation prefix. */
const PROGRAM_ENTRIES: Readonly<Record<string, string>> = {
  go: "{src,pkg,go.env,VERSION}",
  java: "{conf,release}",
  rustup: "../.rustup",
};
const PROGRAM_DIRECTORY_NAME = /^(s?bin|shims)$/;
/** Matches Windows drives under WSL, whose files all have the executable bit but cannot run in the sandbox. */
const WSL_DRIVE = /^\/mnt\/[a-z]\//;
const EXECUTE_BITS = 0o111;

type PathEntry = Deno.DirEntry & { readonly path: string };

export interface Toolchain {
  /** Real paths of files and directories. */
  readonly readablePaths: readonly string[];
  /** Credential files and dotfiles in the toolchain's directories. */
  readonly deniedPaths: readonly string[];
}

/** `pathDirectories`, `home` and `projectRoot` are real paths. */
export function findToolchain(pathDirectories: readonly string[], home: string, projectRoot?: string): Toolchain {
  // Any committer controls a project's symlinks, so paths inside `projectRoot` grant no read access.
  const isExternal = (path: string) => !(projectRoot && isPathWithin(path, projectRoot)) && !WSL_DRIVE.test(path);
  const directories = pathDirectories.filter(isExternal);
  const entries = directories.flatMap(listPathEntries);
  const programs = entries.flatMap(({ path, isSymlink }) => isSymlink ? findRealPath(path) ?? [] : path)
    .filter(isExecutableFile);
  const programDirectories = [...new Set([...directories, ...programs.map((program) => dirname(program))])]
    .filter((directory) => isExternal(directory) && PROGRAM_DIRECTORY_NAME.test(basename(directory)));
  const supportPaths = [
    ...programDirectories.flatMap((directory) => [directory, ...listPrefixPaths(directory, home)]),
    ...new Set(programs.flatMap((program) => program.match(/^.*?\/node_modules(?=\/)/) ?? [])),
  ];
  const realSupportPaths = supportPaths.flatMap((path) => findRealPath(path) ?? []);
  return {
    readablePaths: removeNestedPaths([...programs, ...realSupportPaths.filter((path) => !isPathWithin(home, path))]),
    deniedPaths: entries.filter(isPrivateEntry).map(({ path }) => path),
  };
}

/** Returns the absolute paths in `directory` that match one of `globs`, or `[]` if `directory` is unreadable. */
export function listGlobMatches(directory: string, globs: readonly string[]): string[] {
  return globSync(globs, { cwd: directory }).map((path) => join(directory, path));
}

/** Returns `[]` if `directory` is unreadable. A PATH has thousands of entries, for which a glob is too slow. */
function listPathEntries(directory: string): PathEntry[] {
  try {
    return Array.from(Deno.readDirSync(directory), (entry) => ({ ...entry, path: join(directory, entry.name) }));
  } catch {
    return [];
  }
}

function listPrefixPaths(programDirectory: string, home: string): string[] {
  const prefix = dirname(programDirectory);
  if (isPathWithin(home, prefix)) return [];
  if (basename(prefix) === ".local") return listGlobMatches(prefix, USER_PREFIX_ENTRIES);
  const programGlobs = Object.entries(PROGRAM_ENTRIES)
    .flatMap(([program, glob]) => findRealPath(join(programDirectory, program)) ? [glob] : []);
  return listGlobMatches(prefix, [...PREFIX_ENTRIES, ...programGlobs]);
}

function isPrivateEntry({ name, path }: PathEntry): boolean {
  // Executable dotfiles are not private, because Nix wrappers run programs whose names start with a dot.
  return (isCredentialFileName(name) || (name.startsWith(".") && !isExecutableFile(path))) &&
    findRealPath(path) === path;
}

function isExecutableFile(path: string): boolean {
  try {
    const { isFile, mode } = Deno.statSync(path);
    return isFile && ((mode ?? 0) & EXECUTE_BITS) !== 0;
  } catch {
    return false;
  }
}

/**
 * Removes nested entries from `paths`, because each path adds a mount to every command and lengthens the command line.
 */
export function removeNestedPaths(paths: readonly string[]): string[] {
  const pathSet = new Set(paths);
  const isCovered = (path: string): boolean =>
    dirname(path) !== path && (pathSet.has(dirname(path)) || isCovered(dirname(path)));
  return [...pathSet].filter((path) => !isCovered(path));
}
