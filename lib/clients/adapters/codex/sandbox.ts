/** Configures Codex's sandbox, and checks that it starts. */
import type { Environment } from "../../../util/environment.ts";
import { SERVER_NAME } from "../../client_adapter.ts";
import { SYSTEM_SANDBOX_REMEDIATIONS } from "../common/sandbox_errors.ts";
import type { FileSystemRules } from "./permissions.ts";
import { formatConfigOverrides } from "./settings.ts";
import type { InstalledClient } from "../../run_adapter.ts";

/** Codex would merge the profile with a user's profile of the same name. */
const PROFILE_NAME = `${SERVER_NAME}_agent`;
/** An allow list, since no pattern matches every credential variable. Codex applies it after the user's `set` table. */
const SHELL_VARIABLES = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "NO_COLOR"],
  ...["VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "DO_NOT_TRACK"],
  ...["PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "USERPROFILE", "USERNAME", "PROGRAMFILES*"],
];
/** Maps each sandbox error pattern to its remediation. */
const REMEDIATIONS: readonly (readonly [RegExp, string])[] = [
  ...SYSTEM_SANDBOX_REMEDIATIONS,
  [
    /windows.* sandbox/i,
    'It needs the elevated sandbox: set sandbox = "elevated" under [windows] in Codex\'s config.toml, ' +
    "then start Codex once and approve the administrator prompt.",
  ],
];
const DEFAULT_REMEDIATION = 'Run "codex doctor", and update Codex.';

export function buildSandboxSettings(filesystem: FileSystemRules): object {
  return {
    // Overrides a user-configured `sandbox_mode` of "danger-full-access".
    sandbox_mode: "read-only",
    default_permissions: PROFILE_NAME,
    permissions: { [PROFILE_NAME]: { filesystem } },
  };
}

export function buildShellSettings(temporaryDirectory: string, gitVariables: Environment): object {
  const set = {
    ...gitVariables,
    TMPDIR: temporaryDirectory,
    TEMP: temporaryDirectory,
    TMP: temporaryDirectory,
    // zsh writes here-documents under this prefix.
    TMPPREFIX: `${temporaryDirectory}/zsh`,
    // ~/.gitconfig can hold tokens, and git fails on macOS if it exists but is unreadable.
    GIT_CONFIG_GLOBAL: "/dev/null",
  };
  const include_only = [...SHELL_VARIABLES, ...Object.keys(set)];
  return {
    // A login shell sources the user's profile, which can export credentials.
    allow_login_shell: false,
    shell_environment_policy: { inherit: "all", experimental_use_profile: false, exclude: [], include_only, set },
  };
}

/** Runs a no-op command in the sandbox. Returns the cause and the remediation if the command fails. */
export async function findSandboxProblem(
  client: InstalledClient,
  settings: object,
  env?: Environment,
): Promise<string | undefined> {
  const command = Deno.build.os === "windows" ? ["cmd", "/c", "exit"] : ["/bin/sh", "-c", ":"];
  try {
    await client.runProgram(["sandbox", ...formatConfigOverrides(settings), "--", ...command], env);
    return undefined;
  } catch (error) {
    return formatSandboxProblem((error as Error).message.replace(/^".*?" failed: /, ""));
  }
}

export function formatSandboxProblem(cause: string): string {
  const remediation = REMEDIATIONS.find(([pattern]) => pattern.test(cause))?.[1] ?? DEFAULT_REMEDIATION;
  return `Codex's sandbox cannot start, so no command would run (${cause.trim()}). ${remediation}`;
}
