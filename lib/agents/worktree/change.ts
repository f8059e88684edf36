/** The edits of one run as plain data. A change holds each file's working tree bytes, so no git conversion applies. */
import { Buffer } from "node:buffer";

export const FILE_MODE = "100644";
export const EXECUTABLE_MODE = "100755";
export const LINK_MODE = "120000";
export type FileMode = typeof FILE_MODE | typeof EXECUTABLE_MODE | typeof LINK_MODE;

/** Ends the name of the file that holds the agent's version in a conflict that markers cannot express. */
export const CONFLICT_SUFFIX = ".mcpmessage-conflict";
/** The labels of the conflict markers. */
export const CONFLICT_LABELS = { current: "checkout", base: "base", incoming: "agent's change" } as const;

export interface FileVersion {
  readonly mode: FileMode;
  /** The file's bytes, or the target of a symbolic link. */
  readonly content: Uint8Array;
}

export interface FileEdit {
  /** Relative to the checkout's root, with "/". */
  readonly path: string;
  /** Undefined if the file is added. */
  readonly before?: FileVersion;
  /** Undefined if the file is deleted. */
  readonly after?: FileVersion;
  /** On an added file: the deleted file that it replaces. */
  readonly renamedFrom?: string;
}

export interface ChangedFile extends FileEdit {
  readonly status: "added" | "modified" | "deleted";
}

export interface GuardedPath {
  readonly path: string;
  /** A noun phrase, such as "a git hook". */
  readonly reason: string;
}

export interface Change {
  readonly checkoutRoot: string;
  /** Equal for two snapshots with the same files. */
  readonly baseId: string;
  readonly files: readonly ChangedFile[];
  readonly insertions: number;
  readonly deletions: number;
  /**
   * What the agent wrote and the change leaves out: ignored files, special files, and names that are not UTF-8.
   * A directory ends with "/".
   */
  readonly omittedPaths: readonly string[];
  /** The files and directories that are guarded by this checkout's configuration, whatever their names. */
  readonly configuredGuards: readonly GuardedPath[];
  /** The patch, after a note on the files that it leaves out. */
  readonly diff: Uint8Array;
}

/** Returns the content of changes.diff. */
export function formatChangeDiff(change: Change): Uint8Array {
  return change.diff;
}

/** Returns the paths that still hold a conflict marker or a conflict file that a rebase wrote. */
export function listUnresolvedConflicts({ files }: Pick<Change, "files">): string[] {
  return files.filter(({ path, before, after }) =>
    after && (path.includes(CONFLICT_SUFFIX) || countMarkers(after) > countMarkers(before))
  ).map(({ path }) => path);
}

function countMarkers(version: FileVersion | undefined): number {
  const markers = new RegExp(`^(<{7} ${CONFLICT_LABELS.current}|>{7} ${CONFLICT_LABELS.incoming})$`, "gm");
  return version ? toBuffer(version.content).toString("latin1").match(markers)?.length ?? 0 : 0;
}

/** Returns the edits that undo `edits`. */
export function reverseEdits(edits: readonly FileEdit[]): FileEdit[] {
  const newPaths = new Map(edits.map(({ path, renamedFrom }) => [renamedFrom, path]));
  return edits.map(({ path, before, after }) => ({
    path,
    before: after,
    after: before,
    renamedFrom: newPaths.get(path),
  }));
}

export function isSameVersion(left: FileVersion | undefined, right: FileVersion | undefined): boolean {
  return left && right ? left.mode === right.mode && isSameContent(left, right) : left === right;
}

export function isSameContent(left: FileVersion, right: FileVersion): boolean {
  return toBuffer(left.content).equals(right.content);
}

/** Returns a view of `bytes`, not a copy. */
export function toBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
