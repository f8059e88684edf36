import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Environment } from "../util/environment.ts";

/** Returns every path of the executable `name` on the PATH, in shell lookup order. */
export function listProgramPaths(name: string, env: Environment): string[] {
  const extensions = Deno.build.os === "windows" ? [".exe", ".cmd"] : [""];
  const directories = (env.PATH ?? env.Path ?? "").split(delimiter).filter((directory) => isAbsolute(directory));
  return directories.flatMap((directory) => extensions.map((extension) => join(directory, name + extension))).filter(
    existsSync,
  );
}

/** Whether `path` is in a temporary package cache of npx, pnpm, Bun or Deno. */
export function isInPackageCache(path: string): boolean {
  return /[\\/](_npx|dlx(-\w+)?|bunx-[^\\/]+|\.cache|Caches|npm-cache)[\\/]/.test(path);
}

/** Whether `path` is in a version-specific directory, which Homebrew, nvm, mise or Nix may delete after an upgrade. */
export function isInVersionedDirectory(path: string): boolean {
  return /[\\/](v?\d+(\.\d+)+([_-][^\\/]*)?|\.pnpm|fnm_multishells)[\\/]|^\/(nix\/store|snap\/[^/]+\/\d+)\//.test(path);
}
