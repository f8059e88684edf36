/** Tests write access by attempting it, because Deno's `access` checks only mode bits and misses read-only mounts. */
import { existsSync } from "node:fs";
import { dirname } from "node:path";

/** Whether `path` exists and is not writable. A read-only mode is respected even for root. */
export function isReadOnlyFile(path: string): boolean {
  if (!existsSync(path)) return false;
  const { mode } = Deno.statSync(path);
  return (mode !== null && (mode & 0o222) === 0) || throwsError(() => Deno.openSync(path, { append: true }).close());
}

/** Whether a file can be created in `directory`, or in its nearest existing ancestor. */
export function canCreateFiles(directory: string): boolean {
  if (!existsSync(directory)) return directory !== dirname(directory) && canCreateFiles(dirname(directory));
  return !throwsError(() => Deno.removeSync(Deno.makeTempFileSync({ dir: directory })));
}

/** Whether `path` can be replaced atomically, which requires creating a temporary file in its directory. */
export function canReplaceFile(path: string): boolean {
  return !isReadOnlyFile(path) && canCreateFiles(dirname(existsSync(path) ? Deno.realPathSync(path) : path));
}

function throwsError(attempt: () => void): boolean {
  try {
    attempt();
    return false;
  } catch {
    return true;
  }
}
