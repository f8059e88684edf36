import type { Environment } from "../../../util/environment.ts";
import { type ClientAdapter, type ClientWaker, type HookAdapter, SERVER_NAME } from "../../client_adapter.ts";
import { formatClientProcessId } from "../../client_process.ts";
import {
  classifyApiError,
  COMMON_HOOK_ADAPTER,
  COMMON_HOOK_EVENTS,
  formatToolDenial,
  HOOK_TIMEOUT_SECONDS,
} from "../../hooks/common_protocol.ts";
import {
  createApprovalSettings,
  createHookSettings,
  createServerEditHook,
  createServerSetting,
} from "../../settings/builders.ts";
import {
  createBlockingSettings,
  createConditions,
  createEqualsPredicate,
  createIncludesPredicate,
  excludesServer,
  getSystemSettingsDirectory,
} from "../../settings/conditions.ts";

const SOCKET_TIMEOUT_MS = 5_000;
const EDIT_TOOLS = "Write|Edit|NotebookEdit";
const SYSTEM_DIRECTORIES = {
  darwin: "/Library/Application Support/ClaudeCode",
  windows: "C:/Program Files/ClaudeCode",
  other: "/etc/claude-code",
};

const ATTACH_HOOK = { type: "mcp_tool", server: SERVER_NAME, tool: "mcpmessage_attach" };

/** Reports which sub-agent makes the next call. The parent chat's calls have an empty `agent_id`. */
const SUBAGENT_CALL_HOOKS = {
  matcher: `mcp__${SERVER_NAME}__.*`,
  hooks: [{ ...ATTACH_HOOK, input: { call: "${tool_use_id}", agent: "${agent_id}" } }],
};

/** Calls the running server, not `mcpmessage hook`, because the server's session holds the sub-agent's names. */
const SUBAGENT_STOP_HOOKS = {
  hooks: [{ ...ATTACH_HOOK, input: { stopped_agent: "${agent_id}" }, timeout: HOOK_TIMEOUT_SECONDS }],
};

const hookAdapter: HookAdapter = {
  ...COMMON_HOOK_ADAPTER,
  // An interrupted turn runs no hook, so the `idle_prompt` notification is the first report of its end.
  events: { ...COMMON_HOOK_EVENTS, PreToolUse: "edit", StopFailure: "failure", Notification: "idle" },
  // The failure of a sub-agent does not end its parent's turn.
  getApiError: ({ error, agent_id }) => agent_id ? undefined : classifyApiError(error),
  edits: { toolMatcher: EDIT_TOOLS, formatDenial: formatToolDenial },
  // A client started from Claude Code inherits its environment variables, but has a different transcript path.
  matchesInput: ({ transcript_path, session_id }, env) =>
    env.CLAUDE_PID !== undefined && String(transcript_path).split(/[\\/]/).at(-1) === `${session_id}.jsonl`,
  getClientProcessId: (env, parent) =>
    formatClientProcessId(env.CLAUDE_CODE_MESSAGING_SOCKET || env.CLAUDE_PID || parent, env),
};

