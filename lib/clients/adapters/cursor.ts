import type { ClientAdapter, HookAdapter } from "../client_adapter.ts";
import { NAMING_TOOLS } from "../hooks/common_protocol.ts";
import { createDisabledServerConditions } from "../settings/conditions.ts";
import { createHookSettings, createServerSetting } from "../settings/builders.ts";

const hookAdapter: HookAdapter = {
  // No prompt hook: it cannot add context, yet would mark the mail as notified, so the stop hook would skip it.
  events: { sessionStart: "start", postToolUse: "registered", stop: "stop", sessionEnd: "end" },
  matchesInput: (input) => "conversation_id" in input,
  // The stop hook also runs after the user interrupts a turn, which must not be continued.
  getConversationId: ({ hook_event_name, status, conversation_id }) =>
    hook_event_name === "stop" && status !== "completed" ? undefined : conversation_id,
  formatContext: (text) => JSON.stringify({ additional_context: text }),
  formatContinuation: (text) => JSON.stringify({ followup_message: text }),
};

export const cursorAdapter: ClientAdapter = {
  id: "cursor",
  title: "Cursor",
  mcpName: /^cursor/i,
  program: "cursor",
  wakes: false,
  hooks: hookAdapter,
  // An allow list in a settings file would override the user's allow list in the app.
  nextStep: "Restart Cursor. It asks before the first use of each tool; add them to its allow list there.",
  getTraits: () => ({ isSharedServer: true }),
  getSettingsDirectory: (home) => `${home}/.cursor`,
  buildSettings(installation, home, env) {
    const file = `${this.getSettingsDirectory(home, env)}/hooks.json`;
    // Cursor starts the server in the home directory, so pass the workspace directory explicitly.
    const server = [...installation.server, "--folder=${workspaceFolder}"];
    const extras: Record<string, object> = {
      postToolUse: { matcher: NAMING_TOOLS.map((tool) => `MCP:${tool}`).join("|") },
      // Cursor's default `loop_limit` is 5 continued turns.
      stop: installation.wakeBudget ? { loop_limit: installation.wakeBudget } : {},
    };
    return [
      createServerSetting(`${this.getSettingsDirectory(home, env)}/mcp.json`, { ...installation, server }),
      { file, purpose: "hooks", keyPath: [], value: { version: 1 } },
      ...createHookSettings(file, hookAdapter, (event) => [{ ...extras[event], command: installation.hook }]),
    ];
  },
  createHandshake: () => ({ name: "cursor-vscode" }),
  listBlockingSettings: (home, _, project) =>
    createDisabledServerConditions(`${home}/.cursor/mcp.json`, `${project}/.cursor/mcp.json`),
  hidesApprovals: true,
};
