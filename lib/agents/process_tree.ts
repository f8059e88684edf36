/** Spawns a client process, and terminates it together with all of its descendants. */
import { dirname, join } from "node:path";
import { listProgramPaths } from "../clients/program_paths.ts";
import type { Environment } from "../util/environment.ts";
import { delay } from "../util/async.ts";

/** The time between SIGTERM and SIGKILL. Codex needs 2 s to exit. */
const TERMINATION_GRACE_SECONDS = 3;
const IS_WINDOWS = Deno.build.os === "windows";

/** Terminates process group $1 if stdin closes without a line, which happens when the parent process is killed. */
const WATCHDOG_SCRIPT =
  `read -r _ && exit; kill -s TERM -- "-$1" && sleep ${TERMINATION_GRACE_SECONDS} && kill -s KILL -- "-$1"`;

/** Returns the command line that starts the program `name`, or undefined if `name` is not on the PATH of `env`. */
export function resolveProgramCommand(name: string, env: Environment): string[] | undefined {
  const [path] = listProgramPaths(name, env);
  if (!path?.endsWith(".cmd")) return path ? [path] : undefined;
  const target = parseShimTarget(path, Deno.readTextFileSync(path));
  if (!target || target.endsWith(".exe")) return [target ?? path];
  return [listProgramPaths("node", env).find((node) => node.endsWith(".exe")) ?? "node.exe", target];
}

/** Returns the target of an npm or pnpm .cmd shim. Bypassing cmd.exe preserves quotes and JSON in arguments. */
export function parseShimTarget(path: string, script: string): string | undefined {
  const target = [...script.matchAll(/"%~?dp0%?\\([^"]+)"\s+%\*/g)].at(-1)?.[1];
  return target && join(dirname(path), ...target.split("\\"));
}

/** Spawns `program`. Aborting `signal` terminates the process tree. `ended` resolves when all of it has exited. */
export function spawnProcessTree(
  [program, ...args]: readonly string[],
  { cwd, env, signal }: { cwd: string; env: Environment; signal: AbortSignal },
): { child: Deno.ChildProcess; ended: Promise<Deno.CommandStatus> } {
  signal.throwIfAborted();
  // On Windows, an attached child exits with this process. On POSIX, a detached child leads a new process group.
  const child = new Deno.Command(program, {
    args,
    cwd,
    clearEnv: true,
    env: { ...env, PWD: cwd },
    detached: !IS_WINDOWS,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const watchdog = IS_WINDOWS ? undefined : spawnWatchdog(child.pid);
  let termination: Promise<void> | undefined;
  const terminate = (): void => void (termination = terminateProcessTree(child));
  signal.addEventListener("abort", terminate);
  const ended = child.status.finally(async () => {
    signal.removeEventListener("abort", terminate);
    await termination;
    if (!watchdog) return;
    signalProcesses([-child.pid], "SIGKILL");
    await new Blob(["\n"]).stream().pipeTo(watchdog.stdin).catch(() => {});
  });
  return { child, ended };
}

function spawnWatchdog(group: number): Deno.ChildProcess {
  const args = ["-c", WATCHDOG_SCRIPT, "mcpmessage-guard", String(group)];
  const streams = { stdin: "piped", stdout: "null", stderr: "null" } as const;
  return new Deno.Command("/bin/sh", {
    args,
    detached: true,
    clearEnv: true,
    env: { PATH: "/usr/bin:/bin" },
    ...streams,
  }).spawn();
}

async function terminateProcessTree({ pid, status }: Deno.ChildProcess): Promise<void> {
  if (IS_WINDOWS) {
    const taskkill = join(Deno.env.get("SystemRoot") ?? "C:\\Windows", "System32", "taskkill.exe");
    await new Deno.Command(taskkill, { args: ["/pid", String(pid), "/t", "/f"] }).output().catch(() =>
      signalProcesses([pid], "SIGKILL")
    );
    return;
  }
  // List descendants first: clients run shell commands in separate process groups, and orphans lose their parent pid.
  const targets = [-pid, ...await listDescendantProcesses(pid)];
  signalProcesses(targets, "SIGTERM");
  const graceTimer = new AbortController();
  await Promise.race([status, delay(TERMINATION_GRACE_SECONDS * 1000, graceTimer.signal)]);
  graceTimer.abort();
  signalProcesses(targets, "SIGKILL");
}

/** Returns the pids in the tree of `root`, negated for group leaders. Returns an empty array if `ps` is missing. */
async function listDescendantProcesses(root: number): Promise<number[]> {
  const rows = await readProcessTable().catch(() => []);
  const treePids = new Set([root]);
  for (const parent of treePids) for (const [pid, ppid] of rows) if (ppid === parent) treePids.add(pid);
  return rows.filter(([pid]) => treePids.has(pid)).map(([pid, , group]) => pid === group ? -pid : pid);
}

async function readProcessTable(): Promise<number[][]> {
  const args = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="];
  const { stdout } = await new Deno.Command("ps", { args, env: { PATH: `/usr/bin:/bin:${Deno.env.get("PATH")}` } })
    .output();
  return new TextDecoder().decode(stdout).trim().split("\n").map((row) => row.trim().split(/\s+/).map(Number));
}

function signalProcesses(targets: readonly number[], signal: Deno.Signal): void {
  for (const target of targets) {
    try {
      Deno.kill(target, signal);
    } catch { /* The process has already exited. */ }
  }
}
