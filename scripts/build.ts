// `deno task build`: writes the installable package to dist/package, and an archive for each kind of system beside it.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import manifest from "../package.json" with { type: "json" };
import { VERSION } from "../lib/version.ts";
import { bundleProgram } from "./bundle.ts";
import { POSIX_LAUNCHER, WINDOWS_LAUNCHER } from "./launcher.ts";
import { ROOT, runProgram } from "./run_program.ts";

const DIST_DIRECTORY = join(ROOT, "dist");
const PACKAGE_DIRECTORY = join(DIST_DIRECTORY, "package");
const COPIED_PATHS = ["README.md", "CHANGELOG.md", "docs", "examples/documents"];

rmSync(DIST_DIRECTORY, { recursive: true, force: true });
await bundleProgram(PACKAGE_DIRECTORY);
for (const path of COPIED_PATHS) cpSync(join(ROOT, path), join(PACKAGE_DIRECTORY, path), { recursive: true });

const POSIX_TARGET = { archive: "mcpmessage.tgz", os: ["!win32"], launcher: POSIX_LAUNCHER };
const WINDOWS_TARGET = { archive: "mcpmessage-windows.tgz", os: ["win32"], launcher: WINDOWS_LAUNCHER };
// Write the native target last, so that it stays in the package directory, from which npm installs a git URL.
const [otherTarget, nativeTarget] = Deno.build.os === "windows"
  ? [POSIX_TARGET, WINDOWS_TARGET]
  : [WINDOWS_TARGET, POSIX_TARGET];
for (const { archive, os, launcher } of [otherTarget, nativeTarget]) {
  const bin = { mcpmessage: "mcpmessage" };
  const packaged = { ...manifest, version: VERSION, os, bin, files: undefined, scripts: undefined };
  Deno.writeTextFileSync(join(PACKAGE_DIRECTORY, "package.json"), JSON.stringify(packaged, null, 2));
  Deno.writeTextFileSync(join(PACKAGE_DIRECTORY, bin.mcpmessage), launcher, { mode: 0o755 });
  // The paths are relative, because GNU tar parses a drive letter as a host name.
  runProgram("tar", ["-czf", `dist/${archive}`, "-C", "dist", "package"]);
}
console.log(`Built mcpmessage ${VERSION}. Install it with: npm install -g ./dist/${nativeTarget.archive}`);
