/** Runs an agent's check command in the system's sandbox. */
import { join } from "node:path";
import { createCancelledError, toAppError } from "../../util/app_error.ts";
import { delay } from "../../util/async.ts";
import type { Environment } from "../../util/environment.ts";
import { spawnProcessTree } from "../process_tree.ts";
import { createTemporaryDirectory } from "../temporary_directory.ts";
import { OutputTail } from "./output_tail.ts";
import { prepareSandboxPolicy } from "./policy.ts";
import { createSandboxError, requireSandboxLauncher } from "./system_sandbox.ts";

export const MAX_CHECK_OUTPUT_CHARS = 256 * 1024;
const MAX_SANDBOX_ERROR_CHARS = 1_000;
/** How long output is read after the exit. On macOS a daemonized process can keep the pipes open. */
const DRAIN_TIMEOUT_MS = 1_000;
const PROBE_TIMEOUT_MS = 60_000;

const START_MARKER = "mcpmessage-sandbox-started";
/**
 * Runs the command $1 with both streams on stdout. stderr then holds only the sandbox's own errors and `START_MARKER`,
 * which distinguishes the command's exit code from that of a sandbox that did not start.
 */
const LAUNCH_SCRIPT = `echo ${START_MARKER} >&2 && exec /bin/sh -c "$1" 2>&1 </dev/null`;

export interface CheckOptions {
  /** A command line for /bin/sh. */
  readonly command: string;
  /** The command's working directory: `writableRoot` or a directory in it. */
  readonly directory: string;
  /** The root of the worktree. */
  readonly writableRoot: string;
  /** The root of the checkout from which the worktree was made. */
  readonly checkoutRoot: string;
  readonly home: string;
  readonly hiddenPaths: readonly string[];
  /** The agent definition's variables, of which the command gets only the PATH, the locale and tool versions. */
  readonly env: Environment;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

export interface CheckResult {
  readonly outcome: "passed" | "failed" | "timed_out";
  /** Absent after a timeout. */
  readonly exitCode?: number;
  /** The last `MAX_CHECK_OUTPUT_CHARS` of stdout and stderr, interleaved. */
  readonly output: string;
  readonly durationMs: number;
}

/**
 * Resolves when the command and its descendants have exited. Throws an `AppError`: `cancelled` if `signal` aborts, and
 * `bad_settings` if the sandbox cannot start.
 */
export async function runCheck(options: CheckOptions): Promise<CheckResult> {
  try {
    return await runSandboxedCommand(options);
  } catch (error) {
    if (options.signal?.aborted) throw createCancelledError();
    const appError = toAppError(error);
    throw appError.code === "bad_settings" ? appError : createSandboxError(appError.message.replace(/\.$/, ""));
  }
}

/** Returns the cause and the remediation if the sandbox does not start on this machine, or does not confine a command. */
export async function findSandboxProblem(env: Environment): Promise<string | undefined> {
  await using cleanup = new AsyncDisposableStack();
  const home = createTemporaryDirectory(cleanup);
  const [directory, checkoutRoot] = ["worktree", "checkout"].map((name) => join(home, name));
  for (const path of [directory, checkoutRoot]) Deno.mkdirSync(path);
  Deno.writeTextFileSync(join(home, "private"), "");
  const command = "true >allowed && ! (true <../private) && ! (true >../denied)";
  try {
    const paths = { directory, writableRoot: directory, checkoutRoot, home, hiddenPaths: [] };
    const { outcome, output } = await runCheck({ command, ...paths, env, timeoutMs: PROBE_TIMEOUT_MS });
    return outcome === "passed" ? undefined : createSandboxError(`its self-test failed (${output.trim()})`).message;
  } catch (error) {
    return toAppError(error).message;
  }
}

async function runSandboxedCommand(options: CheckOptions): Promise<CheckResult> {
  const { command, writableRoot, signal } = options;
  const directory = Deno.realPathSync(options.directory);
  const untrustedDirectories = [writableRoot, options.checkoutRoot].map((path) => Deno.realPathSync(path));
  const buildLauncher = requireSandboxLauncher(options.env, untrustedDirectories);
  await using cleanup = new AsyncDisposableStack();
  const { rules, env } = await prepareSandboxPolicy({
    ...options,
    worktreeRoot: writableRoot,
    writableDirectory: writableRoot,
    privateDirectory: createTemporaryDirectory(cleanup),
  });
  const commandLine = [...await buildLauncher(rules, directory), "/bin/sh", "-c", LAUNCH_SCRIPT, "sh", command];

  const startedAt = performance.now();
  const timeout = AbortSignal.timeout(options.timeoutMs);
  const termination = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
  const { child, ended } = spawnProcessTree(commandLine, { cwd: directory, env, signal: termination });
  const [output, sandboxLog] = [new OutputTail(MAX_CHECK_OUTPUT_CHARS), new OutputTail(MAX_SANDBOX_ERROR_CHARS)];
  const drained = new AbortController();
  const reading = Promise.all([
    output.readStream(child.stdout, drained.signal),
    sandboxLog.readStream(child.stderr, drained.signal),
    child.stdin.close().catch(() => {}),
  ]);
  const { success, code } = await ended;
  const hasTimedOut = timeout.aborted;
  const durationMs = Math.round(performance.now() - startedAt);
  await Promise.race([reading, delay(DRAIN_TIMEOUT_MS, drained.signal)]);
  drained.abort();

  signal?.throwIfAborted();
  if (!sandboxLog.getText().includes(START_MARKER)) {
    throw createSandboxError(sandboxLog.getText().trim() || `it exited with code ${code}`);
  }
  const result = { output: output.getText(), durationMs };
  if (hasTimedOut) return { outcome: "timed_out", ...result };
  return { outcome: success ? "passed" : "failed", exitCode: code, ...result };
}
