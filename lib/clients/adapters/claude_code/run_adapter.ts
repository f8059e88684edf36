import { SERVER_NAME } from "../../client_adapter.ts";
import {
  CLAUDE_CODE_VARIABLES,
  CREDENTIAL_HELPERS,
  getClaudeCodeBillingAccount,
  listClaudeCodeProviderVariables,
  readClaudeCodeSetting,
} from "./account.ts";
import { formatClaudeCodeInstructions } from "./instructions.ts";
import { type ClaudeCodeOutput, createClaudeCodeParser } from "./output_parser.ts";
import { prepareShellSettings, SHELL_INSTRUCTIONS } from "./shell.ts";
import { readClaudeCodeUsage } from "./transcript_usage.ts";
import { listHiddenPaths } from "../common/hidden_paths.ts";
import { formatFlag, PROTECTED_FILE_NAMES, type RunAdapter } from "../../run_adapter.ts";

/** The user settings that configure model access. `--restricted` ignores them along with the permission settings. */
const INHERITED_SETTINGS = ["model", "modelOverrides", "env", ...CREDENTIAL_HELPERS];

export const claudeCodeRunAdapter: RunAdapter<ClaudeCodeOutput> = {
  vendor: "Anthropic",
  variables: CLAUDE_CODE_VARIABLES,
  listExtraVariables: listClaudeCodeProviderVariables,
  getBillingAccount: getClaudeCodeBillingAccount,
  loginStep: 'run "claude" and log in',
  efforts: ["low", "medium", "high", "xhigh", "max"],
  versions: { minimum: "2.1.259", upgradeCommand: "claude update" },
  async buildLaunchSpec(run) {
    const { edits, model, resume, server, waitSeconds, scratchDirectory } = run;
    const shell = await prepareShellSettings(run);
    const deny = [
      readClaudeCodeSetting(run, "permissions", "deny") ?? [],
      PROTECTED_FILE_NAMES.flatMap((name) => [`Edit(**/${name})`, `Edit(**/${name}/**)`]),
      // A Read rule also covers Grep, Glob and symlinks to the file. `--restricted` denies symlinks out of the
      // directory.
      listHiddenPaths(run).map(formatPathPattern).flatMap((pattern) => [`Read(${pattern})`, `Edit(${pattern})`]),
    ].flat();
    const settings = {
      ...Object.fromEntries(INHERITED_SETTINGS.map((name) => [name, readClaudeCodeSetting(run, name)])),
      permissions: { deny },
      sandbox: shell?.sandbox,
    };
    return {
      args: [
        ...["--print", "--output-format=stream-json", "--verbose", "--disable-slash-commands"],
        // The user's allow rules override a permission mode, and a tool list does not disable the user's MCP servers.
        ...["--restricted", "--strict-mcp-config", "--permission-prompts=none"],
        ...[`--mcp-config=${scratchDirectory}/servers.json`, `--settings=${scratchDirectory}/settings.json`],
        `--append-system-prompt-file=${scratchDirectory}/instructions.md`,
        `--allowedTools=mcp__${SERVER_NAME}`,
        `--permission-mode=${edits ? "acceptEdits" : "dontAsk"}`,
        `--tools=Read,Grep,Glob${edits ? ",Edit,Write" : ""}${shell ? ",Bash" : ""}`,
        ...formatFlag("--model", model),
        ...formatFlag("--effort", run.effort),
        ...formatFlag("--resume", resume),
      ],
      env: {
        // Claude Code would otherwise read any file that the mail mentions as `@path`.
        CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
        // `claude --continue` skips "daemon" sessions. A private CLAUDE_CONFIG_DIR would not contain the user's login.
        CLAUDE_CODE_SESSION_KIND: "daemon",
        ...shell?.env,
      },
      files: {
        ...shell?.files,
        "instructions.md": (shell ? `${SHELL_INSTRUCTIONS}\n\n` : "") + formatClaudeCodeInstructions(run),
        "servers.json": JSON.stringify({
          mcpServers: { [SERVER_NAME]: { ...server, timeout: waitSeconds * 1000, alwaysLoad: true } },
        }),
        "settings.json": JSON.stringify(settings),
      },
    };
  },
  readUsage: readClaudeCodeUsage,
  createParser: createClaudeCodeParser,
};

/** Returns the permission rule pattern for the relative `path`. Replaces each metacharacter with the wildcard `?`. */
function formatPathPattern(path: string): string {
  return `./${path.replace(/[^\w./\-\P{ASCII}]/gu, "?")}`;
}
