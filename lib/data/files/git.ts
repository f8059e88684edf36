// Runs git to read a repository, with every program that its configuration can name disabled.
import { Buffer } from "node:buffer";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { MAX_GIT_MS } from "../../limits.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { runWithTimeout } from "../../util/async.ts";
import { pathExists } from "../../util/files.ts";
import { formatByteSize } from "../../util/format.ts";
import { findRepository } from "../../util/git_repository.ts";
import { quoteExcerpt } from "../format.ts";

export interface GitOptions {
  readonly input?: string | Uint8Array;
  readonly env?: Readonly<Record<string, string>>;
  /** The highest exit code that is not a failure. Defaults to 0. */
  readonly maxExitCode?: number;
}

export interface GitResult {
  readonly exitCode: number;
  readonly stdout: Uint8Array;
}

export interface GitSetting {
  /** The configuration file, absolute or relative to the worktree root. */
  readonly file: string;
  readonly key: string;
  readonly value: string;
}

export interface GitRunner {
  /** The top-level directory of the worktree. */
  readonly root: string;
  /** The names of the configured filter drivers. */
  readonly filters: readonly string[];
  /** The settings of all configuration files, in ascending precedence. */
  readonly settings: readonly GitSetting[];
  /** Returns git's stdout. Throws `git_failed` on a non-zero exit code. */
  readBytes(args: readonly string[], options?: GitOptions): Promise<Uint8Array>;
  readText(args: readonly string[], options?: GitOptions): Promise<string>;
  /** Returns the first line of stdout, or undefined on exit code 1. */
  findOutput(args: readonly string[]): Promise<string | undefined>;
  /** Returns the lines of stdout, or an empty array on exit code 1. */
  listLines(args: readonly string[]): Promise<string[]>;
}

export const MAX_GIT_OUTPUT_BYTES = 192 * 2 ** 20;

/** The other GIT_ variables could select another repository, as they do inside a git hook. */
const INHERITED_VARIABLES = /^(?!GIT_)|^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH)$/;
const FIXED_SETTINGS = { "core.fsmonitor": "", "core.hooksPath": "/dev/null", "core.splitIndex": "false" } as const;
/** A partial clone would fetch missing objects through a configured transport program. */
const OFFLINE_VARIABLES = { GIT_ALLOW_PROTOCOL: "none", GIT_NO_LAZY_FETCH: "1" } as const;

/** Returns a runner of git in `directory`, or undefined if `directory` is in no repository. */
export async function createGitRunner(directory: string, environment: Environment): Promise<GitRunner | undefined> {
  const root = findRepository(directory, getHomeDirectory(environment))?.root;
  if (!root) return undefined;
  const baseEnv = { ...createBaseEnvironment(environment), GIT_WORK_TREE: root };
  const settings = await readSettings(directory, baseEnv);
  const keys = settings.map(({ key }) => key);
  const filters = listSubsections(keys, "filter");
  const env = { ...baseEnv, ...createOverrides(filters, listSubsections(keys, "hook")) };

  async function readOutput(args: readonly string[], options: GitOptions = {}): Promise<Uint8Array> {
    return (await runGit(directory, args, { ...options, env: { ...env, ...options.env } })).stdout;
  }
  async function readLines(args: readonly string[]): Promise<string[] | undefined> {
    const { exitCode, stdout } = await runGit(directory, args, { env, maxExitCode: 1 });
    return exitCode === 0 ? decodeUtf8(stdout).split("\n") : undefined;
  }
  return {
    root,
    filters,
    settings,
    readBytes: readOutput,
    readText: async (args, options) => decodeUtf8(await readOutput(args, options)),
    findOutput: async (args) => (await readLines(args))?.[0],
    listLines: async (args) => (await readLines(args))?.filter(Boolean) ?? [],
  };
}

/**
 * Runs git in the scratch `directory`, which is also its git directory, without the user's configuration or attributes.
 */
