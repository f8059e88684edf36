import { basename } from "node:path";
import { MAX_INSTRUCTION_FILE_BYTES } from "../../limits.ts";
import { getRelativeSegments, isPathWithin } from "../../util/paths.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { containsPrivateKey, isCredentialFileName } from "../../data/files/credential_files.ts";

const TRUNCATION_NOTE = `\n[This file is longer than ${MAX_INSTRUCTION_FILE_BYTES} bytes. The rest is left out.]\n`;

/** Implements `RunOptions.readInstructionFile` for the project at `projectRoot`. */
export function readInstructionFile(
  path: string,
  projectRoot: string,
  hiddenPaths: readonly string[],
): string | undefined {
  const target = findRealPath(path);
  if (!target || [path, target].some((name) => isCredentialFileName(basename(name)))) return undefined;
  if (hiddenPaths.some((hidden) => isPathWithin(target, findRealPath(hidden) ?? hidden))) return undefined;
  const segments = getRelativeSegments(findRealPath(projectRoot) ?? projectRoot, target);
  // A remote's URL in .git/config can hold a token.
  if (segments ? segments.includes(".git") : isPathWithin(path, projectRoot)) return undefined;
  const text = readFileStart(target);
  return text === undefined || containsPrivateKey(text) ? undefined : text;
}

/** Returns undefined for anything but a readable regular file. */
function readFileStart(path: string): string | undefined {
  const { isFile, size } = Deno.statSync(path);
  if (!isFile) return undefined;
  try {
    using file = Deno.openSync(path);
    const buffer = new Uint8Array(Math.min(size, MAX_INSTRUCTION_FILE_BYTES));
    const text = new TextDecoder().decode(buffer.subarray(0, file.readSync(buffer) ?? 0));
    return size > buffer.length ? text + TRUNCATION_NOTE : text;
  } catch (error) {
    if (error instanceof Deno.errors.PermissionDenied) return undefined;
    throw error;
  }
}
