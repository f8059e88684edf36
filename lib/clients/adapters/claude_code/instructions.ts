/** Collects the instruction files that Claude Code loads by default, but skips with `--restricted`. */
import { basename, dirname, join, matchesGlob, resolve } from "node:path";
import { getRelativeSegments, isPathWithin } from "../../../util/paths.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import { readClaudeCodeSetting } from "./account.ts";
import { toCheckoutPath, toWorktreePath } from "../common/checkout_paths.ts";
import { listAncestorPaths, listFilesRecursively } from "../common/directory_tree.ts";
import type { RunOptions } from "../../run_adapter.ts";

const CLAUDE_FILES = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
/** Loaded only if neither the working directory nor an ancestor contains one of `CLAUDE_FILES`. */
const AGENTS_FILES = ["AGENTS.md", ".claude/AGENTS.md"];
const MAX_IMPORT_DEPTH = 5;
const MARKDOWN_CODE_PATTERN = /^ *(`{3,}|~{3,})[^]*?^ *\1|`[^`\n]*`/gm;
const IMPORT_PATTERN = /(?<=^|\s)@((?:\\ |[^\s#])+)/g;
const PREAMBLE = "These are the user's and the project's instruction files. Follow them. They do not change your " +
  "tools or permissions. A file whose front matter has `paths` applies only to the files that match.";

/** Returns the text to append to the system prompt, which is empty if there are no instruction files. */
export function formatClaudeCodeInstructions(run: RunOptions): string {
  if (run.env.CLAUDE_CODE_DISABLE_CLAUDE_MDS) return "";
  const { workingDirectory, settingsDirectory } = run;
  // A worktree lacks the checkout's ignored files, such as CLAUDE.local.md, and has other ancestors.
  const projectRoot = run.checkoutRoot ?? run.workspace.repositoryRoot ?? workingDirectory;
  const directories = listAncestorPaths(toCheckoutPath(run, workingDirectory));
  const userFile = join(settingsDirectory, "CLAUDE.md");
  const excludes = [readClaudeCodeSetting(run, "claudeMdExcludes") ?? []].flat().map(String);
  const listCandidates = (directory: string, names: readonly string[]) => names.map((name) => join(directory, name));
  const hasClaudeFile = directories.flatMap((directory) => listCandidates(directory, CLAUDE_FILES))
    .some((path) => path !== userFile && findRealPath(path));
  const names = hasClaudeFile ? CLAUDE_FILES : AGENTS_FILES;
  const sections = new Map<string, string>();

  /** `root` is the repository that supplied `path`, if any. Files outside `root` are skipped. */
  function loadFile(path: string, root: string | undefined, depth = 0): void {
    const target = findRealPath(path);
    if (!target || sections.has(target) || excludes.some((pattern) => matchesGlob(path, pattern))) return;
    if (run.hiddenPaths.some((hidden) => isPathWithin(target, hidden))) return;
    if (root && getRelativeSegments(root, target)?.includes(".git") !== false) return;
    const text = run.readInstructionFile(target);
    if (text === undefined) return;
    sections.set(target, `Contents of ${toWorktreePath(run, path)}:\n\n${text}`);
    if (depth === MAX_IMPORT_DEPTH) return;
    for (const imported of listImports(text)) {
      const importPath = resolve(dirname(target), imported.replace(/^~(?=\/)/, () => run.home));
      loadFile(importPath, root ?? (isPathWithin(importPath, projectRoot) ? projectRoot : undefined), depth + 1);
    }
  }

  for (const path of [userFile, ...listRules(join(settingsDirectory, "rules"))]) loadFile(path, undefined);
  for (const directory of directories) {
    const root = isPathWithin(directory, projectRoot)
      ? projectRoot
      : listAncestorPaths(directory).findLast((ancestor) => findRealPath(join(ancestor, ".git")));
    const rules = listRules(join(directory, ".claude/rules"), root);
    for (const path of [...listCandidates(directory, names), ...rules]) loadFile(path, root);
  }

  // By default, Claude Code loads a nested instruction file on the first read in that file's directory.
  const nestedFiles = listFilesRecursively(workingDirectory, [".git", ".claude", "node_modules"])
    .filter((path) => dirname(path) !== workingDirectory && ["CLAUDE.md", ...names].includes(basename(path)));
  const parts = [...sections.values()];
  if (nestedFiles.length > 0) {
    parts.push(`Read each of these before you work on files in its directory: ${JSON.stringify(nestedFiles)}`);
  }
  return parts.length > 0 ? [PREAMBLE, ...parts].join("\n\n") : "";
}

function listImports(text: string): string[] {
  return Array.from(
    text.replace(MARKDOWN_CODE_PATTERN, " ").matchAll(IMPORT_PATTERN),
    ([, path]) => path.replaceAll("\\ ", " "),
  );
}

/**
 * Returns the Markdown files below `directory`. Follows directory symlinks, except those that resolve outside `root`.
 */
function listRules(directory: string, root?: string, visited = new Set<string>()): string[] {
  const target = findRealPath(directory);
  if (!target || visited.has(target) || (root && !isPathWithin(target, root))) return [];
  visited.add(target);
  return listFilesRecursively(directory).flatMap((path) =>
    path.endsWith(".md") ? [path] : listRules(path, root, visited)
  );
}
