/**
 * The launchers of the `mcpmessage` command. They prefer the Deno that npm installed with the package to the one on the
 * PATH. npm generates Windows shims from a command's shebang, so POSIX and Windows need separate launchers.
 */
import { PACKAGE_FLAGS, SMALL_HEAP_FLAGS } from "../lib/program.ts";

const DENO_ARGS = ["run", "-A", ...PACKAGE_FLAGS];

/**
 * Uses `exec`, so that no wrapper process remains. Resolves links in a loop, because `readlink -f` needs macOS 12.3.
 */
export const POSIX_LAUNCHER = `#!/bin/sh
self=$0
case $self in /*) ;; *) self=$PWD/$self ;; esac
while [ -L "$self" ]; do
  target=$(readlink "$self") || exit
  case $target in /*) self=$target ;; *) self=\${self%/*}/$target ;; esac
done
package=$(cd -P "\${self%/*}" && pwd) || exit
deno=deno
directory=$package
while [ -n "$directory" ] && [ "$deno" = deno ]; do
  for found in "$directory"/node_modules/@deno/*/deno; do
    [ -x "$found" ] && deno=$found
  done
  directory=\${directory%/*}
done
heap="${SMALL_HEAP_FLAGS.join(" ")}"
case "$*" in *--transport*http*) heap= ;; esac
exec "$deno" ${DENO_ARGS.join(" ")} $heap "$package/main.js" "$@"
`;

/** Windows has no `exec`, so Node waits for Deno. Ctrl-C reaches both processes, and only Deno handles it. */
export const WINDOWS_LAUNCHER = `#!/usr/bin/env node
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

function findDeno() {
  try {
    return createRequire(import.meta.url).resolve(\`@deno/win32-\${process.arch}/deno.exe\`);
  } catch {
    return "deno";
  }
}

const args = process.argv.slice(2);
const heap = /--transport.*http/.test(args.join(" ")) ? [] : ${JSON.stringify(SMALL_HEAP_FLAGS)};
const main = fileURLToPath(new URL("main.js", import.meta.url));
process.on("SIGINT", () => {});
const { status, error } = spawnSync(findDeno(), [...${JSON.stringify(DENO_ARGS)}, ...heap, main, ...args], {
  stdio: "inherit",
});
if (error) console.error(\`mcpmessage: Deno could not be started (\${error.code}). Install the package again.\`);
process.exit(status ?? 1);
`;
