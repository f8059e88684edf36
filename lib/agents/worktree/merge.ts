/** The three-way merge of edits onto a checkout. Computes the result and writes nothing. */
import { join } from "node:path";
import { runIsolatedGit } from "../../data/files/git.ts";
import type { Environment } from "../../util/environment.ts";
import { CONFLICT_LABELS, type FileEdit, type FileVersion, isSameContent, isSameVersion, LINK_MODE } from "./change.ts";
import {
  createScratchDirectory,
  findLinkInfo,
  findNonDirectoryParent,
  foldCase,
  isCaseInsensitive,
} from "./file_system.ts";

/** `git merge-file` exits with the number of conflicts, up to this value. */
const MAX_CONFLICT_COUNT = 127;

export interface MergeConflict extends FileEdit {
  /** The text with conflict markers, if all versions are text. */
  readonly marked?: FileVersion;
  /** The path, or its parent, at which the checkout holds something else. */
  readonly blockingPath?: string;
}

export interface MergeResult {
  /** `before` is the current version. */
  readonly edits: FileEdit[];
  /** `before` is the current version, and `after` the incoming one. */
  readonly conflicts: MergeConflict[];
}

/** `readCurrent` returns a file's version in `checkoutRoot`. Any other entry there is an obstruction. */
export async function mergeEdits(
  incoming: readonly FileEdit[],
  checkoutRoot: string,
  readCurrent: (path: string) => FileVersion | undefined,
  env: Environment,
): Promise<MergeResult> {
  const getKey = isCaseInsensitive(checkoutRoot) ? foldCase : (path: string) => path;
  const getDeletedKeys = (edits: readonly FileEdit[]) =>
    new Set(edits.filter(({ after }) => !after).map(({ path }) => getKey(path)));
  const incomingDeletions = getDeletedKeys(incoming);
  const merged: FileEdit[] = [];
  const conflicts: MergeConflict[] = [];
  for (const { path, before, after } of await followRenames(incoming, readCurrent, env)) {
    // In a rename that changes only the letter case, the new name resolves to the old file.
    const current = !before && incomingDeletions.has(getKey(path)) ? undefined : readCurrent(path);
    if (isSameVersion(current, after)) continue;
    const result = isSameVersion(current, before)
      ? { version: after, isClean: true }
      : await mergeVersions(before, current, after, env);
    if (!result.isClean) conflicts.push({ path, before: current, after, marked: result.version });
    else if (!isSameVersion(current, result.version)) merged.push({ path, before: current, after: result.version });
  }

  const deletions = getDeletedKeys(merged);
  const findBlockingPath = ({ path, before }: FileEdit) =>
    before ? undefined : findObstruction(checkoutRoot, path, (entry) => deletions.has(getKey(entry)));
  const located = conflicts.map((conflict) => ({ ...conflict, blockingPath: findBlockingPath(conflict) }));
  const { edits = [], blocked = [] } = Object.groupBy(
    merged.map((edit) => ({ ...edit, blockingPath: findBlockingPath(edit) })),
    ({ blockingPath }) => blockingPath ? "blocked" : "edits",
  );
  return { edits, conflicts: [...located, ...blocked] };
}

/** Carries the checkout's edits of a renamed file over to its new path, where they merge cleanly. */
async function followRenames(
  incoming: readonly FileEdit[],
  readCurrent: (path: string) => FileVersion | undefined,
  env: Environment,
): Promise<Iterable<FileEdit>> {
  const edits = new Map(incoming.map((edit) => [edit.path, edit]));
  for (const { path, after, renamedFrom } of incoming) {
    if (!renamedFrom) continue;
    const [before, current] = [edits.get(renamedFrom)?.before, readCurrent(renamedFrom)];
    if (!current || isSameVersion(before, current)) continue;
    const { version, isClean } = await mergeVersions(before, current, after, env);
    if (isClean) edits.set(path, { path, after: version }).set(renamedFrom, { path: renamedFrom, before: current });
  }
  return edits.values();
}

/** Returns what keeps a new file from being created at `path` once the files that match `isDeleted` are gone. */
function findObstruction(root: string, path: string, isDeleted: (path: string) => boolean): string | undefined {
  if (foldCase(path.split("/")[0]) === ".git") return path.split("/")[0];
  const isRemovable = (entry: string): boolean => {
    const info = findLinkInfo(join(root, entry));
    if (!info?.isDirectory) return !info || isDeleted(entry);
    return Array.from(Deno.readDirSync(join(root, entry))).every(({ name }) => isRemovable(`${entry}/${name}`));
  };
  const entry = findNonDirectoryParent(root, path) ?? path;
  return isRemovable(entry) ? undefined : entry;
}

/** Merges two descendants of `base`. In a conflict, `version` has markers, or is undefined if it cannot have any. */
export async function mergeVersions(
  base: FileVersion | undefined,
  current: FileVersion | undefined,
  incoming: FileVersion | undefined,
  env: Environment,
): Promise<{ version?: FileVersion; isClean: boolean }> {
  if (!current || !incoming || [base, current, incoming].some((version) => version?.mode === LINK_MODE)) {
    return { isClean: false };
  }
  const mode = current.mode === base?.mode ? incoming.mode : current.mode;
  if (base && isSameContent(base, current)) return { version: { mode, content: incoming.content }, isClean: true };
  if (base && (isSameContent(base, incoming) || isSameContent(current, incoming))) {
    return { version: { mode, content: current.content }, isClean: true };
  }
  const contents = { current: current.content, base: base?.content ?? new Uint8Array(), incoming: incoming.content };
  if (Object.values(contents).some((content) => content.includes(0))) return { isClean: false };

  using scratch = createScratchDirectory();
  for (const [name, content] of Object.entries(contents)) Deno.writeFileSync(join(scratch.path, name), content);
  const labels = Object.values(CONFLICT_LABELS).flatMap((label) => ["-L", label]);
  const args = ["merge-file", "--stdout", ...labels, ...Object.keys(CONFLICT_LABELS)];
  const { exitCode, stdout } = await runIsolatedGit(scratch.path, args, env, { maxExitCode: MAX_CONFLICT_COUNT });
  // Two different new files conflict even if one is empty, which git would merge.
  if (!base && exitCode === 0) return { isClean: false };
  return { version: { mode, content: new Uint8Array(stdout) }, isClean: exitCode === 0 };
}
