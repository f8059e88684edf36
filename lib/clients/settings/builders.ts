/** Builders for the settings structures that several clients share. */
import {
  type ApprovalCategory,
  type ClientSetting,
  type HookAdapter,
  type InstallationConfig,
  SERVER_NAME,
} from "../client_adapter.ts";
import { HOOK_TIMEOUT_SECONDS, HOOK_TOOL_NAME } from "../hooks/common_protocol.ts";

export function createServerSetting(
  file: string,
  { server }: InstallationConfig,
  table = "mcpServers",
  extraFields = {},
): ClientSetting {
  const [command, ...args] = server;
  return { file, purpose: "server", keyPath: [table, SERVER_NAME], value: { ...extraFields, command, args } };
}

/** Creates a hook that calls the running server. The client substitutes each `${field}` in `input` from the event. */
export function createServerHook(client: string, event: string, input = {}): object {
  return {
    type: "mcp_tool",
    server: SERVER_NAME,
    tool: HOOK_TOOL_NAME,
    input: { client, hook_event_name: event, ...input },
    timeout: HOOK_TIMEOUT_SECONDS,
  };
}

/** Creates a `PreToolUse` hook that calls the running server with only `fields` of the tool's input. */
export function createServerEditHook(client: string, ...fields: string[]): object {
  const tool_input = Object.fromEntries(fields.map((field) => [field, `\${tool_input.${field}}`]));
  return createServerHook(client, "PreToolUse", { session_id: "${session_id}", cwd: "${cwd}", tool_input });
}

/** Creates one hook list setting for each event in `events`. */
export function createHookSettings(
  file: string,
  { events }: Pick<HookAdapter, "events">,
  items: (event: string) => unknown[],
): ClientSetting[] {
  return Object.keys(events).map((event) => ({
    file,
    purpose: "hooks",
    keyPath: ["hooks", event],
    value: items(event),
  }));
}

/** Creates the settings that add each tool name, with `prefix`, to the list of approved tools at `keyPath`. */
export function createApprovalSettings(
  file: string,
  keyPath: string[],
  prefix: string,
  { tools }: InstallationConfig,
): ClientSetting[] {
  return listApprovalEntries(tools).map(([purpose, names]) => ({
    file,
    purpose,
    keyPath,
    value: names.map((name) => prefix + name),
  }));
}

export function listApprovalEntries(
  { reading, sending }: InstallationConfig["tools"],
): [ApprovalCategory, readonly string[]][] {
  return [["reading", reading], ["sending", sending]];
}
