/** Parses and stores the globs that a chat declares in `editing`. */
import { posix } from "node:path";
import type { Transaction } from "../../../kv/types.ts";
import { EDIT_LIMITS } from "../../../limits.ts";
import { quoteString } from "../../../util/format.ts";
import { AppError } from "../../../util/app_error.ts";
import type { Workspace } from "../../../util/git_repository.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { ensureWorktreeEdits, NO_WORKTREE } from "../../model/edits/chat_edits.ts";
import { expandBraces } from "../../model/edits/globs.ts";
import { isAbsolutePath } from "../../model/edits/overlaps.ts";
import { getEdits, saveEdits } from "../../storage/edits.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

/** Validates the globs in `input` and converts them from cwd-relative to relative to the worktree root. */
export function parseEditGlobs(input: readonly string[], workspace: Workspace): string[] {
  const tooManyGlobsMessage =
    `"editing" takes at most ${EDIT_LIMITS.globs} paths or globs. Specify their directories instead.`;
  const globs = new Set<string>();
  let globCount = 0;
  for (const text of input.map((text) => text.trim()).filter(Boolean)) {
    if (text.length > EDIT_LIMITS.pathChars) {
      throw new AppError(
        "too_large",
        `A path in "editing" has ${text.length} characters; the maximum is ${EDIT_LIMITS.pathChars}.`,
      );
    }
    if (text.split("{").length !== text.split("}").length || text.startsWith("!")) {
      throw new AppError(
        "bad_arguments",
        `Cannot use ${quoteString(text)}. "editing" is a list of globs with *, ** and {a,b}.`,
      );
    }
    for (const glob of expandBraces(text)) {
      if (++globCount > EDIT_LIMITS.globs) throw new AppError("too_large", tooManyGlobsMessage);
      globs.add(resolveFromWorktreeRoot(glob, workspace));
    }
  }
  return [...globs];
}

/** Replaces the declared globs of `chat` with `globs`. */
export async function declareEdits(
  tx: Transaction,
  mailbox: Mailbox,
  { session, workspace: { repository } }: CallContext,
  chat: Chat,
  globs: string[],
): Promise<void> {
  const edits = await getEdits(tx, mailbox, chat, session.id);
  for (const worktree of edits.worktrees) worktree.declared = [];
  ensureWorktreeEdits(edits, repository ?? NO_WORKTREE).declared = globs;
  saveEdits(tx, chat, edits);
}

/** Uses string operations only, because the caller may run on a different machine than the mailbox. */
function resolveFromWorktreeRoot(glob: string, { cwd, repository }: Workspace): string {
  const normalizePath = (path: string): string =>
    posix.normalize(path.replaceAll("\\", "/")).normalize().replace(/\/$/, "");
  const path = normalizePath(cwd === undefined || isAbsolutePath(normalizePath(glob)) ? glob : `${cwd}/${glob}`);
  const rootPrefix = repository ? `${normalizePath(repository.root)}/` : "";
  if (!`${path}/`.startsWith(rootPrefix)) {
    throw new AppError(
      "bad_arguments",
      `${quoteString(glob)} is outside your worktree. Use paths relative to your working directory.`,
    );
  }
  const relativePath = path.slice(rootPrefix.length);
  if (relativePath.length > EDIT_LIMITS.pathChars) {
    throw new AppError(
      "too_large",
      `With its parent directories, ${quoteString(glob)} is over ${EDIT_LIMITS.pathChars} characters long.`,
    );
  }
  return relativePath === "" || relativePath === "." ? "**" : relativePath;
}
