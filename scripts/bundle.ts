import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as esbuild from "esbuild";
import { COMMAND_SUMMARIES, getCommandEntryPath } from "../lib/cli/command_registry.ts";
import { ENTRY_POINTS } from "../lib/program.ts";
import { runProgram } from "./run_program.ts";
import { formatThirdPartyNotices } from "./third_party_notices.ts";

/**
 * A chat (`serve`), a hook and the agent supervisor (`agent`) must start quickly, and would load up to twice as many
 * files if bundled with the other commands. `ask` and `doctor` use the SDK's client, whose dependencies every command
 * would then load. `AppError` is the only class whose instances cross bundle boundaries.
 */
const SEPARATE_BUNDLE_GROUPS = [["hook"], ["serve"], ["agent"], ["ask", "doctor"]];

/** Writes the program's scripts and the notices of its libraries to `outputDirectory`, which must be empty or absent. */
export async function bundleProgram(
  outputDirectory: string,
  { minifyIdentifiers = true, extraEntries = [] as string[] } = {},
): Promise<void> {
  const remainingCommands = Object.keys(COMMAND_SUMMARIES).filter((name) =>
    !SEPARATE_BUNDLE_GROUPS.flat().includes(name)
  );
  // Except in the last bundle, `main` is included only to set the root of the output paths.
  for (const names of SEPARATE_BUNDLE_GROUPS) {
    bundleEntries(["main", ...names.map(getCommandEntryPath)], outputDirectory);
  }
  for (const entry of extraEntries) bundleEntries(["main", entry], outputDirectory);
  bundleEntries(
    ["main", ...Object.values(ENTRY_POINTS), ...remainingCommands.map(getCommandEntryPath)],
    outputDirectory,
  );

  const outputPaths = readdirSync(outputDirectory, { recursive: true, encoding: "utf8" }).map((name) =>
    join(outputDirectory, name)
  );
  const sourceMaps = outputPaths.filter((path) => path.endsWith(".map"));
  Deno.writeTextFileSync(join(outputDirectory, "THIRD_PARTY_NOTICES.txt"), formatThirdPartyNotices(sourceMaps));
  for (const path of sourceMaps) Deno.removeSync(path);

  const scriptPaths = outputPaths.filter((path) => path.endsWith(".js"));
  scriptPaths.forEach(markSchemasPure);
  // Avoid `deno bundle --minify`: it also rewrites syntax, and drops the disposal of a `using` variable that is used
  // once.
  await esbuild.build({
    entryPoints: scriptPaths,
    outdir: outputDirectory,
    allowOverwrite: true,
    format: "esm",
    treeShaking: true,
    minifyWhitespace: true,
    minifyIdentifiers,
    tsconfigRaw: {},
  });
  await esbuild.stop();
}

/**
 * Bundles `entries`, preserving their paths. Shared code is split into chunks, so that a command loads only its own
 * code.
 */
function bundleEntries(entries: string[], outputDirectory: string): void {
  const options = ["--quiet", "--frozen-lockfile", "--sourcemap=external", "--code-splitting"];
  runProgram(Deno.execPath(), [
    "bundle",
    ...options,
    "--outdir",
    outputDirectory,
    ...entries.map((entry) => `${entry}.ts`),
  ]);
}

/** The SDK builds all schemas on load, which is 10% of a chat's startup. esbuild drops the unused ones that are pure. */
function markSchemasPure(scriptPath: string): void {
  const schemas = /^(var \w+Schema = )(.*(?:\n[ })\]].*)*);$/gm;
  Deno.writeTextFileSync(
    scriptPath,
    Deno.readTextFileSync(scriptPath).replace(schemas, "$1/* @__PURE__ */ (() => $2)();"),
  );
}
