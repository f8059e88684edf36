// Parses a unified diff with jsdiff, and recovers what jsdiff discards: hunk headers, line positions and comments.
import type { StructuredPatch, StructuredPatchHunk } from "diff";
import { parsePatch } from "diff/lib/patch/parse.js";
import { AppError } from "../../util/app_error.ts";

const NULL_PATH = "/dev/null";
const HUNK_HEADER = /^@@\s/;
const GIT_FILE_HEADER = "diff --git ";
/** The lines outside hunks whose information a `FileChange` contains, or that carry none. */
const METADATA_LINE =
  /^(diff |index |Index: |={67}|--- |\+\+\+ |(old|new|new file|deleted file) mode |(dis)?similarity index |(rename|copy) (from|to) )/;
/** The lines of a `GIT binary patch`: a size, base85 data, or a blank line. */
const BINARY_PATCH_LINE = /^((literal|delta) \d+|[A-Za-z][!-~]{5,65})?\r?$/;
const MAX_PATH_CHARS = 1_000;
const MAX_ERROR_CHARS = 200;

export interface FileChange {
  /** The path after the change, or of a deleted file. Empty for a hunk without a file header. */
  readonly path: string;
  /** The path before the change, if it differs from `path`. */
  readonly oldPath?: string;
  readonly status: "added" | "deleted" | "renamed" | "copied" | "modified";
  /** Git's octal file modes, if the diff states them. */
  readonly oldMode?: string;
  readonly newMode?: string;
  readonly isBinary: boolean;
  readonly addedCount: number;
  readonly removedCount: number;
}

export interface Hunk extends StructuredPatchHunk {
  /** The complete `@@` line, including git's function context. */
  readonly header: string;
  /** The line number of `header` in the diff. */
  readonly sourceLine: number;
}

export interface ParsedDiff {
  readonly files: readonly { readonly change: FileChange; readonly hunks: readonly Hunk[] }[];
  /** All text outside the file changes, such as a commit message or a note about omitted files. */
  readonly comment: string;
}

/** Throws an `AppError` if `text` changes no file, or if a hunk contradicts its header. */
export function parseDiff(text: string): ParsedDiff {
  const patches = parsePatches(text);
  const { headers, binaryPatches, comment } = scanSourceLines(text.split("\n"), patches);
  const files = patches.map((patch) => ({
    change: buildFileChange(patch, binaryPatches.has(patch)),
    hunks: patch.hunks.map((hunk) => ({ ...hunk, ...headers.get(hunk)! })),
  }));
  return { files, comment };
}

function parsePatches(text: string): StructuredPatch[] {
  let patches: StructuredPatch[];
  try {
    patches = parsePatch(text).filter(({ isGit, hunks }) => isGit || hunks.length > 0);
  } catch (error) {
    throw createInvalidDiffError((error as Error).message.slice(0, MAX_ERROR_CHARS).toWellFormed());
  }
  if (patches.length === 0) throw createInvalidDiffError("It has no file header or hunk in the unified format");
  return patches;
}

function scanSourceLines(lines: readonly string[], patches: readonly StructuredPatch[]) {
  const hunks = patches.values().flatMap(({ hunks }) => hunks);
  const gitPatches = patches.values().filter(({ isGit }) => isGit);
  const headers = new Map<StructuredPatchHunk, Pick<Hunk, "header" | "sourceLine">>();
  const binaryPatches = new Set<StructuredPatch>();
  const commentLines: string[] = [];
  let gitPatch: StructuredPatch | undefined;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    if (line.startsWith(GIT_FILE_HEADER)) gitPatch = gitPatches.next().value;
    else if (HUNK_HEADER.test(line)) {
      const hunk = hunks.next().value!;
      if (Number.isNaN(hunk.oldStart)) {
        throw createInvalidDiffError(`The hunk at line ${index + 1} has no line numbers`);
      }
      headers.set(hunk, { header: line.trimEnd(), sourceLine: index + 1 });
      index += hunk.lines.length;
      gitPatch = undefined;
    } else if (gitPatch && /^(GIT binary patch|Binary files )/.test(line)) {
      binaryPatches.add(gitPatch);
      while (index + 1 < lines.length && BINARY_PATCH_LINE.test(lines[index + 1])) index++;
    } else if (!METADATA_LINE.test(line)) commentLines.push(line);
  }
  return { headers, binaryPatches, comment: commentLines.join("\n").trim() };
}

function buildFileChange(patch: StructuredPatch, isBinary: boolean): FileChange {
  const [oldPath, newPath] = getPaths(patch);
  const countLines = (sign: string): number =>
    patch.hunks.reduce((sum, { lines }) => sum + lines.filter((line) => line[0] === sign).length, 0);
  return {
    path: newPath ?? oldPath ?? "",
    oldPath: newPath === undefined || oldPath === newPath ? undefined : oldPath,
    status: getStatus(patch),
    oldMode: patch.oldMode?.slice(0, 6),
    newMode: patch.newMode?.slice(0, 6),
    isBinary,
    addedCount: countLines("+"),
    removedCount: countLines("-"),
  };
}

/** Returns the old and the new path, without git's `a/` and `b/` prefixes if both have them. */
function getPaths({ oldFileName, newFileName }: StructuredPatch): (string | undefined)[] {
  const paths = [oldFileName, newFileName].map((path) => path === NULL_PATH ? undefined : path);
  const hasPrefixes = (paths[0]?.startsWith("a/") ?? true) && (paths[1]?.startsWith("b/") ?? true);
  return paths.map((path) => path?.slice(hasPrefixes ? 2 : 0)).map((path) =>
    path && path.length > MAX_PATH_CHARS ? `…${path.slice(-MAX_PATH_CHARS)}` : path
  );
}

function getStatus(patch: StructuredPatch): FileChange["status"] {
  if (patch.isCreate || patch.oldFileName === NULL_PATH) return "added";
  if (patch.isDelete || patch.newFileName === NULL_PATH) return "deleted";
  return patch.isRename ? "renamed" : patch.isCopy ? "copied" : "modified";
}

function createInvalidDiffError(cause: string): AppError {
  return new AppError("bad_arguments", `Not a valid diff. ${cause}.`);
}
