import { join } from "node:path";
import { isPathWithin } from "../../../util/paths.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import type { RunOptions } from "../../run_adapter.ts";

/**
 * Returns the relative paths that need a deny rule in a client that itself rejects a link out of the working directory:
 * the credential files, the links to them, and the directories that could not be scanned.
 */
export function listHiddenPaths({ workingDirectory, workspace }: RunOptions): string[] {
  const otherPaths = workspace.escapingLinks.filter((link) => {
    const path = join(workingDirectory, link);
    const target = findRealPath(path);
    if (!target || !isPathWithin(target, workingDirectory)) return false;
    return !Deno.lstatSync(path).isSymlink || Deno.statSync(target).isFile;
  });
  return [...workspace.credentialFiles, ...otherPaths];
}
