import { type ClientAdapter, type ClientSetting, type HookAdapter, SERVER_NAME } from "../client_adapter.ts";
import { HOOK_TIMEOUT_SECONDS } from "../hooks/common_protocol.ts";
import { createServerSetting, listApprovalEntries } from "../settings/builders.ts";
import {
  createBlockingSettings,
  createConditions,
  createDisabledServerConditions,
  createEqualsPredicate,
  createIncludesPredicate,
} from "../settings/conditions.ts";

const CONVERSATION_FIELD = "antigravity.google/conversation_id";

/** Matches the stop reasons of a normally completed turn. A failed or interrupted turn must not be continued. */
const NORMAL_STOP_REASON_PATTERN = /^(no_tool_call|model_stop)$/i;

const hookAdapter: HookAdapter = {
  // `PreInvocation` fires before each model request, and does not distinguish a user's prompt from a continued turn.
  events: { SessionStart: "start", PreInvocation: "tool", Stop: "stop" },
  getEventName: (input) =>
    "terminationReason" in input ? "Stop" : "invocationNum" in input ? "PreInvocation" : "SessionStart",
  matchesInput: (input) => "conversationId" in input,
  getConversationId: ({ conversationId, terminationReason }) =>
    terminationReason === undefined || NORMAL_STOP_REASON_PATTERN.test(String(terminationReason))
      ? conversationId
      : undefined,
  formatContext: (ephemeralMessage) => JSON.stringify({ injectSteps: [{ ephemeralMessage }] }),
  formatContinuation: (reason) => JSON.stringify({ decision: "continue", reason }),
  emptyOutput: "{}",
  windowsShell: "cmd",
};

export const antigravityAdapter: ClientAdapter = {
  id: "antigravity",
  title: "Antigravity CLI",
  mcpName: /^antigravity/,
  program: "agy",
  wakes: false,
  hooks: hookAdapter,
  nextStep: "Start a new Antigravity session.",
  getTraits: () => ({
    isSharedServer: true,
    parseCall: ({ _meta }) => ({ conversation: _meta?.[CONVERSATION_FIELD] }),
  }),
  getSettingsDirectory: (home) => `${home}/.gemini/antigravity-cli`,
  buildSettings(installation, home, env) {
    const config = `${home}/.gemini/config`;
    const hook = { type: "command", command: installation.hook, timeout: HOOK_TIMEOUT_SECONDS };
    return [
      createServerSetting(`${config}/mcp_config.json`, installation),
      ...Object.keys(hookAdapter.events).map((event): ClientSetting => (
        { file: `${config}/hooks.json`, purpose: "hooks", keyPath: [SERVER_NAME, event], value: [hook] }
      )),
      ...listApprovalEntries(installation.tools).map(([purpose, tools]) => ({
        file: `${this.getSettingsDirectory(home, env)}/settings.json`,
        purpose,
        keyPath: ["permissions", "allow"],
        value: tools.map((tool) => `mcp(${SERVER_NAME}/${tool})`),
      })),
    ];
  },
  createHandshake: (conversation) => ({ name: "antigravity-client", meta: { [CONVERSATION_FIELD]: conversation } }),
  listBlockingSettings(home, env) {
    const denied = createIncludesPredicate(new RegExp(`^mcp\\((\\*|${SERVER_NAME}/)`));
    return [
      ...createDisabledServerConditions(`${home}/.gemini/config/mcp_config.json`),
      ...createBlockingSettings([`${home}/.gemini/config/hooks.json`], {
        hooks: [[`${SERVER_NAME}.enabled`, createEqualsPredicate(false)]],
      }),
      ...createBlockingSettings([`${this.getSettingsDirectory(home, env)}/settings.json`], {
        tools: [["permissions.deny", denied]],
      }),
    ];
  },
  listBlanketApprovals(home, env) {
    const all = createIncludesPredicate(new RegExp(`^mcp\\((${SERVER_NAME}/)?\\*\\)$`));
    return createConditions([`${this.getSettingsDirectory(home, env)}/settings.json`], ["permissions.allow", all]);
  },
};
