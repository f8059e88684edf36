import { AppError, toAppError } from "../../../util/app_error.ts";
import { runWithTimeout } from "../../../util/async.ts";
import { createReadTimeoutError } from "../../errors.ts";
import { STORE_TIMEOUT_MS } from "../../limits.ts";
import { createPrivateDirectory, findFileInfo, openPrivateFile } from "../../../util/files.ts";
import { DatabasePaths } from "./database_paths.ts";
import { SharedDatabaseFile } from "./shared_database_file.ts";
import { SpaceReserve } from "./space_reserve.ts";
import { isKvFile } from "./file_type_detection.ts";

/**
 * Opens the database at the absolute `inputPath`, creating it with mode 0600. Throws for a non-KV file without
 * modifying it.
 */
export async function openSharedFile(inputPath: string): Promise<SharedDatabaseFile> {
  if (!("tryLockSync" in Deno.FsFile.prototype)) {
    throw new AppError("old_runtime", `Deno ${Deno.version.deno} cannot share a store's file. Run "deno upgrade".`);
  }
  try {
    return await runWithTimeout(
      SharedDatabaseFile.open(new DatabasePaths(resolveDatabasePath(inputPath))),
      STORE_TIMEOUT_MS,
      createReadTimeoutError,
    );
  } catch (error) {
    if (error instanceof AppError) throw error;
    const cause = toAppError(error).message.split(/ \(os error|\n/)[0];
    throw new AppError("cannot_open", `Cannot open ${inputPath}: ${cause}.`, { cause: error });
  }
}

/** Frees the space reserve of the database at `inputPath`, since opening a database needs disk space. */
export function clearSpaceReserve(inputPath: string): void {
  if (findFileInfo(inputPath)) new SpaceReserve(new DatabasePaths(Deno.realPathSync(inputPath))).clear();
}

/** Returns the canonical path, so that all processes share one WAL and one lock regardless of symbolic links. */
function resolveDatabasePath(inputPath: string): string {
  if (!findFileInfo(inputPath)) {
    createPrivateDirectory(inputPath.replace(/[^/\\]*$/, ""));
    // Create the file here, following a dangling symlink, because KV would make it and its WAL and SHM files
    // world-readable.
    openPrivateFile(inputPath).close();
  }
  const path = Deno.realPathSync(inputPath);
  const { isFile, nlink } = Deno.statSync(path);
  if (!isFile || !isKvFile(path)) {
    throw new AppError("not_a_mailbox", `${inputPath} is another kind of file, and was left untouched.`);
  }
  if (nlink !== null && nlink > 1) {
    throw new AppError(
      "cannot_open",
      `Cannot open ${inputPath}: it has a second hard link, and using both names would damage it. ` +
        "Delete one, or make it a symbolic link.",
    );
  }
  return path;
}
