/**
 * Gives sandboxed commands a writable home directory with symbolic links to the user's toolchain. Version managers find
 * their installations there, and no program fails on a settings file that exists but is unreadable.
 */
import { dirname, join, relative } from "node:path";
import { HOME_TOOL_FILES } from "../../clients/adapters/common/sandbox_paths.ts";
import { listGlobMatches, removeNestedPaths } from "../../clients/adapters/common/toolchain.ts";
import type { Environment } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";

/** A path relative to the private home directory, and the real path to which it links. */
export type HomeLink = readonly [name: string, target: string];

const CACHE_HOME = Deno.build.os === "darwin" ? "Library/Caches" : ".cache";

/**
 * Installed runtimes and downloaded packages, which a command cannot fetch without a network. `directory` is relative
 * to the home directory, and `variable` relocates it. The globs omit each tool's settings and login.
 */
const PACKAGE_DIRECTORIES: readonly { directory: string; variable?: string; globs: readonly string[] }[] = [
  { directory: "", globs: [...HOME_TOOL_FILES, ".{nvmrc,node-version,python-version,ruby-version}"] },
  { directory: "", globs: [".m2/{repository,wrapper}", ".nuget/packages", ".gem/ruby", "go/pkg/mod", "Library/pnpm"] },
  { directory: "", globs: [".cargo/{registry,git}", ".rustup/{toolchains,settings.toml}", ".cache/node/corepack"] },
  { directory: ".volta", variable: "VOLTA_HOME", globs: ["{bin,tools,layout.*}"] },
  { directory: `${CACHE_HOME}/deno`, variable: "DENO_DIR", globs: ["{npm,remote,deps}"] },
  { directory: CACHE_HOME, variable: "XDG_CACHE_HOME", globs: ["ms-playwright", "deno/{npm,remote,deps}"] },
  {
    directory: ".local/share",
    variable: "XDG_DATA_HOME",
    globs: ["pnpm", "uv/python", "gem/ruby", "mise/{installs,plugins,shims}"],
  },
];

/** Returns the links to the package caches, and to each of `toolchainPaths` that is in `home`. */
export function listHomeLinks(home: string, env: Environment, toolchainPaths: readonly string[]): HomeLink[] {
  const packageLinks = PACKAGE_DIRECTORIES.flatMap(({ directory, variable, globs }) => {
    const source = (variable && env[variable]) || join(home, directory);
    return listGlobMatches(source, globs).flatMap((path): HomeLink[] => {
      const target = findRealPath(path);
      return target ? [[join(directory, relative(source, path)), target]] : [];
    });
  });
  const toolchainLinks = toolchainPaths.filter((path) => isPathWithin(path, home))
    .map((path): HomeLink => [relative(home, path), path]);
  return [...toolchainLinks, ...packageLinks];
}

/** Of several links with one name, the first applies. */
export function createPrivateHome(directory: string, links: readonly HomeLink[]): void {
  Deno.mkdirSync(directory);
  const targets = new Map(links.toReversed());
  // A link below another link would be created in the user's own directory.
  for (const name of removeNestedPaths([...targets.keys()])) {
    Deno.mkdirSync(dirname(join(directory, name)), { recursive: true });
    Deno.symlinkSync(targets.get(name)!, join(directory, name));
  }
}
