/** Locates this program's entry points and defines their Deno flags, for both the source tree and the built package. */

const IS_PACKAGE = import.meta.url.endsWith(".js");

/** Deno reads no deno.json inside node_modules, so the package gets its settings as flags. */
export const PACKAGE_FLAGS: readonly string[] = ["--unstable-kv", "--no-config", "--no-npm"];
/**
 * Limits heap growth. Under load, V8 would grow each heap generation by 25 MB or more, which benefits only an HTTP
 * server. These flags set only sizes: any other V8 flag makes Deno recompile its modules (25 ms) after each process
 * that lacks the flag. They are separate arguments because a comma would need quoting in a hook's command line.
 */
export const SMALL_HEAP_FLAGS: readonly string[] = [
  "--v8-flags=--min-semi-space-size=2",
  "--v8-flags=--max-semi-space-size=2",
  "--v8-flags=--max-old-space-size=1024",
];

/** The flags that `deno run` needs for any entry point of this program. */
export const DENO_FLAGS: readonly string[] = IS_PACKAGE ? PACKAGE_FLAGS : [];

/**
 * Modules that, like the commands, are imported or spawned by computed path. At startup Deno reads every file reachable
 * from a literal `import()`, which took a third of a hook's run time. The package preserves these paths.
 */
export const ENTRY_POINTS = {
  query: "lib/data/query/process",
  reader: "lib/data/reader",
  http: "lib/cli/server/http",
  mergeRecovery: "lib/agents/worktree/recovery_process",
} as const;

export function getEntryPointUrl(entry: string): string {
  // The bundler emits shared chunks, including this module, in the package's root directory.
  return new URL(IS_PACKAGE ? `./${entry}.js` : `../${entry}.ts`, import.meta.url).href;
}
