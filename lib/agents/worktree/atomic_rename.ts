/** Renames that never discard the file at the destination, so that a concurrent write to it can be detected. */
import { rmSync } from "node:fs";
import { encodeUtf8 } from "../../util/utf8.ts";
import { findLinkInfo, readVersion, writeVersion } from "./file_system.ts";

/** The system call that takes rename flags, which Deno does not expose. */
const SYSTEM_CALLS = {
  linux: { library: "libc.so.6", name: "renameat2", currentDirectory: -100, exchange: 2, exclusive: 1 },
  darwin: {
    library: "/usr/lib/libSystem.B.dylib",
    name: "renameatx_np",
    currentDirectory: -2,
    exchange: 2,
    exclusive: 4,
  },
} as const;

/** Swaps two files. `stagedPath` is private to the caller. */
export function exchangeFiles(stagedPath: string, path: string): void {
  if (tryRename(stagedPath, path, "exchange")) return;
  // Windows and some file systems have no atomic exchange. A hard link still receives writes through open handles.
  const backupPath = getBackupPath(stagedPath);
  rmSync(backupPath, { force: true });
  try {
    Deno.linkSync(path, backupPath);
  } catch (error) {
    const version = readVersion(path);
    if (!version) throw error;
    writeVersion(backupPath, version, findLinkInfo(path)?.mode);
  }
  Deno.renameSync(stagedPath, path);
  Deno.renameSync(backupPath, stagedPath);
}

/** Completes a non-atomic `exchangeFiles` that was interrupted between its two renames. */
export function completeExchange(stagedPath: string): void {
  const backupPath = getBackupPath(stagedPath);
  if (!findLinkInfo(stagedPath) && findLinkInfo(backupPath)) Deno.renameSync(backupPath, stagedPath);
}

/** Returns false, and moves nothing, if `destination` exists. */
export function moveExclusively(source: string, destination: string): boolean {
  if (tryRename(source, destination, "exclusive")) return true;
  if (findLinkInfo(destination)) return false;
  Deno.renameSync(source, destination);
  return true;
}

function getBackupPath(stagedPath: string): string {
  return `${stagedPath}.backup`;
}

/** Returns false on any failure. The portable calls then report its cause. */
function tryRename(source: string, destination: string, flag: "exchange" | "exclusive"): boolean {
  const { os } = Deno.build;
  if (os !== "linux" && os !== "darwin") return false;
  const call = SYSTEM_CALLS[os];
  try {
    const library = Deno.dlopen(call.library, {
      rename: { name: call.name, parameters: ["i32", "buffer", "i32", "buffer", "u32"], result: "i32" },
    });
    const [from, to] = [source, destination].map((path) => new Uint8Array(encodeUtf8(`${path}\0`)));
    const status = library.symbols.rename(call.currentDirectory, from, call.currentDirectory, to, call[flag]);
    library.close();
    return status === 0;
  } catch {
    return false;
  }
}
