// Splits a patch by file, and drops the files that `git apply` would reject or that exceed a size limit.
import type { Buffer } from "node:buffer";

export const MAX_FILE_PATCH_BYTES = 4 * 2 ** 20;

const HEADER_PREFIX = "diff --git ";
/** Enough for the header lines of a file with the longest path. */
const MAX_HEADER_BYTES = 32 * 1024;

export interface PatchSelection {
  readonly patches: Uint8Array[];
  /** Paths of the files that were dropped. */
  readonly binary: string[];
  readonly oversized: string[];
}

export function selectFilePatches(patch: Buffer, maxBytes: number): PatchSelection {
  // A path has two sections if its type changes, such as from a file to a symbolic link.
  const files = Array.from(Map.groupBy(splitSections(patch), parsePath), ([path, sections]) => ({
    path,
    sections,
    size: sections.reduce((sum, { length }) => sum + length, 0),
    isBinary: sections.some((section) => section.includes("\nBinary files ")),
  }));
  const textFiles = files.filter(({ isBinary }) => !isBinary);
  const oversized = selectOversizedItems(textFiles, MAX_FILE_PATCH_BYTES, maxBytes);
  return {
    patches: textFiles.filter((file) => !oversized.has(file)).flatMap(({ sections }) => sections),
    binary: files.filter(({ isBinary }) => isBinary).map(({ path }) => path),
    oversized: Array.from(oversized, ({ path }) => path),
  };
}

/** Returns the items to drop, largest first, so that none exceeds `maxItemBytes` and their sum fits `maxTotalBytes`. */
export function selectOversizedItems<Item extends { readonly size: number }>(
  items: readonly Item[],
  maxItemBytes: number,
  maxTotalBytes: number,
): Set<Item> {
  let totalBytes = 0;
  const ascending = items.toSorted((left, right) => left.size - right.size);
  return new Set(ascending.filter(({ size }) => (totalBytes += size) > maxTotalBytes || size > maxItemBytes).reverse());
}

/** Each content line has a one-character prefix, so only a header can start with `HEADER_PREFIX`. */
function splitSections(patch: Buffer): Buffer[] {
  const sections: Buffer[] = [];
  for (let start = 0, end; start < patch.length; start = end) {
    end = patch.indexOf(`\n${HEADER_PREFIX}`, start) + 1 || patch.length;
    sections.push(patch.subarray(start, end));
  }
  return sections;
}

/** Returns the section's new path. Escape sequences in a quoted path are kept. */
function parsePath(section: Buffer): string {
  const header = section.toString("utf8", HEADER_PREFIX.length, MAX_HEADER_BYTES);
  // Except in a rename, the first line is "a/PATH b/PATH" with the same PATH twice.
  const lineLength = header.indexOf("\n");
  const path = header.match(/\nrename to ([^\n]*)/)?.[1] ??
    header.slice((lineLength + 1) / 2, lineLength).replace("b/", "");
  return path.replace(/^"(.*)"$/s, "$1");
}
