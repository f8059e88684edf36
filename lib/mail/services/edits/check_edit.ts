/** The pre-edit hook's check for whether another running chat is editing the same file. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { EDIT_LIMITS } from "../../../limits.ts";
import type { Chat } from "../../model/chat.ts";
import {
  type ChatEdits,
  type EditedFile,
  ensureWorktreeEdits,
  evictOldestFiles,
  isSameWorktree,
  type TrackedFile,
  type WorktreeEdits,
} from "../../model/edits/chat_edits.ts";
import { createOverlapTest } from "../../model/edits/globs.ts";
import { createEditMatcher, listMatchingWorktrees } from "../../model/edits/overlaps.ts";
import { getEdits, saveEdits } from "../../storage/edits.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";
import { listProjectEdits } from "./running_edits.ts";

/** The other chat's location. "same directory" blocks the edit; "other worktree" only produces a warning. */
export type EditConflict = "same directory" | "other worktree";

/** Records the `edited` files. Returns a conflict once per file and other chat, so a retried edit is allowed. */
export async function checkEdit(
  tx: Transaction,
  mailbox: Mailbox,
  chat: Chat,
  edited: readonly EditedFile[],
  defersWarning: boolean | undefined,
): Promise<EditConflict | undefined> {
  if (!isSessionAlive(mailbox, chat.session)) return undefined;
  const [ownEdits, projectEdits] = await Promise.all([
    getEdits(tx, mailbox, chat),
    listProjectEdits(tx, mailbox, chat.project),
  ]);
  const now = mailbox.now();
  const files = edited.map((file) => trackFile(ensureWorktreeEdits(ownEdits, file), file.path, now));
  // Sub-agents' edits count as the chat's own, so declarations from the same session are excluded too.
  const found = findNewConflicts(
    ownEdits,
    files,
    projectEdits.filter(({ sessionId }) => sessionId !== ownEdits.sessionId),
  );
  // Ignore conflicts on evicted files: a block that is not recorded would also block the retry.
  evictOldestFiles(ownEdits);
  const conflicts = found.filter(({ worktree, file }) => worktree.files.includes(file)).map(({ conflict }) => conflict);
  const conflict = conflicts.includes("same directory") ? "same directory" : conflicts.at(0);
  for (const file of conflict === "same directory" ? [] : files) file.editedAt = now;
  const isDeferred = defersWarning && conflict === "other worktree";
  saveEdits(tx, chat, { ...ownEdits, warning: ownEdits.warning || isDeferred || undefined });
  return isDeferred ? undefined : conflict;
}

export async function hasEditWarning(reader: StoreReader, mailbox: Mailbox, chat: Chat): Promise<boolean> {
  return (await getEdits(reader, mailbox, chat)).warning === true;
}

export async function takeEditWarning(tx: Transaction, mailbox: Mailbox, chat: Chat): Promise<EditConflict> {
  saveEdits(tx, chat, { ...await getEdits(tx, mailbox, chat), warning: undefined });
  return "other worktree";
}

/** Adds or updates the entry for `path` and moves it to the end of `worktree.files`, the most recent position. */
function trackFile(worktree: WorktreeEdits, path: string, now: number): TrackedFile {
  const file = Object.assign(worktree.files.find((tracked) => tracked.path === path) ?? { path }, { at: now });
  worktree.files = [...worktree.files.filter((tracked) => tracked !== file), file];
  return file;
}

/** Returns the conflicts on `files` that have not been reported yet, and adds them to `reportedConflicts`. */
function findNewConflicts(ownEdits: ChatEdits, files: readonly TrackedFile[], others: readonly ChatEdits[]) {
  const overlap = createOverlapTest(EDIT_LIMITS.steps);
  const found: { worktree: WorktreeEdits; file: TrackedFile; conflict: EditConflict }[] = [];
  for (const worktree of ownEdits.worktrees) {
    const editedFiles = worktree.files.filter((file) => files.includes(file));
    for (const other of others) {
      for (const otherWorktree of listMatchingWorktrees(other, worktree)) {
        const conflict = isSameWorktree(worktree, otherWorktree) ? "same directory" : "other worktree";
        const [matchesPath, conflictKey] = [createEditMatcher(otherWorktree, overlap), `${other.chat} ${conflict}`];
        for (
          const file of editedFiles.filter(({ reportedConflicts, path }) =>
            !reportedConflicts?.includes(conflictKey) && matchesPath(path)
          )
        ) {
          file.reportedConflicts = [...file.reportedConflicts ?? [], conflictKey];
          found.push({ worktree, file, conflict });
        }
      }
    }
  }
  return found;
}
