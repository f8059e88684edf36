/** Decides which changed files run by themselves outside a sandbox, so that only the user may apply them. */
import { posix } from "node:path";
import { PROTECTED_FILE_NAMES } from "../../clients/run_adapter.ts";
import { type Change, type FileEdit, type GuardedPath, LINK_MODE, toBuffer } from "./change.ts";
import { foldCase } from "./file_system.ts";

export const GIT_HOOK_REASON = "a git hook";
const GIT_DIRECTORY_REASON = "a nested git directory";

/** Each pattern matches whole path segments at any depth, and so everything below them. "*" stays within a segment. */
const GUARDED_PATTERNS: Readonly<Record<string, readonly string[]>> = {
  [GIT_DIRECTORY_REASON]: [".git", "git~1"],
  [GIT_HOOK_REASON]: [
    ...[".husky", ".huskyrc*", "husky.config.*", ".githooks", ".git-hooks", ".cargo-husky", ".overcommit.yml"],
    ...["lefthook.*", "lefthook-local.*", ".lefthook*", ".pre-commit-config.*", "prek.toml", "hk.pkl"],
    ...[".simple-git-hooks.*", "simple-git-hooks.*", ".lintstagedrc*", "lint-staged.config.*"],
  ],
  "a script that a shell runs on entering the directory": [
    ...[".envrc", ".envrc.local", ".envrc.private", ".direnv", ".autoenv*"],
    ...["mise.toml", "mise.*.toml", ".mise.toml", ".mise.*.toml", ".mise", ".config/mise*"],
  ],
  "an editor's tasks or settings": [
    ...["tasks", "settings", "launch", "mcp"].map((name) => `.vscode/${name}.json`),
    ...["*.code-workspace", ".idea", ".run", ".zed", ".devcontainer", ".devcontainer.json"],
    ...[".exrc", ".nvimrc", ".nvim.lua", ".dir-locals.el"],
  ],
  "an AI client's settings or hooks": [
    ...PROTECTED_FILE_NAMES,
    ...[".github/hooks", ".github/copilot", ".github/extensions", ".github/mcp.json", ".github/lsp.json", ".copilot"],
    ...[".agent", ".agents", ".antigravity", ".windsurf", ".continue", ".roo", ".clinerules/hooks", ".aider.conf.yml"],
  ],
  "the list of ignored files that agents receive": [".worktreeinclude"],
};

const GUARDED_NAME_RULES = Object.entries(GUARDED_PATTERNS).map(([reason, patterns]) => {
  const formatAlternatives = (list: readonly string[]) =>
    list.map((pattern) => pattern.split("*").map((part) => RegExp.escape(part)).join("[^/]*")).join("|");
  // A link named like the parent of a guarded file, such as `.vscode`, supplies that file.
  const parents = patterns.filter((pattern) => pattern.includes("/")).map(posix.dirname);
  const parentSource = parents.length > 0 ? `|(^|/)(${formatAlternatives(parents)})$` : "";
  return { reason, expression: new RegExp(`(^|/)(${formatAlternatives(patterns)})(/|$)${parentSource}`) };
});

export function findGuardedPaths(
  { files, configuredGuards }: Pick<Change, "files" | "configuredGuards">,
): GuardedPath[] {
  const guards = configuredGuards.map(({ path, reason }) => ({ path: normalizePath(path), reason }));
  const findReason = (path: string) =>
    findNameReason(path) ?? guards.find((guard) => overlaps(guard.path, path))?.reason;
  return files.flatMap((file) => {
    const reason = findReason(file.path) ?? findContentReason(file);
    return reason ? [{ path: file.path, reason }] : [];
  });
}

/** Returns why `path` is guarded in any repository, or undefined. */
export function findNameReason(path: string): string | undefined {
  const normalized = normalizePath(path);
  return GUARDED_NAME_RULES.find(({ expression }) => expression.test(normalized))?.reason;
}

/** A file at a parent of `guardedPath` can be a link that supplies it. */
function overlaps(guardedPath: string, path: string): boolean {
  const [guarded, changed] = [`${guardedPath}/`, `${normalizePath(path)}/`];
  return changed.startsWith(guarded) || guarded.startsWith(changed);
}

function findContentReason({ path, after }: FileEdit): string | undefined {
  if (!after) return undefined;
  const readText = () => toBuffer(after.content).toString();
  // Git takes any directory with such a file for a bare repository, and obeys its configuration.
  if (posix.basename(normalizePath(path)) === "head" && /^(ref:\s*)?refs\/|^[\da-f]{40}/i.test(readText())) {
    return GIT_DIRECTORY_REASON;
  }
  if (after.mode !== LINK_MODE) return undefined;
  const target = readText().replaceAll("\\", "/");
  const resolved = posix.join(posix.dirname(path), target);
  // A ".." after a name starts from wherever that name leads, which can be another link.
  const isIndirect = target.replace(/^(\.\.?(\/+|$))*/, "").split("/").includes("..");
  if (/^(\/|[a-z]:)/i.test(target) || isIndirect || /^\.\.(\/|$)/.test(resolved)) {
    return "a link that leaves the project";
  }
  const reason = findNameReason(resolved);
  return reason && `a link to ${reason}`;
}

/** Removes what macOS or Windows ignores in a name: case, zero-width characters, a stream name, final dots and spaces. */
function normalizePath(path: string): string {
  return foldCase(path).replace(/\p{Default_Ignorable_Code_Point}/gu, "").replaceAll("\\", "/")
    .replace(/(?<=[^/])(:[^/]*)(?=\/|$)/g, "").replace(/(?<=[^/. ])[. ]+(?=\/|$)/g, "");
}
