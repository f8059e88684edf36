/**
 * To protect a path that does not exist, the Linux sandbox of Claude Code and Codex mounts over an empty read-only file,
 * which bubblewrap creates in the worktree. A client that is killed during a command leaves these files behind.
 */
import { join } from "node:path";
import { createGitRunner, splitRecords } from "../../data/files/git.ts";
import type { Environment } from "../../util/environment.ts";

const WRITE_BITS = 0o222;

/** Deletes the untracked placeholder files in the worktree at `root`. The client must have exited. */
export async function removeSandboxPlaceholders(root: string, env: Environment): Promise<void> {
  const git = Deno.build.os === "linux" ? await createGitRunner(root, env) : undefined;
  if (!git) return;
  const untrackedPaths = splitRecords(await git.readText(["ls-files", "-z", "--others", "--exclude-standard"]));
  for (const path of untrackedPaths.map((name) => join(root, name))) {
    // A name that is not UTF-8 has been decoded with replacement characters, and is not found.
    const info = await Deno.lstat(path).catch(() => undefined);
    if (info?.isFile && info.size === 0 && (info.mode! & WRITE_BITS) === 0) await Deno.remove(path);
  }
}
