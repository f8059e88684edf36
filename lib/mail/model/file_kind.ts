import type { StoredFile } from "./message.ts";

/** Returns whether a file of this `kind` can be paged, searched and queried. */
export function isReadableFile({ kind }: Pick<StoredFile, "kind">): boolean {
  return kind !== "image" && kind !== "binary";
}
