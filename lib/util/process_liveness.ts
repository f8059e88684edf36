import { createPrivateDirectory, findFileInfo, openPrivateFile } from "./files.ts";

/** The interval at which a process recreates its lock files if they were deleted. */
export const LOCK_RESTORE_INTERVAL_MS = 2_000;

/** Reports which of the processes that share a database file are alive. */
export interface ProcessLiveness {
  /** Marks `id` as alive until this process exits or calls `unregisterProcess`. */
  registerProcess(id: string): void;
  unregisterProcess(id: string): void;
  isAlive(id: string): boolean;
  /** Lists the ids of processes that exited without calling `unregisterProcess`. */
  listDeadProcesses(): string[];
  /** Releases all of this process's locks. */
  close(): void;
}

/** The suffix of a lock file that is created but not yet locked. */
const PENDING_LOCK_SUFFIX = ".new";

/** This file's mtime records when the directory was last found empty. It is deleted together with the lock files. */
const GRACE_FILE_NAME = "grace";

const LIVENESS_GRACE_MS = 3 * LOCK_RESTORE_INTERVAL_MS;

/**
 * Tracks liveness with lock files in `directory`. A process holds its lock until it exits, so even `kill -9` is
 * detected immediately. If the files are deleted, live processes recreate them, and no process is reported dead for
 * `LIVENESS_GRACE_MS`.
 */
export function createProcessLiveness(
  directory: string,
  createDirectory: (path: string) => void = createPrivateDirectory,
): ProcessLiveness {
  const lockFiles = new Map<string, Deno.FsFile>();
  let restoreTimer: ReturnType<typeof setInterval> | undefined;

  function isAlive(id: string): boolean {
    if (lockFiles.has(id)) return true;
    try {
      using file = Deno.openSync(`${directory}/${id}`);
      // Probe with a shared lock, because an exclusive lock would make a concurrent probe report `id` as alive.
      return !file.tryLockSync(false);
    } catch (error) {
      if (error instanceof Deno.errors.NotFound) return isInGracePeriod();
      throw error;
    }
  }

  function isInGracePeriod(): boolean {
    ensureGraceFile();
    // Use the absolute difference, because the clock can be set back.
    return Math.abs(Date.now() - Number(Deno.statSync(`${directory}/${GRACE_FILE_NAME}`).mtime)) < LIVENESS_GRACE_MS;
  }

  function ensureGraceFile(): void {
    if (findFileInfo(`${directory}/${GRACE_FILE_NAME}`)) return;
    createDirectory(directory);
    openPrivateFile(`${directory}/${GRACE_FILE_NAME}`).close();
  }

  function unregisterProcess(id: string): void {
    lockFiles.get(id)?.close();
    lockFiles.delete(id);
    try {
      Deno.removeSync(`${directory}/${id}`);
    } catch { /* Another process has already deleted the file. */ }
  }

  function registerProcess(id: string): void {
    if (lockFiles.has(id) && findFileInfo(`${directory}/${id}`)) return;
    ensureGraceFile();
    const file = openPrivateFile(`${directory}/${id}${PENDING_LOCK_SUFFIX}`);
    file.lockSync(true);
    Deno.renameSync(`${directory}/${id}${PENDING_LOCK_SUFFIX}`, `${directory}/${id}`);
    lockFiles.get(id)?.close();
    lockFiles.set(id, file);
    if (restoreTimer === undefined) {
      Deno.unrefTimer(restoreTimer = setInterval(restoreLockFiles, LOCK_RESTORE_INTERVAL_MS));
    }
  }

  function restoreLockFiles(): void {
    try {
      for (const id of lockFiles.keys()) registerProcess(id);
    } catch { /* The timer retries, and the next call encounters the error and can report it. */ }
  }

  function listDeadProcesses(): string[] {
    ensureGraceFile();
    const names = [...Deno.readDirSync(directory)].map(({ name }) => name);
    return names.filter((id) => id !== GRACE_FILE_NAME && !id.endsWith(PENDING_LOCK_SUFFIX) && !isAlive(id));
  }

  function close(): void {
    clearInterval(restoreTimer);
    for (const file of lockFiles.values()) file.close();
    lockFiles.clear();
  }

  return { registerProcess, unregisterProcess, isAlive, listDeadProcesses, close };
}

/** Ends the grace period. Call only when no other process is running, so that no lock file needs to be recreated. */
export function skipLivenessGrace(directory: string): void {
  createPrivateDirectory(directory);
  using file = openPrivateFile(`${directory}/${GRACE_FILE_NAME}`);
  file.utimeSync(0, 0);
}
