import { fileURLToPath } from "node:url";
import { DENO_FLAGS, SMALL_HEAP_FLAGS } from "../program.ts";

/** Returns the command line that starts this program, from any working directory. */
export function getSelfCommand(): string[] {
  return [Deno.execPath(), "run", "-A", ...DENO_FLAGS, ...SMALL_HEAP_FLAGS, fileURLToPath(Deno.mainModule)];
}
