import PLUGIN from "./plugin.js" with { type: "text" };
import { type ClientAdapter, type HookAdapter, SERVER_NAME } from "../../client_adapter.ts";
import { classifyApiError, COMMON_HOOK_ADAPTER } from "../../hooks/common_protocol.ts";
import { createBlockingSettings, createEqualsPredicate } from "../../settings/conditions.ts";

/** The events that the plugin reports. A wake is also delivered during a turn, so no stop hook is needed. */
const hookAdapter: HookAdapter = {
  ...COMMON_HOOK_ADAPTER,
  events: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    SessionEnd: "end",
    Busy: "busy",
    Idle: "idle",
    Failure: "failure",
  },
  getApiError: ({ error }) => classifyApiError(error),
  matchesInput: () => false,
  formatContext: (text) => text,
};

export const opencodeAdapter: ClientAdapter = {
  id: "opencode",
  title: "opencode",
  mcpName: /^opencode$/,
  program: "opencode",
  wakes: "with the plugin",
  timeout: { field: "timeout", perSecond: 1000 },
  nextStep: "Restart opencode.",
  getTraits({ MCPMESSAGE_PLUGIN_SOCKET: socket }) {
    return {
      isSharedServer: true,
      ...socket && { plugin: { socket, hooks: hookAdapter } },
      // opencode 2 passes the calling session's id in `_meta`. In opencode 1 the plugin adds the id as an argument.
      parseCall: ({ arguments: { mcpmessage_session: session, ...args } = {}, _meta }) => ({
        conversation: _meta?.["ai.opencode/sessionID"] ?? (socket && session),
        args,
      }),
    };
  },
  getSettingsDirectory: (home, env) => `${env.XDG_CONFIG_HOME || `${home}/.config`}/opencode`,
  // opencode merges this file with a sibling opencode.jsonc, and runs tools without approval.
  buildSettings({ server }, home, env) {
    const directory = this.getSettingsDirectory(home, env);
    const entry = { type: "local", command: server };
    return [
      { file: `${directory}/opencode.json`, purpose: "server", keyPath: ["mcp", SERVER_NAME], value: entry },
      { file: `${directory}/plugins/${SERVER_NAME}.js`, purpose: "plugin", keyPath: [], value: { text: PLUGIN } },
    ];
  },
  createHandshake: () => ({ name: "opencode" }),
  listBlockingSettings(home, env, project) {
    const files = [this.getSettingsDirectory(home, env), project].flatMap((
      at,
    ) => [`${at}/opencode.json`, `${at}/opencode.jsonc`]);
    return createBlockingSettings(files, {
      server: [[`mcp.${SERVER_NAME}.enabled`, createEqualsPredicate(false)], [
        `mcp.servers.${SERVER_NAME}.disabled`,
        createEqualsPredicate(true),
      ]],
      tools: [[`tools.${SERVER_NAME}*`, createEqualsPredicate(false)], [
        `permission.${SERVER_NAME}*`,
        createEqualsPredicate("deny"),
      ]],
    });
  },
};
