/** The interface for running a client as an unattended agent, with permissions that its settings cannot escalate. */
import type { Environment } from "../util/environment.ts";
import type { RunOutputParser, UsageEvent } from "./run_events.ts";
import type { SandboxPolicy } from "./sandbox_policy.ts";

/**
 * The names of git's and each client's configuration paths. Write access allows command execution or privilege
 * escalation.
 */
export const PROTECTED_FILE_NAMES = [
  ".git",
  ".claude",
  ".codex",
  ".gemini",
  ".opencode",
  ".cursor",
  ".kiro",
  ".mcp.json",
  "opencode.json",
  "opencode.jsonc",
] as const;

/** The user's configuration of one client. */
export interface ClientConfiguration {
  readonly home: string;
  /** The user's environment variables, or the subset that an agent definition retains. */
  readonly env: Environment;
  readonly settingsDirectory: string;
  /** Reads the value at `path` in the JSON or TOML settings `file`. Returns `undefined` if `file` does not exist. */
  readSetting(file: string, path: readonly string[]): unknown;
}

/** A client that can be started. */
export interface InstalledClient extends ClientConfiguration {
  /** The command line that starts the client, with an absolute path. */
  readonly command: readonly string[];
  /** Runs `command` with `args` and returns its stdout. On failure, throws an error with the tail of its stderr. */
  runProgram(args: readonly string[], extraEnv?: Environment): Promise<string>;
}

/** The paths that an adapter must deny in a working directory. Relative paths start there and use "/" as separator. */
export interface WorkspaceScan {
  /** The root directory of the git worktree that contains the working directory, if any. */
  readonly repositoryRoot?: string;
  /** Absolute: the repository's git directory and, for a linked worktree, its common directory. */
  readonly gitDirectories: readonly string[];
  /** Absolute: git's files that contain a credential. Those in the working directory are also in `credentialFiles`. */
  readonly gitCredentialFiles: readonly string[];
  /** Relative: every symbolic link outside `node_modules`. */
  readonly links: readonly string[];
  /**
   * Relative: every symbolic link, including dangling links and links in `node_modules`, whose target is outside the
   * directory, is denied or contains a denied path. Also each directory with execute but no read permission.
   */
  readonly escapingLinks: readonly string[];
  /** Relative: `PROTECTED_FILE_NAMES` at the root, even if absent, and existing entries so named in subdirectories. */
  readonly guardedPaths: readonly string[];
  /** Relative: the credential files that git does not track. Read access is denied to every run. */
  readonly credentialFiles: readonly string[];
}

export interface RunOptions extends InstalledClient {
  readonly prompt: string;
  readonly workingDirectory: string;
  /** The root of the sender's checkout. Set only if `workingDirectory` is in a worktree that was made from it. */
  readonly checkoutRoot?: string;
  /** Whether no chat token is among the run's origins. A shell can read the git history, so it requires this. */
  readonly isOwnerRun?: boolean;
  readonly workspace: WorkspaceScan;
  readonly edits: boolean;
  readonly model?: string;
  /** One of the adapter's `efforts`. */
  readonly effort?: string;
  /** The id of the conversation to resume. */
  readonly resume?: string;
  /** The mail server of this run. A tool call to this server can block for `waitSeconds`. */
  readonly server: { readonly command: string; readonly args: readonly string[]; readonly env: Environment };
  readonly waitSeconds: number;
  /** A private directory that is emptied after each run. Its path is the same in all runs of a conversation. */
  readonly scratchDirectory: string;
  /** A private directory that is retained while the conversation is resumable. */
  readonly conversationDirectory: string;
  /** An empty directory outside `hiddenPaths` for the run's temporary files. It is deleted after the run. */
  readonly temporaryDirectory: string;
  /** The paths of the mail, the tokens and the agents' keys. */
  readonly hiddenPaths: readonly string[];
  /**
   * Returns the text of the instruction file at the absolute `path`. Returns `undefined` for a missing file, a
   * credential file, or a `path` in the project that resolves through a symbolic link to a target outside the project.
   * For a file that the worktree lacks, such as one that git ignores, returns the text of the checkout's file.
   */
  readInstructionFile(path: string): string | undefined;
  /**
   * Returns the confinement for a shell. Returns `undefined` unless the run edits in a worktree, `isOwnerRun` is set and
   * the system's sandbox works.
   */
  prepareShellPolicy(): Promise<SandboxPolicy | undefined>;
}

/** The parameters of one client process, which writes JSON lines to stdout. */
export interface RunLaunchSpec {
  readonly args: readonly string[];
  /** Added to the definition's environment variables. An `undefined` value unsets the variable. */
  readonly env?: Environment;
  /** The contents of the files to write before the launch, keyed by path in the scratch directory. */
  readonly files?: Readonly<Record<string, string>>;
  /** Default: the run's working directory. */
  readonly cwd?: string;
  /** The text for stdin. Default: the prompt. */
  readonly input?: string;
}

/** The account that is billed for a client's runs. */
export interface BillingAccount {
  /** Completes "Runs are paid by …", such as "your Claude subscription". Contains no secret. */
  readonly description: string;
  /** Variables that would override the user's login. A definition retains only those passed with `--env`. */
  readonly overridingVariables: readonly string[];
}

export interface RunAdapter<Output = never> {
  readonly vendor: string;
  /** Matches the names of the environment variables that configure the client or contain its API key. */
  readonly variables: RegExp;
  /** Returns the names of additional environment variables that the client's settings or selected provider require. */
  listExtraVariables?(configuration: ClientConfiguration): unknown[];
  /** `explicitVariables` are the variable names passed with `--env`. */
  getBillingAccount?(
    client: InstalledClient,
    explicitVariables: readonly string[],
  ): BillingAccount | Promise<BillingAccount>;
  /** Completes "The user has to …" after a login has expired. */
  readonly loginStep: string;
  /** Whether the client can read outside its working directory. If true, a chat token cannot start the agent. */
  readonly readsAnywhere?: boolean;
  /** The accepted reasoning effort levels. Absent if the client has no such setting. */
  readonly efforts?: readonly string[];
  /** The minimum version that supports the flags of `buildLaunchSpec`, and the first unsupported major version. */
  readonly versions?: { readonly minimum: string; readonly unsupportedMajor?: number; readonly upgradeCommand: string };
  /**
   * Returns the cause and remediation of an error that would fail every run on this machine, such as a sandbox startup
   * failure.
   */
  findRunProblem?(client: InstalledClient): Promise<string | undefined>;
  /** Throws an `AppError` if the client cannot enforce the run's permissions. */
  buildLaunchSpec(run: RunOptions): RunLaunchSpec | Promise<RunLaunchSpec>;
  createParser(run: RunOptions): RunOutputParser<Output>;
  /** Reads the usage so far from the client's files, for a client that prints it only when its turn completes. */
  readUsage?(run: RunOptions, conversationId: string): UsageEvent | undefined;
}

/** Returns `flag=value` as one argument, so that `value` is never parsed as a flag. Returns `[]` without `value`. */
export function formatFlag(flag: string, value: string | undefined): string[] {
  return value === undefined ? [] : [`${flag}=${value}`];
}
