// A temporary copy of a repository's index, with its own object directory, that git may write to.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { findFileInfo } from "../../util/files.ts";
import type { GitRunner } from "./git.ts";

export interface IndexEntry {
  /** Octal. "000000" removes the entry. */
  readonly mode: string;
  readonly objectId: string;
  /** Relative to the worktree root. */
  readonly path: string;
}

export const ABSENT_MODE = "000000";

export interface ScratchIndex extends AsyncDisposable {
  /** Runs git on this index and returns its stdout. */
  run(args: readonly string[], input?: string): Promise<Buffer>;
  /** Adds, replaces or removes entries. They have no stat data, so git compares them with the worktree. */
  setEntries(entries: readonly IndexEntry[]): Promise<void>;
  /** Like `setEntries`, and makes git ignore the worktree's version of each path. */
  pinEntries(entries: readonly IndexEntry[]): Promise<void>;
  /** Returns the id of the merged tree, or undefined if both commits change one file. Runs no merge driver. */
  mergeCommits(ancestor: string, commits: readonly string[]): Promise<string | undefined>;
}

export async function createScratchIndex(git: GitRunner): Promise<ScratchIndex> {
  const [indexFile, objectDirectory] = await git.listLines(
    ["rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects"],
  );
  await using cleanup = new AsyncDisposableStack();
  const directory = await Deno.makeTempDir({ prefix: "mcpmessage-diff-" });
  cleanup.defer(() => Deno.remove(directory, { recursive: true }));
  const env = {
    GIT_INDEX_FILE: join(directory, "index"),
    GIT_OBJECT_DIRECTORY: directory,
    // Quoted, so that a colon in the path is not a separator.
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objectDirectory),
  };
  // Git uses the index's mtime to detect an edit made in the same second as the index.
  const modifiedAt = findFileInfo(indexFile)?.mtime;
  if (modifiedAt) {
    Deno.copyFileSync(indexFile, env.GIT_INDEX_FILE);
    Deno.utimeSync(env.GIT_INDEX_FILE, modifiedAt, modifiedAt);
  }

  async function updateIndex(options: readonly string[], records: readonly string[]): Promise<void> {
    if (records.length === 0) return;
    // With core.ignoreStat, git would assume that each new entry is unchanged.
    const command = ["-C", git.root, "-c", "core.ignoreStat=false", "update-index", "-z"];
    await git.readBytes([...command, ...options], { input: `${records.join("\0")}\0`, env });
  }
  function setEntries(entries: readonly IndexEntry[]): Promise<void> {
    return updateIndex(["--index-info"], entries.map(({ mode, objectId, path }) => `${mode} ${objectId}\t${path}`));
  }

  const resources = cleanup.move();
  return {
    async run(args, input): Promise<Buffer> {
      const { buffer, byteOffset, length } = await git.readBytes(args, { input, env });
      return Buffer.from(buffer, byteOffset, length);
    },
    setEntries,
    async pinEntries(entries): Promise<void> {
      // Removal comes first, because it also deletes the conflict stages of an unmerged path.
      await setEntries(entries.map((entry) => ({ ...entry, mode: ABSENT_MODE })));
      const present = entries.filter(({ mode }) => mode !== ABSENT_MODE);
      await setEntries(present);
      await updateIndex(["--assume-unchanged", "--stdin"], present.map(({ path }) => path));
    },
    async mergeCommits(ancestor, commits): Promise<string | undefined> {
      const options = { env: { ...env, GIT_INDEX_FILE: join(directory, "merge-index") } };
      const merge = ["read-tree", "-m", "-i", "--aggressive", "--no-recurse-submodules", ancestor, ...commits];
      await git.readBytes(merge, options);
      if (await git.readText(["-C", git.root, "ls-files", "--unmerged"], options)) return undefined;
      return (await git.readText(["write-tree", "--missing-ok"], options)).trim();
    },
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
