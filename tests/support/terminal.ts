import assert from "node:assert/strict";

/** `script` runs a command on a pseudo-terminal. It takes an argument list on macOS and a shell command on Linux. */
const WRAPPER = Deno.build.os === "darwin"
  ? ["script", "-q", "/dev/null"]
  : ["bash", "-c", 'exec script -qec "${*@Q}" /dev/null', "bash"];

/** Runs a command in a terminal, asserts that it succeeds, and returns its output. */
export async function runInTerminal(sandbox, args, options) {
  const { code, stdout, stderr } = await sandbox.run(args, { ...options, wrapper: WRAPPER });
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}
