// `node scripts/deno.js ARGS` runs the Deno version that package.json names, and installs it in node_modules if needed.
// It does not use npx: `mcpmessage setup` treats the npx cache as temporary, and copies a Deno that runs from there.
import { execSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import manifest from "../package.json" with { type: "json" };

const ROOT = join(import.meta.dirname, "..");
const IS_WINDOWS = process.platform === "win32";
const PACKAGE_NAME = `@deno/${process.platform}-${process.arch}${process.platform === "linux" ? "-glibc" : ""}`;
const PACKAGE_DIRECTORY = join(ROOT, "node_modules", PACKAGE_NAME);
const EXECUTABLE = join(PACKAGE_DIRECTORY, IS_WINDOWS ? "deno.exe" : "deno");

function isDenoInstalled() {
  if (!existsSync(EXECUTABLE)) return false;
  const { version } = JSON.parse(readFileSync(join(PACKAGE_DIRECTORY, "package.json"), "utf8"));
  return version === manifest.optionalDependencies[PACKAGE_NAME];
}

function installDeno() {
  // `prepare` calls this script, and inherits the settings of the npm command that runs it, such as --global.
  const options = "--global=false --include=optional --ignore-scripts --no-package-lock --no-audit --no-fund";
  execSync(`npm install ${options}`, { cwd: ROOT, stdio: ["ignore", process.stderr, process.stderr] });
  // npm reports success when it skips an optional dependency or fails to download one.
  if (isDenoInstalled()) return;
  console.error(
    `mcpmessage: npm did not install ${PACKAGE_NAME}. Check the connection to the registry. ` +
      "Deno runs on x64 and arm64 with macOS, Windows or Linux with glibc.",
  );
  process.exit(1);
}

function runDeno(args) {
  process.env.PATH = `${PACKAGE_DIRECTORY}${delimiter}${process.env.PATH}`;
  if (!IS_WINDOWS) process.execve(EXECUTABLE, [EXECUTABLE, ...args], process.env);
  // Windows has no execve. Ctrl-C reaches both processes, and Deno handles it.
  process.on("SIGINT", () => {});
  const { status, error } = spawnSync(EXECUTABLE, args, { stdio: "inherit" });
  if (error) throw error;
  process.exit(status ?? 1);
}

if (!isDenoInstalled()) installDeno();
runDeno(process.argv.slice(2));
