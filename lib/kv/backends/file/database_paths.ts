import { StoreError } from "../../errors.ts";
import { createPrivateDirectory, findFileInfo } from "../../../util/files.ts";

/** A directory modified within this interval could be modified again without its mtime changing. */
const MTIME_GRANULARITY_MS = 100;

/**
 * The paths of a database's files. Detects their deletion or replacement, since SQLite keeps committing to a deleted
 * file.
 */
export class DatabasePaths {
  readonly path: string;
  /**
   * SQLite's write-ahead log (WAL). It exists while a process has the database open, and after the last process was
   * killed.
   */
  readonly walPath: string;
  /**
   * Contains the lock, cache update log, fingerprint, notification channels and process lock files, but no user data.
   */
  readonly runtimeDirectory: string;
  readonly #parentDirectory: string;
  #inodes: string | undefined;
  #checkedParentMtime: number | undefined;

  constructor(path: string) {
    this.path = path;
    this.walPath = `${path}-wal`;
    this.runtimeDirectory = `${path}.run`;
    this.#parentDirectory = path.replace(/[^/\\]*$/, "");
  }

  /** Records the inodes of the database and WAL files that SQLite has opened. */
  recordInodes(): void {
    this.#inodes = this.#findInodes();
  }

  assertNotReplaced(): void {
    if (this.#inodes === undefined) return;
    // A stat of the WAL makes Linux journal the WAL's next write, so skip it until the parent directory's mtime
    // changes.
    const parentMtime = findFileInfo(this.#parentDirectory)?.mtime?.getTime();
    if (parentMtime !== undefined && parentMtime === this.#checkedParentMtime) return;
    if (this.#findInodes() !== this.#inodes) {
      throw new StoreError(
        "mailbox_gone",
        "The store's file has been deleted, moved or replaced. Put it back, or restart this server.",
      );
    }
    this.#checkedParentMtime = Date.now() - (parentMtime ?? 0) > MTIME_GRANULARITY_MS ? parentMtime : undefined;
  }

  /**
   * Creates `path` at or under `runtimeDirectory`. Throws if the database was moved, since a new directory would
   * obstruct moving it back.
   */
  readonly createDirectory = (path: string): void => {
    this.assertNotReplaced();
    createPrivateDirectory(path);
  };

  #findInodes(): string {
    return `${findFileInfo(this.path)?.ino} ${findFileInfo(this.walPath)?.ino}`;
  }
}
