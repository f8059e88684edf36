/** Finds the files that two chats both edit. */
import type { ChatEdits, Worktree, WorktreeEdits } from "./chat_edits.ts";
import { createLiteralGlob, type Glob, type OverlapTest, parseGlob } from "./globs.ts";

export function isAbsolutePath(path: string): boolean {
  return /^([a-z]:)?\//i.test(path);
}

/**
 * Returns the chat's worktrees that share one of `fingerprints`. A worktree without fingerprints matches every
 * repository of the project.
 */
export function listMatchingWorktrees(
  { worktrees }: ChatEdits,
  { fingerprints }: Worktree,
): WorktreeEdits[] {
  return worktrees.filter((worktree) =>
    fingerprints.length === 0 || worktree.fingerprints.length === 0 ||
    worktree.fingerprints.some((fingerprint) => fingerprints.includes(fingerprint))
  );
}

/** Returns a predicate for paths that the chat has declared or recently edited in this worktree. */
export function createEditMatcher({ declared, files }: WorktreeEdits, overlap: OverlapTest): (path: string) => boolean {
  const [edited, isDeclared] = [new Set(listEditedPaths(files)), createDeclarationMatcher(declared, overlap)];
  return (path) => edited.has(path) || isDeclared(path);
}

/** Returns the globs and files of `own` that overlap with `other`. Discloses no other path of `other`. */
export function listOverlappingPaths(own: ChatEdits, other: ChatEdits, overlap: OverlapTest): string[] {
  const found = own.worktrees.flatMap((ownWorktree) =>
    listMatchingWorktrees(other, ownWorktree).flatMap((otherWorktree) => [
      ...ownWorktree.declared.filter((glob) =>
        otherWorktree.declared.some((otherGlob) =>
          isSamePathKind(glob, otherGlob) && overlap(parseDeclaration(glob), parseDeclaration(otherGlob))
        ) ||
        listEditedPaths(otherWorktree.files).some(createDeclarationMatcher([glob], overlap))
      ),
      ...ownWorktree.files.map(({ path }) => path).filter(createEditMatcher(otherWorktree, overlap)).reverse(),
    ])
  );
  return [...new Set(found)];
}

function listEditedPaths(files: WorktreeEdits["files"]): string[] {
  return files.filter(({ editedAt }) => editedAt !== undefined).map(({ path }) => path);
}

/** Returns a predicate for paths that match `declared`. A glob that matches a directory matches its contents too. */
export function createDeclarationMatcher(declared: readonly string[], overlap: OverlapTest): (path: string) => boolean {
  const globs = declared.map((text) => ({ text, glob: parseGlob(`${text}/**`) }));
  return (path) => {
    const file = createLiteralGlob(path);
    return globs.some(({ text, glob }) => isSamePathKind(text, path) && overlap(glob, file));
  };
}

/** Parses `text` as a file glob if it has an extension, otherwise as a directory glob. */
function parseDeclaration(text: string): Glob {
  return parseGlob(/[^/]\.\w+$/.test(text) ? text : `${text}/**`);
}

function isSamePathKind(a: string, b: string): boolean {
  return isAbsolutePath(a) === isAbsolutePath(b);
}
