// Reuses the product's processes, because loading its code takes most of a typical test's CPU time.
import { dirname, join } from "node:path";
import { PACKAGE_FLAGS } from "../../../lib/program.ts";
import { decodeFrames, encodeFrame } from "./frames.ts";

/** Starts with a young generation that V8 would otherwise reach by collecting garbage several times. */
export const YOUNG_GENERATION_FLAG = "--v8-flags=--min-semi-space-size=16";

const MAX_IDLE_WORKERS = 8;
/** A worker that is too busy to answer a reset within this time is killed. */
const RESET_TIMEOUT_MS = 2_000;

const idleWorkers = [];

/**
 * Runs the bundle at `scriptPath` with `args`, `env` and `cwd` in an idle worker, or in a new one that is started with
 * `workerEnv`. Returns the members of a `Deno.ChildProcess`, and `release`, which ends the product as a kill would but
 * keeps the worker. A worker that has been sent a signal is not reused.
 */
export function spawnPooledProcess(scriptPath, workerEnv, { args, env, cwd, stdin }) {
  const worker = idleWorkers.pop() ?? startWorker(scriptPath, workerEnv);
  const [stdout, stderr] = [createOutputPipe(), createOutputPipe()];
  const { promise: status, resolve: resolveStatus } = Promise.withResolvers();
  const { promise: released, resolve: resolveReleased } = Promise.withResolvers();
  let [isRunning, isSignalled] = [true, false];

  function end(finalStatus) {
    if (!isRunning) return;
    isRunning = false;
    for (const pipe of [stdout, stderr]) pipe.close();
    worker.send("reset");
    const timer = setTimeout(() => worker.kill(), isSignalled ? 0 : RESET_TIMEOUT_MS);
    released.then(() => {
      clearTimeout(timer);
      resolveStatus(finalStatus);
    });
  }

  worker.onFrame = (type, payload) => {
    if (type === "stdout") stdout.write(payload);
    else if (type === "stderr") stderr.write(payload);
    else if (type === "exit") end({ success: Number(payload) === 0, code: Number(payload), signal: null });
    else if (isSignalled || idleWorkers.length >= MAX_IDLE_WORKERS) worker.kill();
    else resolveReleased(idleWorkers.push(worker));
  };
  worker.onExit = (workerStatus) => {
    end(workerStatus);
    resolveReleased();
  };
  worker.send("start", JSON.stringify({ args, env, cwd }));
  if (stdin === "null") worker.send("stdinEnd");

  return {
    pid: worker.child.pid,
    status,
    stdout: stdout.readable,
    stderr: stderr.readable,
    stdin: new WritableStream({
      write: (bytes) => isRunning ? worker.send("stdin", bytes) : Promise.reject(new Deno.errors.BrokenPipe()),
      close: () => isRunning ? worker.send("stdinEnd") : undefined,
    }),
    async output() {
      const outputs = await Promise.all([stdout, stderr].map(({ readable }) => new Response(readable).bytes()));
      return { ...await status, stdout: outputs[0], stderr: outputs[1] };
    },
    kill(signal) {
      if (!isRunning) throw new TypeError("Child process has already terminated");
      isSignalled = true;
      worker.child.kill(signal);
    },
    release() {
      end({ success: false, code: 137, signal: "SIGKILL" });
      return status;
    },
  };
}

function startWorker(scriptPath, env) {
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", ...PACKAGE_FLAGS, YOUNG_GENERATION_FLAG, join(import.meta.dirname, "worker.js"), scriptPath],
    cwd: dirname(scriptPath),
    clearEnv: true,
    env,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const input = child.stdin.getWriter();
  const worker = {
    child,
    send: (type, payload) => input.write(encodeFrame(type, payload)).catch(() => {}),
    kill() {
      try {
        child.kill("SIGKILL");
      } catch { /* The worker has exited. */ }
    },
  };
  async function forwardFrames() {
    for await (const { type, payload } of decodeFrames(child.stdout)) worker.onFrame(type, payload);
  }
  // Deno itself reports an uncaught error on the real stderr.
  const forwardedErrors = child.stderr.pipeTo(
    new WritableStream({ write: (bytes) => worker.onFrame("stderr", bytes) }),
  );
  Promise.all([child.status, forwardFrames(), forwardedErrors]).then(([status]) => {
    if (idleWorkers.includes(worker)) idleWorkers.splice(idleWorkers.indexOf(worker), 1);
    worker.onExit(status);
  });
  return worker;
}

/** An unbounded pipe that drops what is written after either end has been closed. */
function createOutputPipe() {
  let controller;
  const readable = new ReadableStream({
    start: (streamController) => void (controller = streamController),
    cancel: () => void (controller = undefined),
  });
  return {
    readable,
    write: (bytes) => controller?.enqueue(new Uint8Array(bytes)),
    close() {
      controller?.close();
      controller = undefined;
    },
  };
}
