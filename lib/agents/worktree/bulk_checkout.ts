/** Writes many committed files with parallel git processes, which is about twice as fast as copying and hashing them. */
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { joinRecords, runIsolatedGit } from "../../data/files/git.ts";
import type { Environment } from "../../util/environment.ts";
import type { FileMode } from "./change.ts";
import { createScratchRepository } from "./scratch_repository.ts";

/** For fewer files, starting git costs more than it saves. */
export const MIN_BULK_FILES = 200;
export const MAX_BULK_FILES = 5_000;
export const MAX_BULK_PROCESSES = Math.min(availableParallelism(), 4);
/** The exit code of git's fatal errors. */
const FATAL_EXIT_CODE = 128;

export interface BlobEntry {
  readonly path: string;
  readonly mode: FileMode;
  readonly objectId: string;
}

/** Writes each blob unconverted under `root`. Skips one that git cannot read, so the caller verifies each file. */
export async function checkOutBlobs(
  root: string,
  { commonDirectory, hashAlgorithm }: Readonly<Record<"commonDirectory" | "hashAlgorithm", string>>,
  entries: readonly BlobEntry[],
  env: Environment,
): Promise<void> {
  using scratch = createScratchRepository(hashAlgorithm, join(commonDirectory, "objects"));
  const input = joinRecords(entries.map(({ path, mode, objectId }) => `${mode} ${objectId}\t${path}`));
  await runIsolatedGit(scratch.path, ["update-index", "-z", "--index-info"], env, { input });
  const args = ["-C", root, "checkout-index", "--all"];
  await runIsolatedGit(scratch.path, args, env, { maxExitCode: FATAL_EXIT_CODE });
}
