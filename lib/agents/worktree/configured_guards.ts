/** Finds the files of a checkout that its git configuration or a symbolic link makes run by themselves. */
import { basename, dirname, join, resolve } from "node:path";
import { readSmallFile } from "../../data/files/credential_files.ts";
import type { GitRunner } from "../../data/files/git.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { getRelativeSegments } from "../../util/paths.ts";
import type { GuardedPath } from "./change.ts";
import { findNameReason, GIT_HOOK_REASON } from "./guarded_paths.ts";

/** The settings whose value is a command that git runs. */
const COMMAND_KEY = new RegExp(
  `^(${
    [
      "hook\\..*\\.command|core\\.(fsmonitor|sshcommand|pager|editor|askpass)|sequence\\.editor|pager\\..*",
      "filter\\..*\\.(clean|smudge|process)|diff\\.(external|.*\\.(command|textconv))|merge\\..*\\.driver",
      "credential\\.(.*\\.)?helper|gpg\\.(.*\\.)?program",
    ].join("|")
  })$`,
  "s",
);
const CONFIGURATION_REASON = "a git configuration file";
const MAX_HOOK_BYTES = 64 * 1024;
/** Linux's limit on the number of symbolic links in one path. */
const MAX_LINK_DEPTH = 40;

/** Returns absolute paths, which need not exist. */
export function listGitGuards(git: GitRunner, commonDirectory: string, env: Environment): GuardedPath[] {
  const expandPath = (directory: string, path: string) =>
    resolve(directory, path.replace(/^~(?=\/)/, () => getHomeDirectory(env) ?? "~"));
  // A word without "/" or an extension is a subcommand or a program on the PATH, unless such a file exists.
  const listCommandFiles = (command: string) =>
    [...command.split(/[\s"'`;&|()<>=!]+/), ...command.split(/["']/)]
      // A variable or a command substitution before "/" usually holds the root.
      .flatMap((word) => [word, word.replace(/^(\$\{?\w+\}?)?\/(?=.)/, "")])
      .filter((word) => {
        const info = findInfo(expandPath(git.root, word));
        return info ? info.isFile : /^[^\s-].*[/.]\w/.test(word);
      }).map((word) => expandPath(git.root, word));

  const hooksPath = git.settings.findLast(({ key }) => key === "core.hookspath")?.value;
  const hooksDirectory = hooksPath ? expandPath(git.root, hooksPath) : join(commonDirectory, "hooks");
  // With the root as the hooks directory, only a file with a hook's name is one.
  const hooks = findRealPath(hooksDirectory) === git.root
    ? HOOK_NAMES.map((name) => join(git.root, name))
    : [hooksDirectory, ...HOOK_NAMES.map((name) => join(hooksDirectory, name))];
  // Husky's generated hooks run the scripts in their parent directory.
  const calledFiles = [...hooks, ...HOOK_NAMES.map((name) => join(git.root, ".husky", name))].flatMap((path) =>
    listCommandFiles(readSmallFile(path, MAX_HOOK_BYTES).replace(/^\s*#.*/gm, ""))
  );
  return [
    ...hooks.map((path) => ({ path, reason: GIT_HOOK_REASON })),
    ...calledFiles.map((path) => ({ path, reason: "a file that a git hook names" })),
    ...git.settings.flatMap(({ file, key, value }) => {
      const path = resolve(git.root, file);
      const included = /^include(if\..*)?\.path$/s.test(key) ? [expandPath(dirname(path), value)] : [];
      const programs = COMMAND_KEY.test(key) ? listCommandFiles(value) : [];
      return [
        ...[path, ...included].map((path) => ({ path, reason: CONFIGURATION_REASON })),
        ...programs.map((path) => ({
          path,
          reason: key.startsWith("hook.") ? GIT_HOOK_REASON : "a program that git runs",
        })),
      ];
    }),
  ];
}

const HOOK_NAMES = [
  ...["applypatch", "commit", "merge-commit", "rebase", "push", "receive", "auto-gc"].map((name) => `pre-${name}`),
  ...["applypatch", "commit", "checkout", "merge", "receive", "update", "rewrite", "index-change"]
    .map((name) => `post-${name}`),
  ...["applypatch-msg", "prepare-commit-msg", "commit-msg", "update", "proc-receive", "reference-transaction"],
  ...["push-to-checkout", "sendemail-validate", "fsmonitor-watchman"],
];

/** Returns the entries of `paths` that are guarded by name. One that is a symbolic link also guards its target. */
export function listNamedGuards(root: string, paths: readonly string[]): GuardedPath[] {
  return paths.flatMap((path) => {
    const reason = findNameReason(path);
    return reason ? [{ path: join(root, path), reason }] : [];
  });
}

/** Follows symbolic links, and returns each path on the way that is inside `root`, relative to it. */
export function resolveGuards(root: string, guards: readonly GuardedPath[]): GuardedPath[] {
  const reasons = new Map(guards.toReversed().map(({ path, reason }) => [path, reason]));
  return [...reasons].flatMap(([start, reason]) =>
    listAliases(start).flatMap((alias) => {
      const path = getRelativeSegments(root, alias)?.join("/");
      return path && !findNameReason(path) ? [{ path, reason }] : [];
    })
  );
}

/** Returns `path`, and what it becomes as each symbolic link in it is replaced by its target, which may not exist. */
function listAliases(path: string, depth = 0): string[] {
  const ancestors = [path];
  while (dirname(ancestors[0]) !== ancestors[0]) ancestors.unshift(dirname(ancestors[0]));
  const index = ancestors.findIndex((ancestor) => findInfo(ancestor, Deno.lstatSync)?.isSymlink);
  if (index < 0 || depth > MAX_LINK_DEPTH) return [path];
  const link = ancestors[index];
  const remainder = ancestors.slice(index + 1).map((ancestor) => basename(ancestor));
  return [path, ...listAliases(resolve(dirname(link), Deno.readLinkSync(link), ...remainder), depth + 1)];
}

/** Returns undefined on any error, because a word of a command may be no valid path. */
function findInfo(path: string, readInfo = Deno.statSync): Deno.FileInfo | undefined {
  try {
    return readInfo(path);
  } catch {
    return undefined;
  }
}
