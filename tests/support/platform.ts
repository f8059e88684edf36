// Platform requirements of tests, and simulations of other platforms.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { listProgramPaths } from "../../lib/clients/program_paths.ts";

/** Returns the path of a program on the test runner's PATH. */
export const findProgramPath = (name) => listProgramPaths(name, Deno.env.toObject())[0];

const NEEDS = {
  Linux: Deno.build.os === "linux",
  POSIX: Deno.build.os !== "windows",
};

/**
 * `Deno.test`, skipped with the reason in its name unless each requirement is met: "Linux", "POSIX", the name of a
 * program, or a pair of a requirement's name and whether it is met.
 */
export function createConditionalTest(...needs) {
  const missing = needs.map((need) => Array.isArray(need) ? need : [need, NEEDS[need] ?? findProgramPath(need)])
    .filter(([, isMet]) => !isMet).map(([name]) => name);
  const reason = missing.length > 0 ? ` (needs ${missing.join(" and ")})` : "";
  return (name, fn) => Deno.test({ name: name + reason, ignore: missing.length > 0, fn });
}

/** For a test with signals, shell scripts, file modes, or an open database that is moved or deleted. */
export const testOnPosix = createConditionalTest("POSIX");

/** Windows has no modes to check. */
export function assertFileMode(path, mode) {
  if (NEEDS.POSIX) assert.equal(Deno.statSync(path).mode & 0o777, mode, path);
}

/** Returns a path in the form that setup writes into a command. */
export const normalizeCommandPath = (path) => NEEDS.POSIX ? path : path.replaceAll("\\", "/");

/** Returns options for a process that preloads this code before the product. */
export function createPreloadOptions(sandbox, code) {
  const file = join(sandbox.root, `${crypto.randomUUID()}.js`);
  Deno.writeTextFileSync(file, code);
  return { denoArgs: [`--preload=${pathToFileURL(file)}`] };
}

/** Returns options for a process that reports another OS. Its paths and system calls stay those of the real OS. */
export function createFakeOsOptions(sandbox, os) {
  return createPreloadOptions(
    sandbox,
    `Object.defineProperty(Deno, "build", { value: { ...Deno.build, os: "${os}" } });`,
  );
}
