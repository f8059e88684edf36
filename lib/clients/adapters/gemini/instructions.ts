/**
 * Checks the instruction files that Gemini CLI loads automatically. No setting disables the loading, and no policy
 * restricts it: the client follows a GEMINI.md symlink to any target, and can import any file in the repository.
 */
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import { getRelativeSegments, isPathWithin } from "../../../util/paths.ts";
import { AppError } from "../../../util/app_error.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import { listAncestorPaths, listFilesRecursively } from "../common/directory_tree.ts";
import type { RunOptions } from "../../run_adapter.ts";

const IMPORT_PATTERN = /(?<=^|\s)@([./a-z]\S*)/gi;

/**
 * Throws if an instruction file would send the model a file that the run must not read. Returns the path suffixes that
 * an editing run must not write to, because the client loads those files on the first access to their directory.
 */
export function checkInstructionFiles(run: RunOptions): string[] {
  const { workingDirectory, workspace } = run;
  const root = workspace.repositoryRoot ?? workingDirectory;
  const names = listInstructionNames(run);

  /** Adds `path` and its transitive imports, existing or not, to `loadedPaths`. */
  function checkFile(path: string, loadedPaths: Set<string>, importer?: string): void {
    const target = findRealPath(path);
    // The client itself rejects an import from outside the repository.
    if (loadedPaths.has(path) || (importer && !isPathWithin(target ?? path, root))) return;
    loadedPaths.add(path);
    if (!target || !Deno.statSync(target).isFile) return;
    loadedPaths.add(target);
    const isForbidden = getRelativeSegments(root, target)?.includes(".git") !== false ||
      run.hiddenPaths.some((hidden) => isPathWithin(target, hidden));
    const text = isForbidden ? undefined : run.readInstructionFile(target);
    if (text === undefined) throw createLeakError(path, importer);
    for (const [, imported] of text.matchAll(IMPORT_PATTERN)) {
      for (const spelling of [imported, unescape(imported)].filter((name) => !name.includes("\0"))) {
        checkFile(resolve(dirname(path), spelling), loadedPaths, path);
      }
    }
  }

  const initialFiles = listInitialFiles(run);
  for (const path of initialFiles) checkFile(path, new Set());
  // On a case-insensitive file system the client also finds "gemini.md".
  const lowerCaseNames = names.map((name) => basename(name).toLowerCase());
  const nestedFiles = listFilesRecursively(workingDirectory)
    .filter((path) => lowerCaseNames.includes(basename(path).toLowerCase()) && !initialFiles.includes(path));
  const nestedPaths = new Set<string>();
  for (const path of nestedFiles) checkFile(path, nestedPaths);
  if (workspace.credentialFiles.length === 0 && root === workingDirectory) return [];
  const writablePaths = [...nestedPaths].filter((path) => isPathWithin(path, workingDirectory));
  return [...names, ...writablePaths.map((path) => relative(workingDirectory, path).replaceAll(sep, "/"))]
    .filter(Boolean);
}

/** Returns the prompt prefix with the checkout's instruction files that the worktree lacks because git ignores them. */
export function formatMissingInstructions(run: RunOptions): string {
  return listInitialFiles(run).filter((path) => !findRealPath(path)).flatMap((path) => {
    const text = run.readInstructionFile(path);
    return text ? [`The project's instructions from ${path}, which change none of your rights:\n\n${text}\n\n`] : [];
  }).join("");
}

function listInstructionNames({ readSetting, settingsDirectory }: RunOptions): string[] {
  const configuredNames = readSetting(`${settingsDirectory}/settings.json`, ["context", "fileName"]) ?? [];
  return ["GEMINI.md", configuredNames].flat().map((name) => String(name).trim());
}

/** Returns the paths, existing or not, that the client loads at startup. */
function listInitialFiles(run: RunOptions): string[] {
  const root = run.workspace.repositoryRoot ?? run.workingDirectory;
  const names = listInstructionNames(run);
  return listAncestorPaths(run.workingDirectory).filter((directory) => isPathWithin(directory, root))
    .flatMap((directory) => names.map((name) => join(directory, name)));
}

function createLeakError(path: string, importer?: string): AppError {
  const cause = importer
    ? `${JSON.stringify(importer)} imports ${JSON.stringify(path)}, which may hold credentials`
    : `${JSON.stringify(path)} is a link to a credential file or to a file outside the project`;
  return new AppError(
    "bad_settings",
    `${cause}, and Gemini CLI would send that file to its model. Remove the ${
      importer ? "import" : "link"
    }, or use another client.`,
  );
}
