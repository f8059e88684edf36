import { join } from "node:path";

/**
 * Returns the sorted paths of the files and symbolic links below `directory`. Does not follow symbolic links, and skips
 * directories that are missing, unreadable or named in `excludedNames`.
 */
export function listFilesRecursively(directory: string, excludedNames: readonly string[] = []): string[] {
  return listEntries(directory).flatMap(({ name, isDirectory }) => {
    const path = join(directory, name);
    return !isDirectory ? [path] : excludedNames.includes(name) ? [] : listFilesRecursively(path, excludedNames);
  });
}

function listEntries(directory: string): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(directory)].sort((first, second) => first.name < second.name ? -1 : 1);
  } catch (error) {
    const { NotFound, NotADirectory, PermissionDenied } = Deno.errors;
    if ([NotFound, NotADirectory, PermissionDenied].some((type) => error instanceof type)) return [];
    throw error;
  }
}

/** Returns `directory` and its ancestors, from the file system's root downwards. */
export function listAncestorPaths(directory: string): string[] {
  const parent = join(directory, "..");
  return parent === directory ? [directory] : [...listAncestorPaths(parent), directory];
}
