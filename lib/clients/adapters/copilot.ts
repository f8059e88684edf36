import { type ClientAdapter, type HookAdapter, SERVER_NAME } from "../client_adapter.ts";
import {
  classifyApiError,
  COMMON_HOOK_ADAPTER,
  COMMON_HOOK_EVENTS,
  formatToolDenial,
  HOOK_TIMEOUT_SECONDS,
  suppressCommandFailure,
} from "../hooks/common_protocol.ts";
import { createHookSettings, createServerSetting } from "../settings/builders.ts";
import { createBlockingSettings, createEqualsPredicate, createIncludesPredicate } from "../settings/conditions.ts";

const EDIT_TOOLS = "Write|Edit";

/** Uses Claude Code's event names, because only with those names does Copilot include the event name in the input. */
const hookAdapter: HookAdapter = {
  ...COMMON_HOOK_ADAPTER,
  events: { ...COMMON_HOOK_EVENTS, PreToolUse: "edit", PostToolUse: "tool", ErrorOccurred: "failure" },
  getApiError: ({ error, error_context }) =>
    error_context === "model_call" ? classifyApiError(Object(error).message) : undefined,
  edits: { toolMatcher: EDIT_TOOLS, formatDenial: formatToolDenial },
  matchesInput: (_, env) => env.COPILOT_HOOK_DIR !== undefined,
  // VS Code also runs the hooks in this directory, but does not start the server.
  getConversationId: (input, env) => env.COPILOT_CLI ? input.session_id : undefined,
  // Only the stop event names the transcript, and a turn that fails has none.
  getTranscriptPath: ({ transcript_path, session_id }, settingsDirectory) =>
    transcript_path ?? (settingsDirectory && `${settingsDirectory}/session-state/${session_id}/events.jsonl`),
  formatContext: (additionalContext) => JSON.stringify({ additionalContext }),
};

export const copilotAdapter: ClientAdapter = {
  id: "copilot",
  title: "GitHub Copilot CLI",
  mcpName: /^copilot-cli$/,
  wakes: false,
  hooks: hookAdapter,
  timeout: { field: "timeout", perSecond: 1000 },
  nextStep: `Start "copilot --allow-tool ${SERVER_NAME}", or approve each tool when it asks.`,
  // Each Copilot session starts its own server process.
  getTraits: (env) => ({ conversation: env.COPILOT_AGENT_SESSION_ID || undefined, isSharedServer: false }),
  getSettingsDirectory: (home, env) => env.COPILOT_HOME || `${home}/.copilot`,
  // VS Code also creates the settings directory, and AWS also has an executable named "copilot".
  markerFiles: ["config.json", "session-state"],
  buildSettings(installation, home, env) {
    const directory = this.getSettingsDirectory(home, env);
    const file = `${directory}/hooks/${SERVER_NAME}.json`;
    const hook = {
      type: "command",
      command: suppressCommandFailure(installation.hook),
      timeoutSec: HOOK_TIMEOUT_SECONDS,
    };
    const editHooks = installation.checksEdits ? [{ matcher: EDIT_TOOLS, ...hook }] : [];
    return [
      createServerSetting(`${directory}/mcp-config.json`, installation, "mcpServers", { type: "local", tools: ["*"] }),
      { file, purpose: "hooks", keyPath: [], value: { version: 1 } },
      ...createHookSettings(file, hookAdapter, (event) => event === "PreToolUse" ? editHooks : [hook]),
    ];
  },
  createHandshake: (conversation) => ({
    name: "copilot-cli",
    env: { COPILOT_CLI: "1", COPILOT_AGENT_SESSION_ID: conversation },
    shell: "bash",
  }),
  listBlockingSettings(home, env, project) {
    const directory = this.getSettingsDirectory(home, env);
    const local = ["settings.json", "settings.local.json"].map((name) => `${project}/.github/copilot/${name}`);
    return [
      ...createBlockingSettings([`${directory}/settings.json`, `${directory}/config.json`, ...local], {
        server: [["disabledMcpServers", createIncludesPredicate()]],
        // `copilot -p` still runs the mcpmessage hooks with `disableAllHooks`, although its help text states otherwise.
        hooksAtTimes: [["disableAllHooks", createEqualsPredicate(true)]],
      }),
      ...createBlockingSettings([`${directory}/hooks/${SERVER_NAME}.json`], {
        hooks: [["disableAllHooks", createEqualsPredicate(true)]],
      }),
    ];
  },
  hidesApprovals: true,
};