export function runIsolatedGit(
  directory: string,
  args: readonly string[],
  environment: Environment,
  options: Omit<GitOptions, "env"> = {},
): Promise<GitResult> {
  const env = {
    ...createBaseEnvironment(environment),
    ...{ GIT_DIR: directory, HOME: directory, XDG_CONFIG_HOME: directory },
    ...{ GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" },
  };
  return runGit(directory, args, { ...options, env });
}

function createBaseEnvironment(environment: Environment): Record<string, string> {
  const inherited = Object.entries(environment)
    .filter(([name, value]) => value !== undefined && INHERITED_VARIABLES.test(name));
  return { ...Object.fromEntries(inherited), ...OFFLINE_VARIABLES, GIT_LITERAL_PATHSPECS: "1" };
}

async function readSettings(directory: string, env: Readonly<Record<string, string>>): Promise<GitSetting[]> {
  // Git before 2.31 ignores GIT_CONFIG_COUNT. It also rejects `--config-env`, with the usage exit code 129.
  const args = ["--config-env=core.fsmonitor=GIT_CONFIG_VALUE_0", "config", "-z", "--show-origin", "--list"];
  const { stdout } = await runGit(directory, args, { env: { ...env, ...createOverrides([], []) } }).catch((error) => {
    throw error.cause?.code === 129 ? new AppError("git_failed", "git 2.31 or later is required. Upgrade git.") : error;
  });
  return decodeUtf8(stdout).matchAll(/([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g)
    .filter(([, origin]) => origin !== "command line:")
    .map(([, origin, key, value]) => ({ file: origin.replace(/^file:/, ""), key, value })).toArray();
}

/** Returns the `paths`, relative to the worktree root, that git stores through a configured filter. */
export async function listFilteredPaths(
  git: GitRunner,
  paths: readonly string[],
  run: (args: readonly string[], input: string) => Promise<Uint8Array> = (args, input) =>
    git.readBytes(args, { input }),
): Promise<Set<string>> {
  if (git.filters.length === 0 || paths.length === 0) return new Set();
  const attributes = await run(["-C", git.root, "check-attr", "-z", "--stdin", "filter"], joinRecords(paths));
  return new Set(
    decodeUtf8(attributes).matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)
      .flatMap(([, path, filter]) => git.filters.includes(filter) ? [path] : []),
  );
}

/** Formats the input of a git command that was given `-z`. */
export function joinRecords(records: readonly string[]): string {
  return records.map((record) => `${record}\0`).join("");
}

/** Splits the output of a git command that was given `-z`. */
export function splitRecords(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** Returns each distinct NAME of the keys `section.NAME.variable`. */
function listSubsections(keys: readonly string[], section: string): string[] {
  const names = keys.flatMap((key) => key.match(new RegExp(`^${section}\\.(.*)\\.`, "s"))?.[1] ?? []);
  // An override with a replacement character would not match the original bytes, so the program would run.
  const undecodable = names.find((name) => name.includes("\ufffd"));
  if (undecodable) {
    throw new AppError(
      "git_failed",
      `The git ${section} name ${quoteExcerpt(undecodable, 100)} is not UTF-8. Rename it.`,
    );
  }
  return [...new Set(names)];
}

/** Filters, and hooks that the configuration defines (git 2.54 and later), can only be disabled by name. */
function createOverrides(filters: readonly string[], hooks: readonly string[]): Record<string, string> {
  const settings = [
    ...Object.entries(FIXED_SETTINGS),
    ...filters.flatMap((name) =>
      ["clean", "smudge", "process", "required"].map((key) => [`filter.${name}.${key}`, ""])
    ),
    ...hooks.map((name) => [`hook.${name}.enabled`, "false"]),
  ];
  return Object.fromEntries([
    ["GIT_CONFIG_COUNT", String(settings.length)],
    ...settings.flatMap((
      [key, value],
      index,
    ) => [[`GIT_CONFIG_KEY_${index}`, key], [`GIT_CONFIG_VALUE_${index}`, value]]),
  ]);
}

/** Rejects unless the exit code is at most `maxExitCode`. The error's `cause` is then git's exit status. */
async function runGit(
  cwd: string,
  args: readonly string[],
  { input = "", env, maxExitCode = 0 }: GitOptions,
): Promise<GitResult> {
  const child = spawnGit(cwd, args, env, input.length > 0);
  // A write error means that git has exited, which its status reports.
  if (input.length > 0) new Blob([input as BlobPart]).stream().pipeTo(child.stdin).catch(() => {});
  const [stdout, stderr, status] = await runWithTimeout(
    Promise.all([readOutputStream(child.stdout), readOutputStream(child.stderr), child.status]),
    MAX_GIT_MS,
    () => new AppError("git_failed", `git did not finish within ${MAX_GIT_MS / 1000} s.`),
  ).catch(async (error) => {
    try {
      child.kill("SIGKILL");
    } catch { /* git has already exited. */ }
    await child.status;
    throw error;
  });
  if (!status.signal && status.code <= maxExitCode) return { exitCode: status.code, stdout };
  const reason = decodeUtf8(stderr).trim() || String(status.signal ?? status.code);
  throw new AppError("git_failed", `git failed: ${quoteExcerpt(reason, 300)}`, { cause: status });
}

/** Avoids `node:child_process`, which takes 30 ms to load and blocks the event loop for 5 ms for each process. */
function spawnGit(cwd: string, args: readonly string[], env: GitOptions["env"], hasInput: boolean): Deno.ChildProcess {
  const streams = { stdin: hasInput ? "piped" : "null", stdout: "piped", stderr: "piped" } as const;
  try {
    return new Deno.Command("git", { args: ["--no-pager", ...args], cwd, env, clearEnv: true, ...streams }).spawn();
  } catch (error) {
    const isMissing = error instanceof Deno.errors.NotFound && pathExists(cwd);
    const message = isMissing
      ? "git is required, and is not on the PATH. Install it."
      : `git could not be started: ${quoteExcerpt(toAppError(error).message, 300)}`;
    throw new AppError("git_failed", message, { cause: error });
  }
}

async function readOutputStream(stream: ReadableStream<Uint8Array>): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of stream) {
    byteCount += chunk.length;
    if (byteCount > MAX_GIT_OUTPUT_BYTES) {
      throw new AppError("git_failed", `git wrote more than ${formatByteSize(MAX_GIT_OUTPUT_BYTES)} of output.`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, byteCount);
}

function decodeUtf8(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}
