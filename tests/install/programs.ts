// Other programs that the installation and hosting tests run.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { PROJECT_ROOT } from "../support/sandbox.ts";

/** Runs a program to its end. Options are those of `Deno.Command`. */
export async function runProgram([program, ...args], options = {}) {
  const { code, stdout, stderr } = await new Deno.Command(program, { args, ...options }).output();
  return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

/** The stdout of a program that must succeed. */
export async function runCheckedProgram(command, options) {
  const { code, stdout, stderr } = await runProgram(command, options);
  assert.equal(code, 0, `${command.join(" ")}\n${stdout}\n${stderr}`);
  return stdout;
}

/** Runs a build tool, never the product: it keeps this process's environment, which says how to reach npm. */
export function runBuildTool(command, cwd) {
  return runCheckedProgram(command, { cwd, env: { PATH: `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}` } });
}

/** A copy of the project as a fresh clone would hold it, so that a build never touches the real one. */
export function createCleanCheckout(directory) {
  const filter = (path) => !/^(\.git|\.env|dist|node_modules)$/.test(relative(PROJECT_ROOT, path));
  cpSync(PROJECT_ROOT, join(directory, "checkout"), { recursive: true, filter });
  return join(directory, "checkout");
}

/** Downloads the npm program `specifier`, and returns the command that runs it without network access to a registry. */
export async function installNpmProgram(specifier, cwd) {
  await runBuildTool(["deno", "cache", "--no-config", specifier], cwd);
  return [Deno.execPath(), "run", "-A", "--no-config", "--cached-only", specifier];
}
