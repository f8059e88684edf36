import type { DatabaseSync } from "node:sqlite";
import { findFileInfo } from "../../../util/files.ts";
import { isDatabaseLockedError } from "../../errors.ts";
import { COMPACTION_LIMITS } from "../../limits.ts";
import type { DatabasePaths } from "./database_paths.ts";
import { listWalPages, PageScrubber } from "./page_scrubber.ts";
import { readPragma, removeFreePages, truncateWal } from "./sqlite.ts";

/** `blocked` means that another connection's transaction prevented the step. */
export type CompactionStepResult = "done" | "progressed" | "blocked";

/**
 * Compacts an `auto_vacuum` database in place, in short steps between which other processes commit. It first moves pages
 * from the end of the file into free pages and truncates the file, then scrubs each remaining page.
 */
export class IncrementalCompactor {
  readonly #db: DatabaseSync;
  readonly #file: Deno.FsFile;
  readonly #walPath: string;
  readonly #pageBytes: number;
  #nextPage = 1;
  /** Pages before `#nextPage` that have been written since their scrub. SQLite can swap the contents of two pages. */
  readonly #modifiedPages = new Set<number>();

  /** `db` and `file` are a connection to the database at `paths`, and a writable descriptor of it. */
  constructor(paths: DatabasePaths, db: DatabaseSync, file: Deno.FsFile) {
    this.#db = db;
    this.#file = file;
    this.#walPath = paths.walPath;
    this.#pageBytes = readPragma(db, "page_size");
  }

  /** Requires the file lock. */
  runStep(): CompactionStepResult {
    this.#endTransaction();
    let result: CompactionStepResult;
    try {
      result = this.#advance();
    } catch (error) {
      if (!isDatabaseLockedError(error)) throw error;
      result = "blocked";
    }
    // A read transaction prevents a reset of the WAL, which therefore lists all pages written until the next step.
    this.#endTransaction();
    if (result !== "done") this.#db.exec("BEGIN; SELECT 1 FROM data_version");
    return result;
  }

  #advance(): CompactionStepResult {
    if (!this.#checkpoint()) return "blocked";
    if (readPragma(this.#db, "freelist_count") > 0) {
      removeFreePages(this.#db, COMPACTION_LIMITS.pagesPerStep);
      if (!this.#checkpoint()) return "blocked";
      if (readPragma(this.#db, "freelist_count") > 0) return "progressed";
    }
    // KV's background maintenance writes without the file lock.
    this.#db.exec("BEGIN IMMEDIATE");
    if (findFileInfo(this.#walPath)?.size) return "blocked";
    const isComplete = this.#scrubPages();
    this.#endTransaction();
    // A reset of the WAL makes other connections discard their cached copies of the scrubbed pages.
    if (!this.#checkpoint()) return "blocked";
    return isComplete ? "done" : "progressed";
  }

  /** Returns whether all pages are scrubbed. Modified pages do not count against the step's duration. */
  #scrubPages(): boolean {
    const [scrubber, pageCount] = [new PageScrubber(this.#file, this.#pageBytes), readPragma(this.#db, "page_count")];
    for (const pageNumber of this.#modifiedPages) if (pageNumber <= pageCount) scrubber.scrubPage(pageNumber);
    this.#modifiedPages.clear();
    const deadline = performance.now() + COMPACTION_LIMITS.scrubMsPerStep;
    while (this.#nextPage <= pageCount && performance.now() < deadline) scrubber.scrubPage(this.#nextPage++);
    return this.#nextPage > pageCount;
  }

  #checkpoint(): boolean {
    for (const pageNumber of listWalPages(this.#walPath, this.#pageBytes)) {
      if (pageNumber < this.#nextPage) this.#modifiedPages.add(pageNumber);
    }
    return truncateWal(this.#db);
  }

  #endTransaction(): void {
    if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
  }
}
