/** Advisory file locks whose wait can be cancelled. The system releases a lock when its process exits. */
import { dirname } from "node:path";
import { createCancelledError } from "../../util/app_error.ts";
import { delay } from "../../util/async.ts";
import { createPrivateDirectory, findFileInfo, openPrivateFile } from "../../util/files.ts";

const MAX_RETRY_DELAY_MS = 100;

export type LockKind = "exclusive" | "shared";

/** Returns undefined if a conflicting lock is held. The holder of an exclusive lock may delete `path`. */
export function tryAcquireLock(path: string, kind: LockKind): Disposable | undefined {
  createPrivateDirectory(dirname(path));
  const file = openPrivateFile(path);
  if (file.tryLockSync(kind === "exclusive") && file.statSync().ino === findFileInfo(path)?.ino) return file;
  file.close();
}

/** Retries with backoff, because a pending `FsFile.lock` cannot be cancelled and occupies a thread. */
export async function acquireLock(path: string, kind: LockKind, signal?: AbortSignal): Promise<Disposable> {
  for (let delayMs = 5;; delayMs = Math.min(delayMs * 1.5, MAX_RETRY_DELAY_MS)) {
    if (signal?.aborted) throw createCancelledError();
    const lock = tryAcquireLock(path, kind);
    if (lock) return lock;
    await delay(delayMs, signal);
  }
}
