/** Builds the environment of a sandboxed command from an allow list, since no pattern matches every credential. */
import { basename, delimiter, join, relative } from "node:path";
import { listPathDirectories } from "../../clients/adapters/common/sandbox_paths.ts";
import { listGlobMatches } from "../../clients/adapters/common/toolchain.ts";
import { getPathAccess, type PathRule } from "../../clients/sandbox_policy.ts";
import type { Environment } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";

const INHERITED_VARIABLE =
  /^(USER|LOGNAME|LANG|LC_[A-Z]+|TZ|NIX_LD(_LIBRARY_PATH)?|ASDF_(DATA_)?DIR|MISE_DATA_DIR|(ASDF_\w+|MISE_\w+|NODENV)_VERSION)$/;
/** `CI` keeps test runners out of their watch mode. */
const FIXED_VARIABLES = { CI: "1", NO_COLOR: "1", TERM: "dumb", SHELL: "/bin/sh", DO_NOT_TRACK: "1" } as const;

export interface CommandDirectories {
  readonly worktreeRoot: string;
  readonly checkoutRoot: string;
  /** Writable, and deleted after the last command. */
  readonly privateDirectory: string;
  readonly privateHome: string;
}

export function createCommandEnvironment(
  env: Environment,
  rules: readonly PathRule[],
  directories: CommandDirectories,
): Record<string, string> {
  const { privateDirectory, privateHome } = directories;
  const inherited = Object.entries(env).flatMap(([name, value]) =>
    value && INHERITED_VARIABLE.test(name) ? [[name, value]] : []
  );
  return {
    ...Object.fromEntries(inherited),
    ...FIXED_VARIABLES,
    PATH: prepareSearchPath(env, rules, directories),
    HOME: privateHome,
    TMPDIR: privateDirectory,
    // zsh writes here-documents under this prefix.
    TMPPREFIX: join(privateDirectory, "zsh"),
    // The lookup cache of /usr/bin/git and /usr/bin/python3 on macOS, which is otherwise in the user's TMPDIR.
    ...Deno.build.os === "darwin" && { xcrun_db: join(privateDirectory, "xcrun_db") },
  };
}

/**
 * Replaces a PATH entry in the checkout, such as a virtual environment, with its copy in the worktree. Replaces an
 * unreadable entry, which can hold other files than programs, with a directory of links to its readable programs.
 */
function prepareSearchPath(
  env: Environment,
  rules: readonly PathRule[],
  { worktreeRoot, checkoutRoot, privateDirectory }: CommandDirectories,
): string {
  const isReadable = (path: string): boolean => getPathAccess(rules, path) !== "none";
  return listPathDirectories(env).map((directory, index) => {
    if (isPathWithin(directory, checkoutRoot)) return join(worktreeRoot, relative(checkoutRoot, directory));
    if (isReadable(directory)) return directory;
    const linkDirectory = join(privateDirectory, `.path-${index}`);
    Deno.mkdirSync(linkDirectory);
    for (const path of listGlobMatches(directory, ["*"])) {
      const target = findRealPath(path);
      if (target && isReadable(target)) Deno.symlinkSync(target, join(linkDirectory, basename(path)));
    }
    return linkDirectory;
  }).join(delimiter);
}
