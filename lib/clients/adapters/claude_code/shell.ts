/** Translates a sandbox policy into the settings of Claude Code's own sandbox, in which its Bash tool runs. */
import { join } from "node:path";
import { quote } from "shlex";
import type { Environment } from "../../../util/environment.ts";
import { listProgramPaths } from "../../program_paths.ts";
import type { RunOptions } from "../../run_adapter.ts";
import { listRulePaths } from "../../sandbox_policy.ts";
import { formatPathGlob, isLiteralPath } from "../common/sandbox_paths.ts";
import { readClaudeCodeSetting } from "./account.ts";

const ENVIRONMENT_SCRIPT = "shell_environment.sh";
/** Claude Code approves a sandboxed command only if it can parse it. An allow rule would also cover an unconfined one. */
export const SHELL_INSTRUCTIONS = "Bash runs in a sandbox without a network, and cannot commit. Use it to run the " +
  "project's tests. Keep each command plain: loops, command substitutions and inline code are denied.";

export interface ShellSettings {
  /** The value of the `sandbox` setting. */
  readonly sandbox: object;
  readonly env: Environment;
  readonly files: Readonly<Record<string, string>>;
}

/** Returns undefined if the run must not have a shell, or if Claude Code could not confine it. */
export async function prepareShellSettings(run: RunOptions): Promise<ShellSettings | undefined> {
  if (Deno.build.os === "linux" && listProgramPaths("socat", run.env).length === 0) return undefined;
  const policy = await run.prepareShellPolicy();
  if (!policy) return undefined;
  const readOnlyPaths = listRulePaths(policy.rules, "read");
  if (![run.workingDirectory, run.temporaryDirectory, ...readOnlyPaths].every(isLiteralPath)) return undefined;
  const writablePaths = listRulePaths(policy.rules, "write").filter(isLiteralPath);
  // By default a command can write these directories, which hold the temporary files of the user's own sessions.
  const sharedPaths = ["claude", `claude-${Deno.uid()}`].map((name) => join(Deno.realPathSync("/tmp"), name));
  const deniedPaths = listRulePaths(policy.rules, "none").map(formatPathGlob);
  const clientVariables = Object.keys({ ...run.env, ...readClaudeCodeSetting(run, "env") as object | undefined });
  const sandbox = {
    enabled: true,
    // Otherwise a command runs unconfined if the sandbox does not start.
    failIfUnavailable: true,
    autoAllowBashIfSandboxed: true,
    allowUnsandboxedCommands: false,
    // Omits `allowLocalBinding`, which on macOS would expose each of the host's loopback servers.
    network: { allowedDomains: [], strictAllowlist: true },
    filesystem: {
      denyRead: [...deniedPaths, ...sharedPaths.map((path) => `${path}/*`)],
      allowRead: [...readOnlyPaths.filter((path) => path !== "/"), ...writablePaths],
      allowWrite: writablePaths,
      // By default a command in a linked worktree can write the repository's objects and branches.
      denyWrite: [...run.workspace.gitDirectories, ...sharedPaths],
    },
    credentials: {
      envVars: clientVariables.filter((name) => !(name in policy.env)).map((name) => ({ name, mode: "deny" })),
    },
  };
  const assignments = Object.entries(policy.env).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  return {
    sandbox,
    env: {
      CLAUDE_ENV_FILE: `${run.scratchDirectory}/${ENVIRONMENT_SCRIPT}`,
      CLAUDE_CODE_TMPDIR: run.temporaryDirectory,
      // A background command could still change the worktree after the run's answer.
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
    },
    files: { [ENVIRONMENT_SCRIPT]: assignments.join("") },
  };
}
