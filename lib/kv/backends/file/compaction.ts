/** Erases deleted records from a database's files and reclaims their space. */
import type { DatabaseSync } from "node:sqlite";
import { toAppError } from "../../../util/app_error.ts";
import { delay } from "../../../util/async.ts";
import { findFileInfo } from "../../../util/files.ts";
import { COMPACTION_LIMITS } from "../../limits.ts";
import type { CompactionOptions, CompactionResult } from "../../types.ts";
import { type CompactionStepResult, IncrementalCompactor } from "./incremental_compactor.ts";
import type { SharedDatabaseFile } from "./shared_database_file.ts";
import { isIncremental, openMaintenanceConnection, readPragma, rewriteAsIncremental, truncateWal } from "./sqlite.ts";

const BLOCKED_MESSAGE = "another process is in the middle of a read, or stopped";
const CONVERSION_MESSAGE = "the file was created before version 0.3.0, and needs one rewrite that would block other " +
  'processes. End every chat and server for one "mcpmessage prune --yes". Until then new mail reuses the freed space';

/** Runs `deleteRecords` with the space reserve available to it, then compacts `file`. */
export async function deleteAndCompact<T>(
  file: SharedDatabaseFile,
  deleteRecords: () => Promise<T>,
  options: CompactionOptions = {},
): Promise<T & { file: CompactionResult }> {
  const { path, walPath } = file.paths;
  const measureBytes = (): number => (findFileInfo(path)?.size ?? 0) + (findFileInfo(walPath)?.size ?? 0);
  using _reserve = await file.spaceReserve.release();
  using db = openMaintenanceConnection(path);
  const bytes_before = measureBytes();
  // On a full disk, the WAL accepts no commit until a checkpoint has succeeded.
  await file.runMaintenance(() => {
    try {
      truncateWal(db);
    } catch { /* The WAL may still have room. If not, `deleteRecords` fails with `disk_full`. */ }
  });
  const deleted = await deleteRecords();
  const obstacle = await compactDatabase(file, db, options).catch((error) => toAppError(error).message);
  return { ...deleted, file: { bytes_before, bytes_after: measureBytes(), obstacle } };
}

/** Returns the reason if compaction is incomplete. */
async function compactDatabase(
  file: SharedDatabaseFile,
  db: DatabaseSync,
  { isOnlyCaller = false }: CompactionOptions,
): Promise<string | undefined> {
  await file.runMaintenance(() => file.cacheUpdateLog.clear());
  if (isIncremental(db)) {
    const descriptor = file.getDescriptor();
    const compactor = new IncrementalCompactor(file.paths, db, descriptor);
    return await runSteps(async () => {
      const result = await file.runMaintenance(() => compactor.runStep());
      // Flush outside the lock, since the next checkpoint would otherwise flush the scrubbed pages under it.
      await descriptor.syncData();
      return result;
    });
  }
  const keptBytes = (readPragma(db, "page_count") - readPragma(db, "freelist_count")) * readPragma(db, "page_size");
  const isShortRewrite = keptBytes <= COMPACTION_LIMITS.sharedRewriteBytes;
  using exclusiveUse = !isShortRewrite && isOnlyCaller ? file.usageLock.tryUpgrade() : undefined;
  if (!isShortRewrite && !exclusiveUse) return CONVERSION_MESSAGE;
  await file.runMaintenance(() => {
    try {
      rewriteAsIncremental(db);
    } finally {
      // A failed rewrite can leave a WAL that fills the disk.
      truncateWal(db);
    }
  });
  return await runSteps(() => file.runMaintenance(() => truncateWal(db) ? "done" : "blocked"));
}

/** Repeats `runStep`, with pauses in which other writers get the lock. Returns the reason if it stays blocked. */
async function runSteps(runStep: () => Promise<CompactionStepResult>): Promise<string | undefined> {
  for (let blockedCount = 0; blockedCount < COMPACTION_LIMITS.blockedSteps;) {
    const result = await runStep();
    if (result === "done") return undefined;
    blockedCount = result === "blocked" ? blockedCount + 1 : 0;
    await delay(COMPACTION_LIMITS.pauseMs);
  }
  return BLOCKED_MESSAGE;
}
