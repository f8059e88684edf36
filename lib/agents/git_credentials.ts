/** Finds the files in a git directory that hold a credential, such as a remote's URL with a token in `config`. */
import { join } from "node:path";
import { containsGitCredential, readSmallFile } from "../data/files/credential_files.ts";

/** Directories of a git directory that hold content or programs. */
const SKIPPED_NAMES = ["objects", "lfs", "annex", "hooks", "rr-cache"];
const MAX_FILE_BYTES = 1024 * 1024;

/** Returns absolute paths. Also searches reflogs, which record `git pull URL`, and the data of submodules. */
export function listGitCredentialFiles(directory: string): string[] {
  const entries = listEntries(directory);
  const isGitDirectory = entries.some(({ name }) => name === "HEAD");
  return entries.flatMap(({ name, isFile, isDirectory }) => {
    const path = join(directory, name);
    if (isDirectory) return isGitDirectory && SKIPPED_NAMES.includes(name) ? [] : listGitCredentialFiles(path);
    return isFile && containsGitCredential(readSmallFile(path, MAX_FILE_BYTES)) ? [path] : [];
  });
}

/** Returns no entry for a `.git` file, and for a directory that git has deleted meanwhile. */
function listEntries(directory: string): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(directory)];
  } catch {
    return [];
  }
}
