import { AppError } from "../../../util/app_error.ts";
import { runWithTimeout } from "../../../util/async.ts";
import { openPrivateFile } from "../../../util/files.ts";
import { REWRITE_TIMEOUT_MS } from "../../limits.ts";

/** A lock that each process shares while it has the database open, and that a long rewrite holds exclusively. */
export class UsageLock {
  readonly #path: string;
  #file: Deno.FsFile;

  constructor(path: string) {
    this.#path = path;
    this.#file = openPrivateFile(path);
  }

  /** Throws if a rewrite does not end within `REWRITE_TIMEOUT_MS`. */
  async acquireShared(): Promise<void> {
    if (this.#file.tryLockSync(false)) return;
    await runWithTimeout(
      this.#file.lock(false),
      REWRITE_TIMEOUT_MS,
      () => new AppError("busy", '"mcpmessage prune" is rewriting the store\'s file. Try again when it has ended.'),
    );
  }

  /** Holds the lock exclusively until the result is disposed. Returns `undefined` if another process shares it. */
  tryUpgrade(): Disposable | undefined {
    const downgrade = (): void => this.#reopen().lockSync(false);
    if (this.#reopen().tryLockSync(true)) return { [Symbol.dispose]: downgrade };
    downgrade();
  }

  close(): void {
    this.#file.close();
  }

  /** Releases the lock, whose mode Windows cannot convert. */
  #reopen(): Deno.FsFile {
    const file = openPrivateFile(this.#path);
    this.#file.close();
    return this.#file = file;
  }
}
