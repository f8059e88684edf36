/** Returns the file info of `path`, or `undefined` if `path` does not exist. */
export function findFileInfo(path: string, readInfo: typeof Deno.statSync = Deno.statSync): Deno.FileInfo | undefined {
  try {
    return readInfo(path);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** Like `existsSync` from `node:fs`, a module that takes 20 ms to load. */
export function pathExists(path: string): boolean {
  try {
    Deno.statSync(path);
    return true;
  } catch {
    return false;
  }
}

/** Opens `path` for reading and writing, creating it with mode 0600 if it does not exist. */
export function openPrivateFile(path: string): Deno.FsFile {
  return Deno.openSync(path, { read: true, write: true, create: true, mode: 0o600 });
}

export function createPrivateDirectory(path: string): void {
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}