export const claudeCodeAdapter: ClientAdapter = {
  id: "claude-code",
  title: "Claude Code",
  mcpName: /^claude-code$/,
  program: "claude",
  wakes: true,
  hooks: hookAdapter,
  timeout: { field: "timeout", perSecond: 1000 },
  nextStep: "Start a new Claude Code session.",
  getTraits: (env) => ({
    clientProcess: formatClientProcessId(env.CLAUDE_CODE_MESSAGING_SOCKET || Deno.ppid, env),
    conversation: env.CLAUDE_CODE_SESSION_ID || undefined,
    isSharedServer: false,
    waker: createSocketWaker(env),
  }),
  getSettingsDirectory: (home, env) => env.CLAUDE_CONFIG_DIR || `${home}/.claude`,
  buildSettings(installation, home, env) {
    const file = `${this.getSettingsDirectory(home, env)}/settings.json`;
    // On Windows, Claude Code prefers Git Bash, which starts faster and parses an unquoted command identically.
    const shell = installation.hook.startsWith("& ") && { shell: "powershell" };
    const hook = { type: "command", command: installation.hook, ...shell, timeout: HOOK_TIMEOUT_SECONDS };
    const editHooks = { matcher: EDIT_TOOLS, hooks: [createServerEditHook(this.id, "file_path", "notebook_path")] };
    const lists: Record<string, object[]> = {
      PreToolUse: installation.checksEdits ? [SUBAGENT_CALL_HOOKS, editHooks] : [SUBAGENT_CALL_HOOKS],
      Notification: [{ matcher: "idle_prompt", hooks: [hook] }],
    };
    return [
      createServerSetting(getClaudeCodeStatePath(home, env), installation, "mcpServers", { type: "stdio" }),
      ...createHookSettings(file, hookAdapter, (event) => lists[event] ?? [{ hooks: [hook] }]),
      { file, purpose: "hooks", keyPath: ["hooks", "SubagentStop"], value: [SUBAGENT_STOP_HOOKS] },
      ...createApprovalSettings(file, ["permissions", "allow"], `mcp__${SERVER_NAME}__`, installation),
    ];
  },
  createHandshake: (conversation) => ({
    name: "claude-code",
    env: {
      CLAUDE_CODE_SESSION_ID: conversation,
      CLAUDE_PID: String(Deno.pid),
      // The socket does not exist. Its path only gives the server and the hooks the same client process id.
      CLAUDE_CODE_MESSAGING_SOCKET: `${conversation}.sock`,
    },
  }),
  listBlockingSettings(home, env, project) {
    const system = getSystemSettingsDirectory(env, SYSTEM_DIRECTORIES);
    const managed = `${system}/managed-settings.json`;
    const local = ["settings.json", "settings.local.json"].map((name) => `${project}/.claude/${name}`);
    return [
      ...createBlockingSettings([`${this.getSettingsDirectory(home, env)}/settings.json`, ...local, managed], {
        server: [["deniedMcpServers", createIncludesPredicate()], ["allowedMcpServers", excludesServer]],
        tools: [["permissions.deny", createIncludesPredicate(new RegExp(`^mcp__(\\*$|${SERVER_NAME}($|__))`))]],
        hooks: [["disableAllHooks", createEqualsPredicate(true)]],
        waking: [["crossSessionInbound", createEqualsPredicate("refuse")]],
      }),
      ...createBlockingSettings([managed], { hooks: [["allowManagedHooksOnly", createEqualsPredicate(true)]] }),
      // If this file exists, Claude Code loads only the servers that it lists.
      ...createBlockingSettings([`${system}/managed-mcp.json`], {
        server: [["mcpServers", (servers) => !(SERVER_NAME in Object(servers))]],
      }),
      ...createBlockingSettings([getClaudeCodeStatePath(home, env)], {
        serverThere: [["projects.*.disabledMcpServers", createIncludesPredicate()]],
      }),
    ];
  },
  listBlanketApprovals(home, env) {
    const all = createIncludesPredicate(new RegExp(`^mcp__${SERVER_NAME}(__\\*)?$`));
    const file = `${this.getSettingsDirectory(home, env)}/settings.json`;
    return createConditions([file], ["permissions.allow", all], [
      "permissions.defaultMode",
      createEqualsPredicate("bypassPermissions"),
    ]);
  },
};

export function getClaudeCodeStatePath(home: string, env: Environment): string {
  return `${env.CLAUDE_CONFIG_DIR || home}/.claude.json`;
}

/** Returns a waker that writes to Claude Code's inbox socket, which sends no acknowledgement. */
function createSocketWaker({ CLAUDE_CODE_MESSAGING_SOCKET: path, CLAUDE_CODE_MESSAGING_TOKEN: token }: Environment) {
  if (!path) return undefined;
  return {
    mayDrop: true,
    async wake(content) {
      // Unlike Deno.connect, node:net also opens the named pipe that replaces the socket on Windows.
      const { connect } = await import("node:net");
      const lines = [{ type: "auth", token }, { type: "user", message: { role: "user", content } }];
      const socket = connect({ path, signal: AbortSignal.timeout(SOCKET_TIMEOUT_MS) });
      await new Promise<void>((resolve, reject) => {
        socket.on("error", reject).on("finish", resolve).resume();
        socket.end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
      });
    },
  } satisfies ClientWaker;
}
