import { type ClientAdapter, type HookAdapter, SERVER_NAME } from "../../client_adapter.ts";
import { formatClientProcessId } from "../../client_process.ts";
import { COMMON_HOOK_ADAPTER, HOOK_TIMEOUT_SECONDS, suppressCommandFailure } from "../../hooks/common_protocol.ts";
import { createHookSettings, createServerSetting, listApprovalEntries } from "../../settings/builders.ts";
import {
  createBlockingSettings,
  createConditions,
  createEqualsPredicate,
  createIncludesPredicate,
  excludesRequiredTool,
  excludesServer,
  getSystemSettingsDirectory,
  includesMailTool,
} from "../../settings/conditions.ts";

const EDIT_TOOLS = "^(write_file|replace)$";
const SERVER_ENTRY_KEY = `mcpServers.${SERVER_NAME}`;
const SYSTEM_DIRECTORIES = {
  darwin: "/Library/Application Support/GeminiCli",
  windows: "C:/ProgramData/gemini-cli",
  other: "/etc/gemini-cli",
};
/** A low priority, so that the user's rules take precedence. A bigint is serialized as a TOML integer. */
const RULE_PRIORITY = 10n;

/**
 * The client process is the parent of its server and its hooks. On Windows, the client runs a hook through PowerShell,
 * so this expression yields PowerShell's parent pid. Only PowerShell Core exposes that pid without a system query.
 */
const POWERSHELL_PARENT_PID_EXPRESSION = "$(if ($IsCoreCLR) { (Get-Process -Id $PID).Parent.Id } " +
  "else { (Get-CimInstance Win32_Process -Filter ('ProcessId=' + $PID)).ParentProcessId })";

const hookAdapter: HookAdapter = {
  ...COMMON_HOOK_ADAPTER,
  events: {
    SessionStart: "start",
    BeforeAgent: "prompt",
    BeforeTool: "edit",
    AfterTool: "tool",
    AfterAgent: "stop",
    SessionEnd: "end",
  },
  edits: {
    toolMatcher: EDIT_TOOLS,
    formatDenial: (reason) => JSON.stringify({ decision: "deny", reason }),
    defersWarning: true,
  },
  // The start event of a resumed conversation names a new file, to which the conversation is not written.
  getTranscriptPath: ({ source, transcript_path }) => source === "resume" ? undefined : transcript_path,
  matchesInput: (input) => "timestamp" in input,
  getClientProcessId: (env, parent) => formatClientProcessId(parent, env),
};

export const geminiAdapter: ClientAdapter = {
  id: "gemini",
  title: "Gemini CLI",
  mcpName: /^gemini-cli-mcp-client$/,
  program: "gemini",
  wakes: false,
  hooks: hookAdapter,
  timeout: { field: "timeout", perSecond: 1000 },
  nextStep: "Start a new Gemini CLI session in a directory that you trust.",
  getTraits: (env) => ({ clientProcess: formatClientProcessId(Deno.ppid, env), isSharedServer: false }),
  getSettingsDirectory: (home, env) => `${env.GEMINI_CLI_HOME || home}/.gemini`,
  // Antigravity also creates the settings directory.
  markerFiles: ["tmp", "projects.json", "installation_id", "trustedFolders.json"],
  buildSettings(installation, home, env) {
    const directory = this.getSettingsDirectory(home, env);
    const file = `${directory}/settings.json`;
    const hook = (command: string) => ({ type: "command", command, timeout: HOOK_TIMEOUT_SECONDS * 1000 });
    const toolHooks = { hooks: [hook(suppressCommandFailure(installation.hook))] };
    const paired = installation.hook +
      (installation.shell === "sh" ? "" : ` --parent ${POWERSHELL_PARENT_PID_EXPRESSION}`);
    const lists: Record<string, object[]> = {
      BeforeTool: installation.checksEdits ? [{ matcher: EDIT_TOOLS, ...toolHooks }] : [],
      AfterTool: [toolHooks],
    };
    return [
      createServerSetting(file, installation),
      ...createHookSettings(file, hookAdapter, (event) => lists[event] ?? [{ hooks: [hook(paired)] }]),
      ...listApprovalEntries(installation.tools).map(([purpose, toolName]) => {
        const rule = { mcpName: SERVER_NAME, toolName, decision: "allow", priority: RULE_PRIORITY };
        return { file: `${directory}/policies/${SERVER_NAME}.toml`, purpose, keyPath: ["rule"], value: [rule] };
      }),
    ];
  },
  createHandshake: () => ({ name: "gemini-cli-mcp-client", shell: "bash" }),
  listBlockingSettings(home, env, project) {
    const directory = this.getSettingsDirectory(home, env);
    const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH ||
      `${getSystemSettingsDirectory(env, SYSTEM_DIRECTORIES)}/settings.json`;
    return [
      ...createBlockingSettings([`${directory}/settings.json`, `${project}/.gemini/settings.json`, system], {
        server: [["mcp.excluded", createIncludesPredicate()], ["mcp.allowed", excludesServer], [
          "admin.mcp.enabled",
          createEqualsPredicate(false),
        ]],
        tools: [
          [`${SERVER_ENTRY_KEY}.excludeTools`, includesMailTool],
          [`${SERVER_ENTRY_KEY}.includeTools`, excludesRequiredTool],
          ["tools.exclude", createIncludesPredicate(new RegExp(`^(mcp_)?${SERVER_NAME}_`))],
        ],
        hooks: [["hooksConfig.enabled", createEqualsPredicate(false)], [
          "hooksConfig.disabled",
          createIncludesPredicate(/ hook --client gemini /),
        ]],
      }),
      ...createBlockingSettings([`${directory}/mcp-server-enablement.json`], {
        server: [[`${SERVER_NAME}.enabled`, createEqualsPredicate(false)]],
      }),
    ];
  },
  listBlanketApprovals(home, env) {
    return createConditions([`${this.getSettingsDirectory(home, env)}/settings.json`], [
      `${SERVER_ENTRY_KEY}.trust`,
      createEqualsPredicate(true),
    ]);
  },
};
