/** Makes a shell's PATH usable after that shell has exited. */
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { Environment } from "../util/environment.ts";
import { isPathWithin } from "../util/paths.ts";
import { findRealPath } from "../util/git_repository.ts";

/** Matches the directory of a repository's executables, which npx and npm scripts add to PATH. */
const PACKAGE_BIN_DIRECTORY = /node_modules[\\/]\.bin[\\/]?$/;

/** Drops relative entries and those of a repository, and replaces per-shell symbolic links with their targets. */
export function getStableSearchPath(searchPath: string, env: Environment): string {
  const temporaryRoots = [env.XDG_RUNTIME_DIR, env.TMPDIR, env.TEMP, "/tmp", "/run/user"].flatMap((root) => root || []);

  function isPerShellLink(path: string): boolean {
    const parent = dirname(path);
    const isTemporary = /multishells?$/i.test(parent) || temporaryRoots.some((root) => isPathWithin(parent, root));
    return isTemporary && findRealPath(path) !== undefined && Deno.lstatSync(path).isSymlink;
  }

  /** Keeps lasting links, such as fnm's `aliases/default`, so that the entry follows an upgrade. */
  function resolvePerShellLinks(path: string): string {
    const parent = dirname(path);
    if (parent === path) return path;
    if (isPerShellLink(path)) return resolvePerShellLinks(resolve(Deno.realPathSync(parent), Deno.readLinkSync(path)));
    return join(resolvePerShellLinks(parent), basename(path));
  }

  return searchPath.split(delimiter).filter((entry) => isAbsolute(entry) && !PACKAGE_BIN_DIRECTORY.test(entry))
    .map(resolvePerShellLinks).join(delimiter);
}
