import {
  type ClientAdapter,
  type ClientSetting,
  type HookAdapter,
  type InstallationConfig,
  SERVER_NAME,
} from "../client_adapter.ts";
import {
  COMMON_HOOK_ADAPTER,
  findDirectoryRecordKey,
  HOOK_TIMEOUT_SECONDS,
  NAMING_TOOLS,
} from "../hooks/common_protocol.ts";
import { createApprovalSettings, createHookSettings, createServerSetting } from "../settings/builders.ts";
import { createBlockingSettings, createDisabledServerConditions } from "../settings/conditions.ts";

/** The events of the 2.x engine, which reads hooks from an agent definition. */
const AGENT_EVENTS: HookAdapter["events"] = {
  agentSpawn: "start",
  userPromptSubmit: "prompt",
  postToolUse: "registered",
  stop: "stop",
};

/** The events of the V3 engine, also used by the IDE, which ignores agent hooks and reads a directory of hook files. */
const FILE_EVENTS: HookAdapter["events"] = {
  SessionStart: "start",
  UserPromptSubmit: "prompt",
  PostToolUse: "registered",
  Stop: "stop",
};

const hookAdapter: HookAdapter = {
  events: { ...AGENT_EVENTS, ...FILE_EVENTS },
  matchesInput: (input) => Object.hasOwn(AGENT_EVENTS, String(input.hook_event_name)) && !("conversation_id" in input),
  getConversationId: (input, env) => input.session_id ?? env.KIRO_SESSION_ID,
  getDirectoryRecordKey: ({ hook_event_name, tool_name, tool_input }) =>
    hook_event_name === "PreToolUse" ? findDirectoryRecordKey(tool_name, tool_input) : undefined,
  windowsShell: "cmd",
  formatContext: (text) => text,
  formatContinuation: COMMON_HOOK_ADAPTER.formatContinuation,
};

export const kiroAdapter: ClientAdapter = {
  id: "kiro",
  title: "Kiro",
  mcpName: /^(kiro|Q DEV CLI)/i,
  program: "kiro-cli",
  wakes: false,
  hooks: hookAdapter,
  nextStep: `Start Kiro. For hooks in the CLI's 2.x engine, run "kiro-cli chat --agent ${SERVER_NAME}".`,
  // The IDE starts the server in the IDE's installation directory.
  getTraits: (env) => ({
    conversation: env.KIRO_SESSION_ID || undefined,
    isSharedServer: false,
    recordsWorkingDirectory: true,
  }),
  getSettingsDirectory: (home) => `${home}/.kiro`,
  buildSettings(installation, home, env) {
    const directory = this.getSettingsDirectory(home, env);
    const servers = `${directory}/settings/mcp.json`;
    return [
      createServerSetting(servers, installation),
      ...createApprovalSettings(servers, ["mcpServers", SERVER_NAME, "autoApprove"], "", installation),
      ...createAgentSettings(`${directory}/agents/${SERVER_NAME}.json`, installation),
      ...createHookFileSettings(`${directory}/hooks/${SERVER_NAME}.json`, installation),
    ];
  },
  createHandshake: (conversation) => ({ name: "kiro", env: { KIRO_SESSION_ID: conversation } }),
  listBlockingSettings: (home, _, project) => [
    ...createDisabledServerConditions(`${home}/.kiro/settings/mcp.json`, `${project}/.kiro/settings/mcp.json`),
    ...createBlockingSettings([`${home}/.kiro/hooks/${SERVER_NAME}.json`], {
      hooks: [["hooks", (list) => Array.isArray(list) && list.some((hook) => hook?.enabled === false)]],
    }),
  ],
};

function createAgentSettings(file: string, installation: InstallationConfig): ClientSetting[] {
  const hook = { command: installation.hook };
  const namingHooks = NAMING_TOOLS.map((tool) => ({ matcher: `@${SERVER_NAME}/${tool}`, ...hook }));
  return [
    { file, purpose: "hooks", keyPath: [], value: { name: SERVER_NAME, tools: ["*"], includeMcpJson: true } },
    ...createHookSettings(
      file,
      { events: AGENT_EVENTS },
      (event) => event === "postToolUse" ? namingHooks : [hook],
    ),
    ...createApprovalSettings(file, ["allowedTools"], `@${SERVER_NAME}/`, installation),
  ];
}

function createHookFileSettings(file: string, { hook: command }: InstallationConfig): ClientSetting[] {
  const items = [...Object.keys(FILE_EVENTS), "PreToolUse"].map((trigger) => ({
    name: `${SERVER_NAME} ${trigger}`,
    trigger,
    ...trigger.endsWith("ToolUse") && { matcher: `.*(${NAMING_TOOLS.join("|")})` },
    action: { type: "command", command },
    timeout: HOOK_TIMEOUT_SECONDS,
  }));
  return [
    { file, purpose: "hooks", keyPath: [], value: { version: "v1" } },
    { file, purpose: "hooks", keyPath: ["hooks"], value: items },
  ];
}
