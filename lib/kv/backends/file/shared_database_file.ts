import type { AppError } from "../../../util/app_error.ts";
import { runWithTimeout } from "../../../util/async.ts";
import { findFileInfo } from "../../../util/files.ts";
import { createProcessLiveness, type ProcessLiveness, skipLivenessGrace } from "../../../util/process_liveness.ts";
import { createReadTimeoutError } from "../../errors.ts";
import { HEAD_KEY } from "../../head_record.ts";
import { CLOSE_LOCK_TIMEOUT_MS, STORE_TIMEOUT_MS } from "../../limits.ts";
import { CacheUpdateLog } from "./cache_update_log.ts";
import type { DatabasePaths } from "./database_paths.ts";
import { FileIntegrityChecker } from "./file_integrity_checker.ts";
import { FileLock } from "./file_lock.ts";
import { SpaceReserve } from "./space_reserve.ts";
import { createIncrementalDatabase } from "./sqlite.ts";
import { UsageLock } from "./usage_lock.ts";

/** A KV file that several processes share. */
export class SharedDatabaseFile {
  readonly paths: DatabasePaths;
  readonly cacheUpdateLog: CacheUpdateLog;
  readonly liveness: ProcessLiveness;
  readonly spaceReserve: SpaceReserve;
  readonly usageLock: UsageLock;
  kv!: Deno.Kv;
  readonly #lock: FileLock;
  readonly #integrityChecker: FileIntegrityChecker;
  #descriptor: Deno.FsFile | undefined;
  /** The size of the database file when this process last tried to fill the space reserve. */
  #reserveCheckedAtBytes: number | undefined;

  static async open(paths: DatabasePaths): Promise<SharedDatabaseFile> {
    const file = new SharedDatabaseFile(paths);
    try {
      await file.usageLock.acquireShared();
      await file.#open();
    } catch (error) {
      file.#closeOwnFiles();
      throw error;
    }
    addEventListener("unload", file.#onExit);
    return file;
  }

  private constructor(paths: DatabasePaths) {
    paths.createDirectory(paths.runtimeDirectory);
    this.paths = paths;
    this.cacheUpdateLog = new CacheUpdateLog(`${paths.runtimeDirectory}/trail`);
    this.liveness = createProcessLiveness(`${paths.runtimeDirectory}/holders`, paths.createDirectory);
    this.spaceReserve = new SpaceReserve(paths);
    this.usageLock = new UsageLock(`${paths.runtimeDirectory}/usage`);
    this.#lock = this.#createLock();
    this.#integrityChecker = new FileIntegrityChecker(paths);
  }

  /**
   * Runs `work` under the write lock. Throws if the file is missing or corrupt. Calls with the same `lock` must not
   * overlap.
   */
  runLocked<T>(work: () => T | Promise<T>, lock: FileLock = this.#lock): Promise<T> {
    return runWithLock(lock, () => {
      this.#assertIntegrity();
      return work();
    });
  }

  /** Call after a commit, under the lock. Throws if the commit may have been written to a deleted or replaced file. */
  confirmCommit(versionstamp: string): void {
    this.paths.assertNotReplaced();
    this.#integrityChecker.recordState(versionstamp);
    if (this.#reserveCheckedAtBytes === this.#integrityChecker.fileBytes) return;
    this.#reserveCheckedAtBytes = this.#integrityChecker.fileBytes;
    this.spaceReserve.fill();
  }

  /** Runs `work`, which may modify the files without KV, under the write lock. Throws `busy` if the lock times out. */
  runMaintenance<T>(work: () => T): Promise<T> {
    let timeoutError: AppError | undefined;
    const acquireAndRun = async (): Promise<T> => {
      // Use a separate lock handle, so that it also excludes this process's writer.
      using lock = this.#createLock();
      return await this.runLocked(() => {
        if (timeoutError) throw timeoutError;
        try {
          return work();
        } finally {
          this.#integrityChecker.recordState();
        }
      }, lock);
    };
    return runWithTimeout(acquireAndRun(), STORE_TIMEOUT_MS, () => timeoutError = createReadTimeoutError());
  }

  /**
   * Returns a writable descriptor of the database file. It stays open until `close`, because closing any descriptor
   * releases all of this process's SQLite locks on the file.
   */
  getDescriptor(): Deno.FsFile {
    return this.#descriptor ??= Deno.openSync(this.paths.path, { read: true, write: true });
  }

  close(): void {
    removeEventListener("unload", this.#onExit);
    if (!this.#closeUnderLock()) this.kv.close();
    this.#closeOwnFiles();
  }

  readonly #onExit = (): void => void this.#closeUnderLock();

  #open(): Promise<void> {
    const { path, walPath, runtimeDirectory } = this.paths;
    return runWithLock(this.#lock, async () => {
      if (findFileInfo(path)?.size) this.#integrityChecker.verify();
      else this.#initializeEmptyFile();
      const isOnlyProcess = !findFileInfo(walPath);
      this.kv = await Deno.openKv(path);
      this.paths.recordInodes();
      if (!isOnlyProcess) return;
      this.#integrityChecker.recordInitialState((await this.kv.get(HEAD_KEY)).versionstamp ?? undefined);
      skipLivenessGrace(`${runtimeDirectory}/holders`);
    });
  }

  #initializeEmptyFile(): void {
    const { path, walPath } = this.paths;
    // Delete stale WAL and SHM files, so that processes still using a deleted database do not share them with the new
    // one.
    for (const stalePath of [walPath, `${path}-shm`]) if (findFileInfo(stalePath)) Deno.removeSync(stalePath);
    createIncrementalDatabase(path);
  }

  /**
   * Closes the database under the lock, and returns whether it did. The last process to close checkpoints the WAL.
   * Without the lock, two concurrent closes would both skip the checkpoint, and a close can hang while another process
   * is suspended in a commit. On a lock timeout, the process that holds the lock closes later.
   */
  #closeUnderLock(): boolean {
    try {
      if (!this.#lock.acquireWithTimeout(CLOSE_LOCK_TIMEOUT_MS)) return false;
      this.#assertIntegrity();
    } catch {
      return false;
    }
    this.kv.close();
    this.#integrityChecker.recordState();
    this.#lock.release();
    return true;
  }

  #assertIntegrity(): void {
    this.paths.assertNotReplaced();
    this.#integrityChecker.verify();
  }

  #createLock(): FileLock {
    const { runtimeDirectory, createDirectory } = this.paths;
    return new FileLock(`${runtimeDirectory}/lock`, () => {
      createDirectory(runtimeDirectory);
      this.cacheUpdateLog.reopen();
    });
  }

  #closeOwnFiles(): void {
    this.#lock[Symbol.dispose]();
    this.cacheUpdateLog.close();
    this.liveness.close();
    this.usageLock.close();
    this.#descriptor?.close();
  }
}

async function runWithLock<T>(lock: FileLock, work: () => T | Promise<T>): Promise<T> {
  await lock.acquire();
  try {
    return await work();
  } finally {
    lock.release();
  }
}
