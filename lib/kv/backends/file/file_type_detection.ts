const PAGE_BYTES = 4096;
/** The byte offset of the schema entry count in the first page of a SQLite file. */
const SCHEMA_COUNT_OFFSET = 103;

/**
 * Returns whether the file at `path` is empty or was created by Deno KV, which adds its tables to any SQLite file it
 * opens. Call this before KV opens the file: closing any descriptor releases all of this process's SQLite locks on it.
 */
export function isKvFile(path: string): boolean {
  const header = readFileHeader(path);
  if (header === "") return true;
  if (!header.startsWith("SQLite format 3\0")) return false;
  if (!header.startsWith("\0\0", SCHEMA_COUNT_OFFSET)) {
    return header.includes("migration_state") && header.includes("data_version");
  }
  // The schema of a newly created database is still in its write-ahead log.
  const walHeader = readFileHeader(`${path}-wal`);
  return walHeader.length < 2 * PAGE_BYTES || walHeader.includes("migration_state");
}

function readFileHeader(path: string): string {
  try {
    using file = Deno.openSync(path);
    const bytes = new Uint8Array(4 * PAGE_BYTES);
    return new TextDecoder("latin1").decode(bytes.subarray(0, file.readSync(bytes) ?? 0));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return "";
    throw error;
  }
}
