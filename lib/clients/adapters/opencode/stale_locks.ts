/**
 * opencode holds a lock during its background npm install, and leaves it if the process exits first, as a short or
 * stopped run does. The next opencode process would wait 60 s for that lock to expire.
 */
import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import type { RunOptions } from "../../run_adapter.ts";

/** Removes the locks in opencode's state directory whose owner was a process on this host that has exited. */
export function removeStaleOpencodeLocks({ home, env }: Pick<RunOptions, "home" | "env">): void {
  const lockDirectory = join(env.XDG_STATE_HOME || join(home, ".local/state"), "opencode/locks");
  for (const name of globSync("*.lock/meta.json", { cwd: lockDirectory })) {
    const metadataFile = join(lockDirectory, name);
    try {
      const { pid, hostname } = JSON.parse(Deno.readTextFileSync(metadataFile));
      if (hostname === Deno.hostname() && hasProcessExited(pid)) {
        Deno.removeSync(dirname(metadataFile), { recursive: true });
      }
    } catch {
      // The owner is writing or releasing the lock.
    }
  }
}

function hasProcessExited(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as { code?: string }).code === "ESRCH";
  }
}
