/** Decides what a command that runs an agent's code may read and write: a check, or the agent's own shell. */
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { prepareGitVariables } from "../../clients/adapters/common/git_directory.ts";
import {
  isRealPath,
  listGitDataDirectories,
  listParentDirectories,
  listPathDirectories,
  SYSTEM_CREDENTIAL_PATHS,
} from "../../clients/adapters/common/sandbox_paths.ts";
import { findToolchain } from "../../clients/adapters/common/toolchain.ts";
import { getPathAccess, type PathAccess, type PathRule, type SandboxPolicy } from "../../clients/sandbox_policy.ts";
import type { Environment } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";
import { scanWorkspace } from "../workspace/scan.ts";
import { createCommandEnvironment } from "./command_environment.ts";
import { createPrivateHome, listHomeLinks } from "./private_home.ts";

/** On Linux every other path is absent, including /run, /var and /tmp, where services keep their sockets. */
const LINUX_READABLE_PATHS = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"],
  ...["/nix/store", "/gnu/store", "/run/current-system"],
];
/** On macOS every other path is readable, because the location of system libraries differs between releases. */
const MACOS_DENIED_PATHS = [
  ...["/Users", "/Volumes", "/Network", "/System/Volumes/Data", "/Library/Keychains", "/Library/Application Support"],
  ...["/private/tmp", "/private/var/tmp", "/private/var/folders", "/private/var/root", "/private/var/log"],
];
/** Databases and registry tokens below the readable installation prefixes. */
const PREFIX_PRIVATE_PATHS = ["/usr/local", "/opt/homebrew", "/opt/local"]
  .flatMap((prefix) => [`${prefix}/var`, `${prefix}/etc/npmrc`]);

export interface PolicyOptions {
  /** The root of the worktree, which is readable. */
  readonly worktreeRoot: string;
  /** `worktreeRoot`, or a directory in it. */
  readonly writableDirectory: string;
  /** The root of the checkout from which the worktree was made. Only its git data is readable. */
  readonly checkoutRoot: string;
  /** An empty directory for the command's home directory and temporary files, which the caller deletes. */
  readonly privateDirectory: string;
  readonly home: string;
  readonly hiddenPaths: readonly string[];
  /** The agent definition's variables. Its PATH determines the readable toolchain. */
  readonly env: Environment;
  readonly signal?: AbortSignal;
}

/** Returns the policy, and creates the files in `privateDirectory` to which its environment refers. */
export async function prepareSandboxPolicy(options: PolicyOptions): Promise<SandboxPolicy> {
  const { env, signal } = options;
  const [worktreeRoot, writableDirectory, checkoutRoot, privateDirectory, home] = [
    options.worktreeRoot,
    options.writableDirectory,
    options.checkoutRoot,
    options.privateDirectory,
    options.home,
  ].map(resolveRealPath);
  const hiddenPaths = options.hiddenPaths.map(resolveRealPath);
  const workspace = await scanWorkspace(worktreeRoot, env, signal, checkoutRoot);

  const isGrantable = (path: string): boolean =>
    ![checkoutRoot, ...hiddenPaths].some((directory) => isPathWithin(path, directory));
  const toolchain = findToolchain(listPathDirectories(env), home, checkoutRoot);
  const toolchainPaths = toolchain.readablePaths.filter(isGrantable);
  const homeLinks = listHomeLinks(home, env, toolchainPaths).filter(([, target]) => isGrantable(target));

  const gitEntries = workspace.guardedPaths.filter((path) => basename(path) === ".git")
    .map((path) => join(worktreeRoot, path)).filter(isRealPath);
  const credentialFiles = workspace.credentialFiles.map((path) => join(worktreeRoot, path));
  const systemCredentialPaths = [...SYSTEM_CREDENTIAL_PATHS, ...PREFIX_PRIVATE_PATHS]
    .flatMap((path) => findRealPath(path) ?? []);
  const rules = orderRules([
    ...listSystemRules(),
    ...createRules("read", [...toolchainPaths, ...homeLinks.map(([, target]) => target)]),
    ...createRules("none", [home, checkoutRoot]),
    ...createRules("read", [worktreeRoot]),
    ...createRules("write", [writableDirectory, privateDirectory]),
    ...createRules("write", listParentDirectories(writableDirectory, [...gitEntries, ...credentialFiles])),
    ...createRules("read", [...gitEntries, ...listGitDataDirectories(workspace).map(resolveRealPath)]),
    ...createRules("none", [...credentialFiles, ...workspace.gitCredentialFiles, ...hiddenPaths]),
    ...createRules("none", [...toolchain.deniedPaths, ...systemCredentialPaths]),
  ]);

  const privateHome = join(privateDirectory, ".home");
  createPrivateHome(privateHome, homeLinks);
  const gitOptions = { workspace, workingDirectory: worktreeRoot, temporaryDirectory: privateDirectory, env };
  return {
    rules,
    env: {
      ...createCommandEnvironment(env, rules, { worktreeRoot, checkoutRoot, privateDirectory, privateHome }),
      ...await prepareGitVariables(gitOptions),
    },
  };
}

function listSystemRules(): PathRule[] {
  return Deno.build.os === "darwin"
    ? [...createRules("read", ["/"]), ...createRules("none", MACOS_DENIED_PATHS)]
    : [...createRules("none", ["/"]), ...createRules("read", LINUX_READABLE_PATHS.filter((path) => existsSync(path)))];
}

/** Sorts `rules` by path length, keeps the last rule of each path, and drops each redundant `read` rule. */
function orderRules(rules: readonly PathRule[]): PathRule[] {
  const uniqueRules = new Map(rules.map((rule) => [rule.path, rule]));
  const orderedRules: PathRule[] = [];
  for (const rule of [...uniqueRules.values()].sort((first, second) => first.path.length - second.path.length)) {
    if (rule.access !== "read" || getPathAccess(orderedRules, rule.path) !== "read") orderedRules.push(rule);
  }
  return orderedRules;
}

function createRules(access: PathAccess, paths: readonly string[]): PathRule[] {
  return paths.map((path) => ({ path, access }));
}

function resolveRealPath(path: string): string {
  return findRealPath(path) ?? path;
}
