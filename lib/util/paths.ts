import { isAbsolute, relative, sep } from "node:path";

/**
 * Returns the path segments from `directory` to `path`, or `undefined` if `path` is outside it. Does not resolve
 * symlinks.
 */
export function getRelativeSegments(directory: string, path: string): string[] | undefined {
  const relativePath = relative(directory, path);
  const segments = relativePath.split(sep);
  return segments[0] === ".." || isAbsolute(relativePath) ? undefined : segments;
}

export function isPathWithin(path: string, directory: string): boolean {
  return getRelativeSegments(directory, path) !== undefined;
}

/** Whether the paths are equal or one contains the other. */
export function arePathsNested(first: string, second: string): boolean {
  return isPathWithin(first, second) || isPathWithin(second, first);
}
