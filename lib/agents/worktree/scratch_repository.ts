/** A temporary git directory with none of the user's configuration, in which git converts no content. */
import { join } from "node:path";
import { createScratchDirectory, type ScratchDirectory } from "./file_system.ts";

const CONFIG = `[core]
repositoryFormatVersion = 1
compression = 0
fsync = none
quotePath = false
protectHFS = false
protectNTFS = false
[fastimport]
unpackLimit = 0
`;

/** The repository can read the objects in `objectDirectory`. */
export function createScratchRepository(hashAlgorithm = "sha1", objectDirectory?: string): ScratchDirectory {
  const scratch = createScratchDirectory();
  for (const name of ["objects/info", "refs", "info"]) Deno.mkdirSync(join(scratch.path, name), { recursive: true });
  const files = {
    "HEAD": "ref: refs/heads/main\n",
    "config": `${CONFIG}[extensions]\nobjectFormat = ${hashAlgorithm}\n`,
    "info/attributes": "* -text -ident !filter !working-tree-encoding\n",
    "objects/info/alternates": objectDirectory ? `${objectDirectory}\n` : "",
  };
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(scratch.path, name), text);
  return scratch;
}
