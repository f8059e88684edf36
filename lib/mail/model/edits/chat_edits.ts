import { EDIT_LIMITS } from "../../../limits.ts";
import { findDiskFingerprint, type Repository } from "../../../util/git_repository.ts";
import type { ChatId } from "../ids.ts";

export type Worktree = Pick<Repository, "root" | "fingerprints">;

/** The worktree for all paths outside a repository. Its paths are absolute. */
export const NO_WORKTREE: Worktree = { root: "", fingerprints: [] };

export interface TrackedFile {
  readonly path: string;
  /** The timestamp of the last edit attempt. `editedAt` is that of the last allowed edit. */
  at: number;
  editedAt?: number;
  /** The chats for which the hook has already reported a conflict on this file. */
  reportedConflicts?: string[];
}

/** A chat's declared globs and tracked files in one worktree. Paths are relative to `root`. */
export interface WorktreeEdits extends Worktree {
  declared: string[];
  /** Oldest first. */
  files: TrackedFile[];
}

export interface ChatEdits {
  readonly chat: ChatId;
  readonly sessionId?: string;
  worktrees: WorktreeEdits[];
  /** Set if a conflict warning is pending, for a client that accepts it only after the edit. */
  warning?: boolean;
}

/** Removes empty worktrees, and the oldest files until `edits` fits `EDIT_LIMITS.recordChars`. */
export function evictOldestFiles(edits: ChatEdits): void {
  const measureChars = (value: unknown): number => JSON.stringify(value).length;
  const hasEntries = ({ declared, files }: WorktreeEdits): boolean => declared.length + files.length > 0;
  edits.worktrees = edits.worktrees.filter(hasEntries);
  for (let excess = measureChars(edits) - EDIT_LIMITS.recordChars; excess > 0;) {
    const [oldest] = edits.worktrees.filter(({ files }) => files.length > 0).sort((a, b) =>
      a.files[0].at - b.files[0].at
    );
    if (!oldest) break;
    excess -= measureChars(oldest.files.shift());
    if (!hasEntries(oldest)) excess -= measureChars(oldest);
  }
  edits.worktrees = edits.worktrees.filter(hasEntries);
}

export function ensureWorktreeEdits(edits: ChatEdits, { root, fingerprints }: Worktree): WorktreeEdits {
  const existing = edits.worktrees.find((worktree) => isSameWorktree(worktree, { root, fingerprints }));
  if (existing) return existing;
  const worktree = { root, fingerprints, declared: [], files: [] };
  edits.worktrees.push(worktree);
  return worktree;
}

/**
 * Fingerprints distinguish equal paths on two machines. The disk fingerprint takes precedence, because it is
 * independent of the origin.
 */
export function isSameWorktree(a: Worktree, b: Worktree): boolean {
  return a.root === b.root &&
    (findDiskFingerprint(a) ?? a.fingerprints.join()) === (findDiskFingerprint(b) ?? b.fingerprints.join());
}

export function dropExpiredFiles(edits: ChatEdits, now: number): ChatEdits {
  // Use the absolute difference, because the clock is not monotonic.
  const isRecent = (at: number): boolean => Math.abs(now - at) < EDIT_LIMITS.recentMs;
  for (const worktree of edits.worktrees) {
    worktree.files = worktree.files.filter(({ at }) => isRecent(at));
    for (const file of worktree.files) {
      if (file.editedAt !== undefined && !isRecent(file.editedAt)) delete file.editedAt;
    }
  }
  return edits;
}

export interface EditedFile extends Worktree {
  readonly path: string;
}
