// Every test starts the product through this module, with a cleared environment and a scratch HOME.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { PACKAGE_FLAGS } from "../../lib/program.ts";
import { createSandboxPath } from "./path.ts";
import { spawnPooledProcess } from "./process_pool/pool.ts";

export const PROJECT_ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN_SCRIPT_PATH = join(PROJECT_ROOT, "main.ts");

/** `deno task test` sets this variable after it has updated the bundle. Plain `deno test` starts the source. */
const BUNDLE_SCRIPT_PATH = Deno.env.get("TEST_BUNDLE");
const USES_PROCESS_POOL = BUNDLE_SCRIPT_PATH !== undefined && !Deno.env.get("TEST_FRESH_PROCESSES");
/** The script that a sandbox starts by default. */
export const PRODUCT_SCRIPT_PATH = BUNDLE_SCRIPT_PATH ?? MAIN_SCRIPT_PATH;
/** The arguments with which Deno runs `PRODUCT_SCRIPT_PATH`, after `run -A`. */
export const PRODUCT_ARGS = BUNDLE_SCRIPT_PATH ? [...PACKAGE_FLAGS, BUNDLE_SCRIPT_PATH] : [MAIN_SCRIPT_PATH];

/** Most programs on Windows need these variables to start. */
const WINDOWS_NEEDS = Object.entries(Deno.env.toObject()).filter(([name]) =>
  /^(SystemRoot|ComSpec|PATHEXT)$/i.test(name)
);

/** Deno's module cache, the only state that the product shares with the test runner. */
export const DENO_DIR = Deno.env.get("TEST_DENO_DIR") ?? JSON.parse(
  new TextDecoder().decode(new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync().stdout),
).denoDir;

/** The variables that Deno itself needs. */
const DENO_ENV = {
  DENO_DIR,
  DENO_NO_UPDATE_CHECK: "1",
  ...Deno.build.os === "windows" && Object.fromEntries(WINDOWS_NEEDS),
};

/** Creates a scratch HOME with a project directory. Disposal (`await using`) kills its processes and removes its files. */
export function createSandbox() {
  const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "mcpmessage-test-" }));
  const home = join(root, "home");
  const project = join(home, "project");
  Deno.mkdirSync(project, { recursive: true });
  const { deno, PATH } = createSandboxPath(root);
  const env = {
    HOME: home,
    PATH,
    ...DENO_ENV,
    MCPMESSAGE_SYSTEM_ROOT: root,
    ...Deno.build.os === "windows" && { USERPROFILE: home, TEMP: root },
  };
  const waitLogPath = join(root, "waits");
  const cleanups = [];

  /**
   * Starts the product with piped streams. Options: `env` (added), `cwd`, `stdin`, and `logsWaits` (see note_waits.js).
   * These others rule out a pooled process: `isFresh`, `denoArgs` (flags for Deno), `wrapper` (a command line that goes
   * on to run Deno), `main` (another script, such as `MAIN_SCRIPT_PATH`), and the rest of `Deno.CommandOptions`.
   */
  function spawn(args, { env: addedEnv, cwd = project, stdin = "piped", logsWaits, ...options } = {}) {
    const common = { cwd, stdin, env: { ...env, ...addedEnv, ...logsWaits && { TEST_WAIT_LOG: waitLogPath } } };
    if (USES_PROCESS_POOL && Object.values(options).every((value) => value === undefined)) {
      const child = spawnPooledProcess(BUNDLE_SCRIPT_PATH, DENO_ENV, { ...common, args });
      cleanups.push(child.release);
      return child;
    }
    const { denoArgs = [], wrapper = [], main, isFresh: _, ...commandOptions } = options;
    const [program, ...rest] = [
      ...wrapper,
      Deno.execPath(),
      "run",
      "-A",
      ...logsWaits ? [`--preload=${import.meta.resolve("./note_waits.js")}`] : [],
      ...denoArgs,
      ...main ? [main] : PRODUCT_ARGS,
      ...args,
    ];
    const streams = { stdout: "piped", stderr: "piped" };
    const child = new Deno.Command(program, { args: rest, ...streams, ...commandOptions, ...common, clearEnv: true })
      .spawn();
    cleanups.push(async () => {
      try {
        child.kill("SIGKILL");
      } catch { /* it has ended */ }
      await child.status;
    });
    return child;
  }

  /** Runs a command to completion. `input` is its stdin, as text or bytes. */
  async function run(args, { input = "", ...options } = {}) {
    const child = spawn(args, options);
    const fed = new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
    const { code, stdout, stderr } = await child.output();
    await fed;
    return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
  }

  return {
    root,
    home,
    project,
    env,
    /** The path of Deno on the sandbox's PATH. */
    deno,
    db: join(home, ".mcpmessage", "mail.kv"),
    /** The file in which the sandbox's servers log their long polls. */
    waitLogPath,
    spawn,
    run,
    /** Registers a cleanup step. Steps run in reverse order. */
    defer: (cleanup) => void cleanups.push(cleanup),
    async [Symbol.asyncDispose]() {
      for (const cleanup of cleanups.reverse()) await cleanup();
      // Windows releases a process's file handles shortly after it exits.
      await rm(root, { recursive: true, maxRetries: 10 });
    },
  };
}
