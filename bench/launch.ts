import { dirname } from "node:path";
import { createSandbox } from "../tests/support/sandbox.ts";
import { listProcessTree } from "./proc.ts";

/** Returns a test sandbox (cleared environment, scratch HOME) that starts `command`: the product, a baseline or a peer. */
export function createBenchmarkSandbox(bench, command = bench.product) {
  const sandbox = createSandbox();
  return bindSandboxCommand(
    { ...sandbox, env: { ...sandbox.env, PATH: `${dirname(bench.deno)}:${sandbox.env.PATH}` } },
    command,
  );
}

/** The same sandbox, starting another command. */
export function bindSandboxCommand(sandbox, [program, ...leading]) {
  function spawn(args, { env, logsWaits: _, ...options } = {}) {
    const streams = { stdin: "piped", stdout: "piped", stderr: "piped" };
    const isolation = { cwd: sandbox.project, clearEnv: true, env: { ...sandbox.env, ...env } };
    const child = new Deno.Command(program, { args: [...leading, ...args], ...streams, ...options, ...isolation })
      .spawn();
    let running = true;
    const ended = child.status.then(() => running = false);
    const stop = () => {
      if (running) listProcessTree(child.pid).forEach(killProcess);
      return ended;
    };
    sandbox.defer(stop);
    return Object.assign(child, { stop });
  }

  /** Returns the output of a command, which must succeed. */
  async function run(args, { input, ...options } = {}) {
    const child = spawn(args, { stdin: input === undefined ? "null" : "piped", ...options });
    const [stdout, stderr, { code }] = await Promise.all([
      new Response(child.stdout).text(),
      new Response(child.stderr).text(),
      child.status,
      input !== undefined && new Response(input).body.pipeTo(child.stdin),
    ]);
    if (code !== 0) throw new Error(`"${[program, ...leading, ...args].join(" ")}" exited with ${code}: ${stderr}`);
    return stdout;
  }

  return { ...sandbox, spawn, run };
}

function killProcess(pid) {
  try {
    Deno.kill(pid, "SIGKILL");
  } catch { /* it has ended */ }
}
