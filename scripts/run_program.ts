import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** Runs `program` in the repository's root directory, and throws if it fails. */
export function runProgram(program: string, args: string[]): void {
  const { success } = new Deno.Command(program, { args, cwd: ROOT, stdout: "inherit", stderr: "inherit" }).outputSync();
  if (!success) throw new Error(`${program} ${args[0]} failed.`);
}
