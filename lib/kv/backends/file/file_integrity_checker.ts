import { createCorruptionError, isCorruptionError, type StoreError } from "../../errors.ts";
import { findFileInfo } from "../../../util/files.ts";
import type { DatabasePaths } from "./database_paths.ts";
import { checkIntegrity, readLastVersionstamp } from "./sqlite.ts";

/** The metadata of the database file, used to detect external modification. */
interface FileFingerprint {
  readonly inode: number | null;
  readonly size: number;
  readonly modified: number | undefined;
}

/** The versionstamps that the database must have reached for as long as its current WAL exists. */
interface RequiredVersionstamps {
  /** The last commit before the WAL was created. The database file must contain it without the WAL. */
  readonly inFile?: string;
  readonly inFileOrLog?: string;
}

/**
 * Detects external writes to the database file, such as a backup restored next to a newer WAL, on which SQLite would
 * keep committing. A process records the file's fingerprint after changing the file, and runs a full integrity check
 * when the fingerprint differs. Requires the file lock.
 */
export class FileIntegrityChecker {
  readonly #paths: DatabasePaths;
  readonly #path: string;
  #fingerprint: FileFingerprint | undefined;
  #corruptionError: StoreError | undefined;

  constructor(paths: DatabasePaths) {
    this.#paths = paths;
    this.#path = `${paths.runtimeDirectory}/seal`;
  }

  /** The size of the database file when it was last verified or recorded. */
  get fileBytes(): number | undefined {
    return this.#fingerprint?.size;
  }

  /** Throws if the database file is corrupt. */
  verify(): void {
    if (this.#corruptionError) throw this.#corruptionError;
    const fingerprint = this.#readFingerprint();
    if (isSameFingerprint(fingerprint, this.#fingerprint)) return;
    const recorded = this.#readRecord();
    if (!isSameFingerprint(fingerprint, recorded)) {
      this.#checkDatabase(recorded ?? {});
      this.#writeRecord({ ...recorded, ...fingerprint });
    }
    this.#fingerprint = fingerprint;
  }

  /** Records the fingerprint and last `commit` of a database that was just opened without a WAL. */
  recordInitialState(commit: string | undefined): void {
    this.#fingerprint = this.#readFingerprint();
    this.#writeRecord({ ...this.#fingerprint, inFile: commit });
  }

  /** Records the fingerprint after SQLite modified the file in a commit, on close or during compaction. */
  recordState(commit?: string): void {
    const fingerprint = this.#readFingerprint();
    if (isSameFingerprint(fingerprint, this.#fingerprint)) return;
    // A commit never shrinks the file, so a smaller size indicates that the file is being overwritten.
    if (commit !== undefined && fingerprint.size < (this.#fingerprint?.size ?? 0)) return this.verify();
    this.#fingerprint = fingerprint;
    this.#writeRecord({ ...this.#readRecord(), ...fingerprint, inFileOrLog: commit });
  }

  #checkDatabase({ inFile = "", inFileOrLog = "" }: RequiredVersionstamps): void {
    const { path, walPath } = this.#paths;
    const hasWal = findFileInfo(walPath) !== undefined;
    try {
      checkIntegrity(path, hasWal ? "with_wal" : "without_wal");
      if (!hasWal || readLastVersionstamp(path, "with_wal") >= inFileOrLog && !isFileBehindCommit(path, inFile)) return;
    } catch (error) {
      if (!isCorruptionError(error)) throw error;
    }
    throw this.#corruptionError = createCorruptionError();
  }

  #readFingerprint(): FileFingerprint {
    const { ino, size, mtime } = Deno.statSync(this.#paths.path);
    return { inode: ino, size, modified: mtime?.getTime() };
  }

  #readRecord(): FileFingerprint & RequiredVersionstamps | undefined {
    try {
      return JSON.parse(Deno.readTextFileSync(this.#path));
    } catch {
      return undefined;
    }
  }

  #writeRecord(recorded: FileFingerprint & RequiredVersionstamps): void {
    try {
      Deno.writeTextFileSync(this.#path, JSON.stringify(recorded), { mode: 0o600 });
    } catch { /* The next process finds a fingerprint mismatch and checks the file. */ }
  }
}

function isSameFingerprint(a: FileFingerprint, b: FileFingerprint | undefined): boolean {
  return a.inode === b?.inode && a.size === b.size && a.modified === b.modified;
}

function isFileBehindCommit(path: string, commit: string): boolean {
  try {
    return readLastVersionstamp(path, "without_wal") < commit;
  } catch {
    // After a kill during a checkpoint, the database file is unreadable without its WAL.
    return false;
  }
}
