/** Maintenance operations that Deno KV lacks, run directly through SQLite. Writes require the file lock. */
import type { DatabaseSync } from "node:sqlite";

/** How long one compaction step waits for active readers. */
const BUSY_TIMEOUT_MS = 100;
/** The value of `PRAGMA auto_vacuum` for the mode INCREMENTAL. */
const AUTO_VACUUM_INCREMENTAL = 2;

/** Whether to read the database file with its WAL, as KV does, or without it. */
export type DatabaseReadMode = "with_wal" | "without_wal";

/** Reads every page. Throws if the database is corrupt. */
export function checkIntegrity(path: string, readMode: DatabaseReadMode): void {
  using db = openReadOnlyDatabase(path, readMode);
  const [result] = Object.values(db.prepare("PRAGMA integrity_check(1)").get()!);
  if (result !== "ok") throw new Error(`database disk image is malformed: ${result}`);
}

/** Returns the versionstamp of the latest commit. */
export function readLastVersionstamp(path: string, readMode: DatabaseReadMode): string {
  using db = openReadOnlyDatabase(path, readMode);
  return String(db.prepare("SELECT printf('%016x0000', version) AS stamp FROM data_version").get()?.stamp);
}

/** Initializes the empty file at `path` so that it can later shrink in place, which Deno KV's own files cannot. */
export function createIncrementalDatabase(path: string): void {
  using db = new (loadSqlite().DatabaseSync)(path);
  db.exec("PRAGMA auto_vacuum = INCREMENTAL");
}

/** Opens a connection that makes durable commits and no automatic checkpoints. */
export function openMaintenanceConnection(path: string): DatabaseSync {
  const db = new (loadSqlite().DatabaseSync)(path);
  db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0`);
  return db;
}

export function readPragma(
  db: DatabaseSync,
  name: "auto_vacuum" | "freelist_count" | "page_count" | "page_size",
): number {
  return Number(db.prepare(`PRAGMA ${name}`).get()?.[name]);
}

export function isIncremental(db: DatabaseSync): boolean {
  return readPragma(db, "auto_vacuum") === AUTO_VACUUM_INCREMENTAL;
}

/** Shrinks the file by up to `pageCount` free pages. `exec` would remove one, since it reads only the first row. */
export function removeFreePages(db: DatabaseSync, pageCount: number): void {
  db.prepare(`PRAGMA incremental_vacuum(${pageCount})`).all();
}

/** Rewrites the whole database in one transaction. Needs disk space for two copies of its records. */
export function rewriteAsIncremental(db: DatabaseSync): void {
  db.exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
}

/** Checkpoints and truncates the WAL. Returns false if another connection's transaction prevented it. */
export function truncateWal(db: DatabaseSync): boolean {
  return db.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get()?.busy === 0;
}

function openReadOnlyDatabase(path: string, readMode: DatabaseReadMode): DatabaseSync {
  const url = `${process.getBuiltinModule("node:url").pathToFileURL(path)}?immutable=1`;
  return new (loadSqlite().DatabaseSync)(readMode === "without_wal" ? url : path, { readOnly: true });
}

/** Loads `node:sqlite` lazily, because it adds 5 MB to each process. */
function loadSqlite(): typeof import("node:sqlite") {
  return process.getBuiltinModule("node:sqlite");
}
