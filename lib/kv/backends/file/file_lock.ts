import { findFileInfo, openPrivateFile } from "../../../util/files.ts";

/** Windows' ERROR_LOCK_VIOLATION, which Wine reports for a successful unlock. */
const LOCK_VIOLATION_MESSAGE = "(os error 33)";

/** An exclusive inter-process lock. The OS releases it when the owning process exits. */
export class FileLock {
  readonly #path: string;
  readonly #onDeleted: () => void;
  #file: Deno.FsFile;
  #inode: number | null;

  /**
   * `onDeleted` must recreate the lock file's directory. A lock on a deleted file would not exclude later processes.
   */
  constructor(path: string, onDeleted: () => void) {
    this.#path = path;
    this.#onDeleted = onDeleted;
    this.#file = openPrivateFile(path);
    this.#inode = this.#file.statSync().ino;
  }

  /** Has no timeout and cannot be cancelled: a caller that stops waiting must still call `release`. */
  async acquire(): Promise<void> {
    do if (!this.#file.tryLockSync(true)) await this.#file.lock(true); while (!this.#verifyLockedFile());
  }

  /** Blocks the thread until the lock is acquired or `timeoutMs` elapses. Returns whether the lock was acquired. */
  acquireWithTimeout(timeoutMs: number): boolean {
    const deadline = performance.now() + timeoutMs;
    while (!(this.#file.tryLockSync(true) && this.#verifyLockedFile())) {
      if (performance.now() > deadline) return false;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
    return true;
  }

  release(): void {
    try {
      this.#file.unlockSync();
    } catch (error) {
      if (Deno.build.os !== "windows" || !String(error).includes(LOCK_VIOLATION_MESSAGE)) throw error;
    }
  }

  [Symbol.dispose](): void {
    this.#file.close();
  }

  /** Returns whether the locked file is still the file at `#path`. If not, releases the lock and reopens `#path`. */
  #verifyLockedFile(): boolean {
    let isSameFile = false;
    try {
      isSameFile = findFileInfo(this.#path)?.ino === this.#inode;
    } finally {
      if (!isSameFile) this.release();
    }
    if (isSameFile) return true;
    this.#onDeleted();
    const file = openPrivateFile(this.#path);
    this.#file.close();
    [this.#file, this.#inode] = [file, file.statSync().ino];
    return false;
  }
}
