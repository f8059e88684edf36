/** Extracts from a hook's input the files that a client's tool is about to modify. */
import { dirname, join, relative, resolve, sep } from "node:path";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { EDIT_LIMITS } from "../../limits.ts";
import { type EditedFile, NO_WORKTREE } from "../../mail/model/edits/chat_edits.ts";
import { findRealPath, findRepository } from "../../util/git_repository.ts";
import type { HookInput } from "../client_adapter.ts";

/** Matches a patch's file header. Content lines start with `+`, `-` or a space, so they cannot match. */
const PATCH_HEADER = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)/gm;

export function listEditedFiles({ tool_input, cwd }: HookInput, env: Environment): EditedFile[] {
  const { file_path, notebook_path, path, command, input } = Object(tool_input);
  const patchedPaths = [...filterNonEmptyStrings(tool_input, command, input).join("\n").matchAll(PATCH_HEADER)].map((
    [, path],
  ) => path.trim());
  return [...new Set([...filterNonEmptyStrings(file_path, notebook_path, path), ...patchedPaths])].slice(
    0,
    EDIT_LIMITS.files,
  )
    .map((path) => resolveEditedFile(path, String(cwd), env))
    .filter(({ path }) => path.length <= EDIT_LIMITS.pathChars);
}

function filterNonEmptyStrings(...values: unknown[]): string[] {
  return values.filter((value): value is string => typeof value === "string" && value !== "");
}

/** Resolves `input` to a canonical path, following symlinks, even if the file or its directories do not exist yet. */
function resolveEditedFile(input: string, cwd: string, env: Environment): EditedFile {
  const absolutePath = resolve(cwd, input);
  let existingAncestor = absolutePath;
  while (!findRealPath(existingAncestor) && existingAncestor !== dirname(existingAncestor)) {
    existingAncestor = dirname(existingAncestor);
  }
  const realAncestor = findRealPath(existingAncestor) ?? existingAncestor;
  const file = join(realAncestor, relative(existingAncestor, absolutePath));
  const { root, fingerprints } = findRepository(realAncestor, getHomeDirectory(env)) ?? NO_WORKTREE;
  return { root, fingerprints, path: (root ? relative(root, file) : file).replaceAll(sep, "/").normalize() };
}
