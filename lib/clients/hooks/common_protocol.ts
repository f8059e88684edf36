import type { ApiError } from "../../mail/model/chat_activity.ts";
import type { HookAdapter } from "../client_adapter.ts";

/** The timeout after which a client may kill a hook. The hook's internal timeout is shorter. */
export const HOOK_TIMEOUT_SECONDS = 10;

/** The unlisted tool that `mcp_tool` hooks call. */
export const HOOK_TOOL_NAME = "mcpmessage_hook";

/** The hook protocol of Claude Code, which Codex and Gemini CLI share. */
export const COMMON_HOOK_ADAPTER = {
  getConversationId: (input) => input.session_id,
  formatContext: (additionalContext, hookEventName) =>
    JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext } }),
  formatContinuation: (reason) => JSON.stringify({ decision: "block", reason }),
} satisfies Partial<HookAdapter>;

/** Returns the hook output that denies a tool call in Claude Code, Codex and Copilot CLI. */
export function formatToolDenial(permissionDecisionReason: string): string {
  const decision = { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason };
  return JSON.stringify({ hookSpecificOutput: decision });
}

/** Makes `command` exit with 0 in any shell, for a client that denies the tool call if a hook cannot start. */
export function suppressCommandFailure(command: string): string {
  return `${command} ; exit 0`;
}

/** The event names of Claude Code, which Codex shares. */
export const COMMON_HOOK_EVENTS: HookAdapter["events"] = {
  SessionStart: "start",
  UserPromptSubmit: "prompt",
  Stop: "stop",
  SessionEnd: "end",
};

/** Classifies an API error by the HTTP status or the keywords in `description`. */
export function classifyApiError(description: unknown): ApiError {
  const patterns = [
    ["usage_limit", /\b429\b|(rate|usage)[ _.-]?limit|quota/i],
    ["billing", /\b402\b|billing/i],
    ["authentication", /\b40[13]\b|auth/i],
  ] as const;
  return patterns.find(([, pattern]) => pattern.test(String(description)))?.[0] ?? "other";
}

/** The tools whose call can give a chat its name. */
export const NAMING_TOOLS = ["mcpmessage_register_chat", "mcpmessage_send", "mcpmessage_inbox"] as const;

/** Returns the key that pairs a call of one of `NAMING_TOOLS` with the working directory that its hook recorded. */
export function findDirectoryRecordKey(toolName: unknown, args: unknown): string | undefined {
  const tool = NAMING_TOOLS.find((name) => String(toolName).endsWith(name));
  const { name, text } = Object(args);
  return tool && JSON.stringify([tool, name ?? text]);
}
