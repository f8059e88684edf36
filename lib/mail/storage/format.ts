/** The version of a mailbox's keys and records. */
import { AppError } from "../../util/app_error.ts";

export const FORMAT = 3;
/** The oldest format that can be migrated. */
export const FIRST_FORMAT = 1;

/** The value of the format key during a migration. */
export interface MigrationState {
  readonly to: number;
  /** The index of the current pass. `after` is the key of the last entry that the pass migrated. */
  readonly pass: number;
  readonly after?: string | number;
  /** The number of migrated entries, across all passes. */
  readonly done: number;
}

/**
 * Returns the current or target format in `stored`, or `undefined` if `stored` is not a valid value of the format key.
 */
export function parseFormatVersion(stored: unknown): number | undefined {
  const format = typeof stored === "object" ? (stored as MigrationState | null)?.to : stored;
  return Number.isInteger(format) ? format as number : undefined;
}

/** Throws unless `stored` is a format from `FIRST_FORMAT` to `newest`. */
export function requireKnownFormat(stored: unknown, newest: number = FORMAT): void {
  const format = parseFormatVersion(stored);
  if (format === undefined) {
    throw new AppError("not_a_mailbox", "That database holds other data, and was left untouched.");
  }
  const found = `The mailbox has format ${format}, and this version reads ${FIRST_FORMAT} to ${newest}`;
  if (format > newest) throw new AppError("newer_format", `${found}. It was left untouched: upgrade.`);
  if (format < FIRST_FORMAT) throw new AppError("older_format", `${found}. It was left untouched: restore a backup.`);
}

export function createFormatChangedError(): AppError {
  return new AppError(
    "format_changed",
    "Nothing was stored or read: the mailbox's format has changed since this process started. Restart this server.",
  );
}
