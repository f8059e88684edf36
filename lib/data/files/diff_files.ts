// Decides which files git compares, by editing the scratch index.
import type { Buffer } from "node:buffer";
import { join } from "node:path";
import { AppError } from "../../util/app_error.ts";
import { findFileInfo } from "../../util/files.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { quoteExcerpt } from "../format.ts";
import { selectOversizedItems } from "./diff_patch.ts";
import { type GitRunner, listFilteredPaths, MAX_GIT_OUTPUT_BYTES, splitRecords } from "./git.ts";
import type { IndexEntry, ScratchIndex } from "./scratch_index.ts";
import { isSensitivePath, listHiddenDirectories } from "./sensitive_paths.ts";

/** The paths that a diff leaves out, relative to the worktree root, by reason. */
export type OmittedPaths = Readonly<
  Record<
    "oversized" | "binary" | "filtered" | "noLongerTracked" | "repositories" | "undecodable" | "sensitive",
    readonly string[]
  >
>;

/** A changed file. `mode` and `objectId` are those of the base. */
interface FileChange extends IndexEntry {
  readonly newMode: string;
  /** All zeros if the file is deleted, or must be read from the worktree. */
  readonly newObjectId: string;
  readonly status: string;
}

const SUBMODULE_MODE = "160000";
/** The old and new content that git compares. A patch of empty lines is twice as large, and headers add to that. */
const MAX_COMPARED_BYTES = MAX_GIT_OUTPUT_BYTES / 3;

/**
 * Adds the untracked files under the working directory (`prefix` from the root) to `index`. Returns the omitted paths.
 */
export async function addUntrackedFiles(
  git: GitRunner,
  index: ScratchIndex,
  prefix: string,
): Promise<Pick<OmittedPaths, "repositories" | "undecodable" | "filtered" | "sensitive">> {
  const untracked = splitRecords(
    await git.readText(["ls-files", "-z", "--others", "--exclude-standard", "--full-name"]),
  );
  if (untracked.length === 0) return { repositories: [], undecodable: [], filtered: [], sensitive: [] };
  // The empty blob is a placeholder: git takes the content and the mode from the worktree.
  const [filteredPaths, trackedListing, emptyBlobOutput] = await Promise.all([
    listFilteredPaths(git, untracked, index.run),
    git.readText(["ls-files", "-z"]),
    index.run(["hash-object", "-w", "--stdin"]),
  ]);
  const trackedDirectories = new Set(splitRecords(trackedListing).flatMap(listHiddenDirectories));
  const { included = [], repositories = [], undecodable = [], filtered = [], sensitive = [] } = Object.groupBy(
    untracked,
    (path) => {
      if (path.endsWith("/")) return "repositories";
      if (path.includes("\ufffd")) return "undecodable";
      if (filteredPaths.has(path)) return "filtered";
      return isSensitivePath(path.slice(prefix.length), trackedDirectories) ? "sensitive" : "included";
    },
  );
  const objectId = String(emptyBlobOutput).trim();
  await index.setEntries(included.map((path) => ({ mode: "100644", objectId, path })));
  return { repositories, undecodable, filtered, sensitive };
}

/** Resets to the base each change of `rawDiff` (from `git diff --raw -z`) that git must not compare. */
export async function excludeChanges(
  git: GitRunner,
  index: ScratchIndex,
  rawDiff: Buffer,
): Promise<Pick<OmittedPaths, "noLongerTracked" | "filtered" | "oversized">> {
  const changes = parseRawDiff(String(rawDiff));
  const filteredPaths = await listFilteredPaths(git, listPaths(changes), index.run);
  const { noLongerTracked = [], filtered = [], compared = [] } = Object.groupBy(changes, ({ status, path }) => {
    // A secret that was committed by mistake and then untracked would be shown as deleted lines.
    if (status === "D" && isRegularFile(join(git.root, path))) return "noLongerTracked";
    // No filter runs, so git would compare a plaintext with its stored ciphertext.
    return filteredPaths.has(path) ? "filtered" : "compared";
  });
  const oversized = [...selectOversizedItems(await measureChanges(git, compared), Infinity, MAX_COMPARED_BYTES)];
  const excluded = [...noLongerTracked, ...filtered, ...oversized];
  const undecodable = excluded.find(({ path }) => path.includes("\ufffd"));
  if (undecodable) {
    const path = quoteExcerpt(undecodable.path, 200);
    throw new AppError(
      "git_failed",
      `${path} cannot be left out of the diff, because its name is not UTF-8. Rename it.`,
    );
  }
  await index.pinEntries(excluded);
  return {
    noLongerTracked: listPaths(noLongerTracked),
    filtered: listPaths(filtered),
    oversized: listPaths(oversized),
  };
}

function listPaths(changes: readonly FileChange[]): string[] {
  return changes.map(({ path }) => path);
}

function parseRawDiff(rawDiff: string): FileChange[] {
  return Array.from(
    rawDiff.matchAll(/:(\d+) (\d+) (\w+) (\w+) (\w+)\0([^\0]+)\0/g),
    ([, mode, newMode, objectId, newObjectId, status, path]) => ({
      mode,
      newMode,
      objectId,
      newObjectId,
      status,
      path,
    }),
  );
}

/** False also if `path` resolves only through a symbolic link, or in another letter case. */
function isRegularFile(path: string): boolean {
  return findRealPath(path) === path && Deno.lstatSync(path).isFile;
}

/** Adds to each change the size of its old and new content together. Submodules have no content and are dropped. */
async function measureChanges(
  git: GitRunner,
  changes: readonly FileChange[],
): Promise<(FileChange & { size: number })[]> {
  const files = changes.filter(({ mode, newMode }) => ![mode, newMode].includes(SUBMODULE_MODE));
  const isStored = (objectId: string) => /[^0]/.test(objectId);
  const input = files.flatMap(({ objectId, newObjectId }) => [objectId, newObjectId]).filter(isStored).join("\n");
  const listing = input && await git.readText(["cat-file", "--batch-check=%(objectname) %(objectsize)"], { input });
  const sizes = new Map(listing.split("\n").map((line) => line.split(" ")).map(([id, size]) => [id, Number(size)]));
  return files.map((file) => {
    const newSize = sizes.get(file.newObjectId) ??
      (file.status === "D" ? 0 : findFileInfo(join(git.root, file.path), Deno.lstatSync)?.size ?? 0);
    // The size of a missing object is NaN. The diff then fails and reports that object.
    return { ...file, size: (sizes.get(file.objectId) || 0) + (newSize || 0) };
  });
}
