/** Lists a working directory recursively, without following symbolic links. */
import { setImmediate } from "node:timers/promises";
import { PROTECTED_FILE_NAMES } from "../../clients/run_adapter.ts";

const PACKAGES_DIRECTORY = "node_modules";
/** Synchronous reads are several times faster, so the scan yields to the event loop after this many directories. */
const DIRECTORIES_PER_YIELD = 200;

/** Relative paths with "/", in breadth-first order. `.git` directories are not entered. */
export interface WorkspaceEntries {
  /** Regular files outside `node_modules`. */
  readonly files: string[];
  /** Symbolic links outside `node_modules`, and inside it. */
  readonly links: string[];
  readonly packageLinks: string[];
  /** Entries outside `node_modules` whose name is in `PROTECTED_FILE_NAMES`, compared case-insensitively. */
  readonly guardedPaths: string[];
  /** Directories whose files can be opened by name, although they cannot be listed. */
  readonly unlistableDirectories: string[];
}

export async function listWorkspaceEntries(directory: string, signal?: AbortSignal): Promise<WorkspaceEntries> {
  const entries: WorkspaceEntries = {
    files: [],
    links: [],
    packageLinks: [],
    guardedPaths: [],
    unlistableDirectories: [],
  };
  const guardedNames = new Set<string>(PROTECTED_FILE_NAMES);
  const queue = [{ prefix: "", isInPackages: false }];
  for (const [index, { prefix, isInPackages }] of queue.entries()) {
    if (index % DIRECTORIES_PER_YIELD === 0) await setImmediate(undefined, { signal });
    try {
      for (const { name, isFile, isSymlink, isDirectory } of Deno.readDirSync(`${directory}/${prefix}`)) {
        const path = prefix + name;
        if (isSymlink) entries[isInPackages ? "packageLinks" : "links"].push(path);
        if (isDirectory && name !== ".git") {
          queue.push({ prefix: `${path}/`, isInPackages: isInPackages || name === PACKAGES_DIRECTORY });
        }
        if (isInPackages) continue;
        if (isFile) entries.files.push(path);
        if (guardedNames.has(name.toLowerCase())) entries.guardedPaths.push(path);
      }
    } catch (error) {
      if (!prefix) throw error;
      if (canEnterDirectory(`${directory}/${prefix}`)) entries.unlistableDirectories.push(prefix.slice(0, -1));
    }
  }
  return entries;
}

function canEnterDirectory(path: string): boolean {
  const { accessSync, constants } = process.getBuiltinModule("node:fs");
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
