import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Creates a private directory for sandboxed commands, which `cleanup` deletes. Its path is short, unlike the TMPDIR of
 * macOS: a socket path has at most 104 bytes, and Claude Code ignores a temporary directory that leaves too few.
 */
export function createTemporaryDirectory(cleanup: AsyncDisposableStack): string {
  const directory = mkdtempSync(join(Deno.build.os === "windows" ? tmpdir() : "/tmp", "mcpm-"));
  // A sandboxed command can leave entries that cannot be deleted, which does not affect its result.
  cleanup.defer(() => Deno.remove(directory, { recursive: true }).catch(() => {}));
  return directory;
}
