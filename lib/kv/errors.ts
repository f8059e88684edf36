import { AppError, toAppError } from "../util/app_error.ts";

const FILE_TIMEOUT_MESSAGE =
  "The store does not answer. A process that uses it may be stopped (Ctrl-Z): resume or end it.";

export const REMOTE_TIMEOUT_MESSAGE = "The hosted database does not answer. Try again later.";

/** A storage failure. Its message does not state whether data was stored; the writer adds that information. */
export class StoreError extends AppError {}

/** A call to a hosted database that failed with `cause` or, without `cause`, timed out. */
export class RemoteStoreError extends StoreError {
  constructor(cause?: unknown) {
    // Strip the database URL from the message, since clients receive it.
    const reason = cause && toAppError(cause).message.replace(/ '?https?:\S+/g, "").replace(/[: ]+$/, "");
    super(
      reason ? "store_failed" : "busy",
      reason ? `The hosted database failed (${reason}).` : REMOTE_TIMEOUT_MESSAGE,
      {
        cause,
      },
    );
  }
}

export function createReadTimeoutError(cause: string = FILE_TIMEOUT_MESSAGE): AppError {
  return new AppError("busy", cause);
}

export function createWriteTimeoutError(cause: string = FILE_TIMEOUT_MESSAGE): AppError {
  return new AppError("busy", `Nothing was stored. ${cause}`);
}

export function createOutcomeUnknownError(cause: string = FILE_TIMEOUT_MESSAGE): AppError {
  return new AppError(
    "outcome_unknown",
    `The outcome is unknown: this may still be stored. ${cause}`,
  );
}

/**
 * Returns whether SQLite rejected a call because KV's background maintenance in another process held the write lock.
 */
export function isDatabaseLockedError(error: unknown): boolean {
  return error instanceof Error && error.message.includes("database is locked");
}

/** Returns whether `error` is a SQLite corruption error. */
export function isCorruptionError(error: unknown): boolean {
  return /is malformed|not a database|no such table/.test(String(error));
}

export function createCorruptionError(cause?: unknown): StoreError {
  return new StoreError(
    "damaged",
    "The store's file is damaged, or was overwritten while it had a log. End every process that uses it, move it " +
      "away together with its -wal and -shm files, and then put a good copy in its place.",
    { cause },
  );
}

/** Converts an error from local KV or the OS to an `AppError`. */
export function wrapLocalStoreError(cause: unknown): AppError {
  if (cause instanceof AppError) return cause;
  if (isCorruptionError(cause)) return createCorruptionError(cause);
  return new StoreError("store_failed", `The store failed (${toAppError(cause).message}).`, { cause });
}

/**
 * Converts an error that occurred before a commit was submitted, adding the "Nothing was stored" prefix to store
 * errors.
 */
export function wrapReadError(error: unknown): AppError {
  const failure = wrapLocalStoreError(error);
  if (!(failure instanceof StoreError)) return failure;
  return new AppError(failure.code, `Nothing was stored. ${failure.message}`, { cause: failure.cause });
}

/**
 * Converts an error thrown by a transaction's `work`. Anything but an `AppError` or an OS error is reported as a bug.
 */
export function wrapTransactionError(error: unknown): AppError {
  const { code, message } = toAppError(error);
  if (error instanceof AppError || message.includes("(os error ")) return wrapReadError(error);
  return new AppError(code, `Nothing was stored, because of a bug that a retry would trigger again: ${message}`, {
    cause: error,
  });
}

/** Converts an error thrown by a commit. A store error becomes `disk_full` or `outcome_unknown`. */
export function wrapCommitError(error: unknown): AppError {
  if (error instanceof AppError && !(error instanceof StoreError)) return error;
  const { message } = wrapLocalStoreError(error);
  return message.includes("disk is full")
    ? new AppError("disk_full", "Nothing was stored: the disk is full. Free some space and try again.")
    : createOutcomeUnknownError(message);
}
