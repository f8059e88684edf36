// Runs a scenario against the real clients, in namespaces of its own: no network but loopback, a private /tmp, a
// cleared environment, and no process left when it ends. Needs Linux with unshare, ip, tmux, node and npm.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { STUB_NOTIFIER_DIRECTORY } from "../support/path.ts";
import { DENO_DIR, PROJECT_ROOT } from "../support/sandbox.ts";
import { installClients, installOpencode2 } from "./install.ts";

export const SCENARIO_TIMEOUT_MS = 240_000;
const clients = await installClients();

/** Fails if the scenario does. Returns its stdout. */
export function runScenario(commandLine, timeoutMs = SCENARIO_TIMEOUT_MS) {
  return runScenarioWithClients([clients], commandLine, timeoutMs);
}

/** Like `runScenario`, with opencode 2 on the PATH in place of opencode 1. */
export async function runScenarioWithOpencode2(commandLine) {
  return await runScenarioWithClients([await installOpencode2(), clients], commandLine, SCENARIO_TIMEOUT_MS);
}

async function runScenarioWithClients(installDirectories, [scenario, ...args], timeoutMs) {
  const binPath = installDirectories.map((directory) => join(directory, "bin")).join(":");
  const stage = Deno.makeTempDirSync({ prefix: "mcpmessage-stage-" });
  try {
    const child = new Deno.Command("unshare", {
      args: [
        ...Deno.uid() === 0 ? [] : ["--map-root-user"],
        ...["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"],
        ...["sh", join(import.meta.dirname, "isolate.sh"), stage, PROJECT_ROOT, DENO_DIR, dirname(Deno.execPath())],
        ...installDirectories,
        ...["--", Deno.execPath(), "run", "-A", join(import.meta.dirname, "scenarios", `${scenario}.ts`), ...args],
      ],
      clearEnv: true,
      env: {
        PATH: `${binPath}:${STUB_NOTIFIER_DIRECTORY}:/usr/sbin:/usr/bin:/sbin:/bin`,
        HOME: "/tmp",
        DENO_DIR,
        NO_COLOR: "1",
      },
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    // unshare ignores SIGTERM. Killing it kills the namespace's init process, and so all the others.
    const timer = setTimeout(() => child.kill("SIGKILL"), timeoutMs);
    const { success, signal, stdout, stderr } = await child.output().finally(() => clearTimeout(timer));
    const said = new TextDecoder().decode(stdout);
    const late = signal === "SIGKILL" ? `${scenario} did not end within ${timeoutMs / 1000} s.\n` : "";
    assert.ok(success, late + said + new TextDecoder().decode(stderr));
    return said;
  } finally {
    Deno.removeSync(stage);
  }
}
