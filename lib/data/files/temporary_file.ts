import { extname, join } from "node:path";
import type { Attachment } from "../source.ts";

/**
 * Writes a file with mode 0600 that is deleted when this process exits, and returns its path. `name` comes from the
 * sender and may be used in shell commands, so it is reduced to word characters and dots, without a leading dot.
 */
export async function saveTemporaryFile({ name, bytes }: Attachment): Promise<string> {
  const directory = await Deno.makeTempDir({ prefix: "mcpmessage-file-" });
  addEventListener("unload", () => {
    try {
      Deno.removeSync(directory, { recursive: true });
    } catch { /* The chat has already moved or deleted the directory. */ }
  });
  const extension = extname(name);
  const stem = name.slice(0, name.length - extension.length).replace(/[^\w.]+/g, "_").replace(/^\.*/, "") || "file";
  const path = join(directory, stem + extension.replace(/[^\w.]+/g, "_"));
  await Deno.writeFile(path, bytes, { mode: 0o600, createNew: true });
  return path;
}
