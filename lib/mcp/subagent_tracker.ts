import type { ToolCall } from "../clients/client_adapter.ts";
import { attachTool } from "../tools/mail/attach.ts";
import type { Tool } from "../tools/tool.ts";

/** Bounds the map, because a call that the user denies is reported by the hook but never made. */
const MAX_TRACKED_CALLS = 200;
const MAX_ID_CHARS = 200;

/**
 * Maps tool calls to sub-agents. Claude Code's sub-agents share their parent's connection, and their calls carry no
 * sub-agent id. The `PreToolUse` hook reports that id, with the call id, through `attachTool`.
 */
export class SubagentTracker {
  readonly #subagentIdsByCall = new Map<unknown, string>();

  /** Returns the sub-agent id that was reported for a call. If `tool` is `attachTool`, records the report instead. */
  resolveSubagentId(tool: Tool, { arguments: { call, agent } = {}, _meta }: ToolCall): string | undefined {
    if (tool !== attachTool) return this.#subagentIdsByCall.get(_meta?.["claudecode/toolUseId"]);
    if (typeof call !== "string" || typeof agent !== "string") return undefined;
    this.#subagentIdsByCall.set(call.slice(0, MAX_ID_CHARS), agent.slice(0, MAX_ID_CHARS));
    if (this.#subagentIdsByCall.size > MAX_TRACKED_CALLS) {
      this.#subagentIdsByCall.delete(this.#subagentIdsByCall.keys().next().value);
    }
  }
}
