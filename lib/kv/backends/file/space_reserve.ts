import { AppError } from "../../../util/app_error.ts";
import { delay } from "../../../util/async.ts";
import { findFileInfo, openPrivateFile } from "../../../util/files.ts";
import { COMPACTION_LIMITS, SPACE_RESERVE, STORE_TIMEOUT_MS } from "../../limits.ts";
import type { DatabasePaths } from "./database_paths.ts";

/**
 * A file that occupies disk space until records are to be deleted, because a deletion is a commit and needs space too.
 * Its lock serializes compactions, and prevents other processes from refilling it during one.
 */
export class SpaceReserve {
  readonly #paths: DatabasePaths;
  readonly #path: string;

  constructor(paths: DatabasePaths) {
    this.#paths = paths;
    this.#path = `${paths.runtimeDirectory}/reserve`;
  }

  /** Fills the reserve, unless the database is small, a compaction is running or the disk lacks the space. */
  fill(): void {
    try {
      if (findFileInfo(this.#path)?.size === SPACE_RESERVE.bytes) return;
      if (Deno.statSync(this.#paths.path).size < SPACE_RESERVE.minDatabaseBytes) return;
      using file = openPrivateFile(this.#path);
      if (file.tryLockSync(true)) writeRandomBytes(file, SPACE_RESERVE.bytes);
    } catch { /* The next change of the database's size causes another attempt. */ }
  }

  /** Frees the reserve's space until the result is disposed. Throws if another compaction does not end in time. */
  async release(): Promise<Disposable> {
    this.#paths.createDirectory(this.#paths.runtimeDirectory);
    using cleanup = new DisposableStack();
    cleanup.defer(() => this.fill());
    const file = cleanup.use(openPrivateFile(this.#path));
    const deadline = performance.now() + STORE_TIMEOUT_MS;
    while (!file.tryLockSync(true)) {
      if (performance.now() > deadline) {
        throw new AppError("busy", "Nothing was deleted: another prune or purge is running. Try again when it ends.");
      }
      await delay(COMPACTION_LIMITS.pauseMs);
    }
    file.truncateSync();
    return cleanup.move();
  }

  /** Frees the reserve's space without the lock, for a process that cannot open the database on a full disk. */
  clear(): void {
    if (findFileInfo(this.#path)?.size) Deno.truncateSync(this.#path);
  }
}

/** Writes `byteCount` bytes or leaves `file` empty. A compressing file system would allocate no space for zeros. */
function writeRandomBytes(file: Deno.FsFile, byteCount: number): void {
  const chunk = new Uint8Array(65_536);
  try {
    for (let offset = 0; offset < byteCount;) {
      offset += file.writeSync(crypto.getRandomValues(chunk).subarray(0, byteCount - offset));
    }
  } catch (error) {
    file.truncateSync();
    throw error;
  }
}
