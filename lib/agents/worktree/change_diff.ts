/** Creates the patch and the line counts of a set of edits, in a scratch repository. */
import { Buffer } from "node:buffer";
import { basename } from "node:path";
import { containsPrivateKey, isCredentialFileName } from "../../data/files/credential_files.ts";
import { selectFilePatches, selectOversizedItems } from "../../data/files/diff_patch.ts";
import { MAX_GIT_OUTPUT_BYTES, runIsolatedGit } from "../../data/files/git.ts";
import { formatTruncatedList, quoteExcerpt } from "../../data/format.ts";
import { MAX_DATA_BYTES } from "../../limits.ts";
import type { Environment } from "../../util/environment.ts";
import { type Change, type FileEdit, type FileVersion, LINK_MODE, toBuffer } from "./change.ts";
import { createScratchRepository } from "./scratch_repository.ts";

const MAX_NOTE_BYTES = 16 * 1024;
/** A patch of empty lines is twice as large as the content, and headers add to that. */
const MAX_COMPARED_BYTES = MAX_GIT_OUTPUT_BYTES / 3;

export interface ChangeDiff extends Pick<Change, "diff" | "insertions" | "deletions"> {
  /** Maps the new path of each renamed file to its old path. */
  readonly renames: ReadonlyMap<string, string>;
}

export interface DiffExclusions {
  /** Files that git stores through a filter, such as git-crypt. */
  readonly filtered: ReadonlySet<string>;
  /** Files that may hold credentials, apart from those that are recognized by name or content. */
  readonly sensitive: ReadonlySet<string>;
}

export async function createChangeDiff(
  edits: readonly FileEdit[],
  exclusions: DiffExclusions,
  env: Environment,
): Promise<ChangeDiff> {
  const sized = edits.map((edit) => ({
    ...edit,
    size: (edit.before?.content.length ?? 0) + (edit.after?.content.length ?? 0),
  }));
  const tooLarge = selectOversizedItems(sized, Infinity, MAX_COMPARED_BYTES);
  const { sensitive = [], filtered = [], oversized = [], compared = [] } = Object.groupBy(sized, (edit) => {
    if (tooLarge.has(edit)) return "oversized";
    if (exclusions.sensitive.has(edit.path) || holdsCredential(edit)) return "sensitive";
    return exclusions.filtered.has(edit.path) ? "filtered" : "compared";
  });
  const { counts, patch } = await compareVersions(compared, env);
  const selection = selectFilePatches(patch, MAX_DATA_BYTES - MAX_NOTE_BYTES);
  const listPaths = (list: readonly FileEdit[]) => list.map(({ path }) => path);
  const note = Object.entries({
    "files over the size limit": [...listPaths(oversized), ...selection.oversized],
    "binary files": selection.binary,
    "files that git stores through a filter, such as git-crypt or LFS": listPaths(filtered),
    "files that may hold credentials": listPaths(sensitive),
  }).filter(([, paths]) => paths.length > 0).map(([label, paths]) =>
    `The change includes, and this diff leaves out, ${label}: ${
      formatTruncatedList(paths.map((path) => quoteExcerpt(path, 200)), 1000)
    }.\n`
  ).join("");
  return {
    diff: new Uint8Array(Buffer.concat([Buffer.from(note && `${note}\n`), ...selection.patches])),
    // The counts of a binary file are "-".
    insertions: counts.reduce((sum, [, inserted]) => sum + (Number(inserted) || 0), 0),
    deletions: counts.reduce((sum, [, , deleted]) => sum + (Number(deleted) || 0), 0),
    renames: new Map(counts.filter((match) => match[3]).map(([, , , oldPath, newPath]) => [newPath, oldPath])),
  };
}

/**
 * A new file holds only what the agent wrote, so its name does not hide it. Nor is `.envrc` hidden, which runs by itself
 * and which the user must see before applying it: an untracked one is never in a worktree.
 */
export function holdsCredential({ path, before, after }: FileEdit): boolean {
  return (before !== undefined && basename(path) !== ".envrc" && isCredentialFileName(basename(path))) ||
    [before, after].some((version) => version && containsPrivateKey(toBuffer(version.content).toString("latin1")));
}

/** Returns the `--numstat` records and the patch. */
async function compareVersions(
  edits: readonly FileEdit[],
  env: Environment,
): Promise<{ counts: RegExpExecArray[]; patch: Buffer }> {
  if (edits.length === 0) return { counts: [], patch: Buffer.alloc(0) };
  using scratch = createScratchRepository();
  const input = Buffer.concat((["before", "after"] as const).flatMap((side) => [
    Buffer.from(`commit refs/heads/${side}\ncommitter mcpmessage <> 0 +0000\ndata 0\n`),
    ...edits.flatMap((edit) => edit[side] ? formatImportCommand(edit.path, edit[side]) : []),
  ]));
  await runIsolatedGit(scratch.path, ["fast-import", "--quiet"], env, { input });
  const args = ["diff-tree", "-r", "-z", "--find-renames", "--numstat", "--patch", "before", "after"];
  const output = toBuffer((await runIsolatedGit(scratch.path, args, env)).stdout);
  const patchOffset = output.indexOf("\0\0") + 2;
  const counts = output.toString("utf8", 0, patchOffset).matchAll(/(\S+)\t(\S+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/gy);
  return { counts: [...counts], patch: output.subarray(patchOffset) };
}

function formatImportCommand(path: string, { mode, content }: FileVersion): Uint8Array[] {
  // Git refuses to store these names.
  const reservedName = mode === LINK_MODE ? /(?<=^|\/)\.git(modules)?(?=[/\\]|$)/gi : /(?<=^|\/)\.git(?=[/\\]|$)/gi;
  const quotedPath = path.replace(reservedName, "[$&]").replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return [Buffer.from(`M ${mode} inline "${quotedPath}"\ndata ${content.length}\n`), content];
}
