// The bundle that `deno task test` starts in place of main.ts, because it starts in less than half the time.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { bundleProgram } from "../../scripts/bundle.ts";
import { PROJECT_ROOT } from "./sandbox.ts";

/** Not below `.cache`: `setup` treats such a path as temporary, and copies the program out of it. */
const BUNDLE_DIRECTORY = join(PROJECT_ROOT, "node_modules", ".test-bundle");
const HASH_PATH = join(BUNDLE_DIRECTORY, "source.sha256");
const DOCUMENTS_PATH = "examples/documents";

/** Returns a hash of the path and content of each file in `root` that the bundle depends on. */
export function hashBundleSources(root) {
  const directoryEntries = ["lib", "scripts", DOCUMENTS_PATH].flatMap((directory) =>
    readdirSync(join(root, directory), { recursive: true, withFileTypes: true })
  );
  const paths = [
    ...["main.ts", "deno.json", "deno.lock", "tests/support/bundle.ts"].map((name) => join(root, name)),
    ...directoryEntries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name)).sort(),
  ];
  const hash = createHash("sha256").update(Deno.version.deno);
  for (const path of paths) hash.update(`\0${relative(root, path)}\0`).update(Deno.readFileSync(path));
  return hash.digest("hex");
}

/** Rebuilds the bundle unless it was built from the current sources. Returns the path of its main.js. */
export async function updateBundle() {
  const sourceHash = hashBundleSources(PROJECT_ROOT);
  if (!existsSync(HASH_PATH) || Deno.readTextFileSync(HASH_PATH) !== sourceHash) {
    rmSync(BUNDLE_DIRECTORY, { recursive: true, force: true });
    // Identifiers are preserved for stack traces, which note_waits.js also matches. The process pool calls `runCli`.
    await bundleProgram(BUNDLE_DIRECTORY, { minifyIdentifiers: false, extraEntries: ["lib/cli/run_cli"] });
    cpSync(join(PROJECT_ROOT, DOCUMENTS_PATH), join(BUNDLE_DIRECTORY, DOCUMENTS_PATH), { recursive: true });
    Deno.writeTextFileSync(join(BUNDLE_DIRECTORY, "package.json"), JSON.stringify({ type: "module" }));
    // Written last, so that an interrupted build is repeated.
    Deno.writeTextFileSync(HASH_PATH, sourceHash);
  }
  return join(BUNDLE_DIRECTORY, "main.js");
}
