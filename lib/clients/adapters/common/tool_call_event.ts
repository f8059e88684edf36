import type { ToolCallEvent } from "../../run_events.ts";

/** Maps the name of each built-in tool of a client to its kind. */
export type ToolKinds = Readonly<Record<string, ToolCallEvent["kind"]>>;

/** Creates the event for a client whose file tools take `file_path`, `pattern` or `dir_path`, and whose shell `command`. */
export function createToolCallEvent(
  tool: string,
  args: Readonly<Record<string, unknown>> | undefined,
  kinds: ToolKinds,
  mailToolPrefix: string,
): ToolCallEvent {
  if (!Object.hasOwn(kinds, tool)) {
    return { type: "tool_call", tool, kind: tool.startsWith(mailToolPrefix) ? "mail" : "other" };
  }
  const target = [args?.file_path, args?.pattern, args?.dir_path, args?.command].find((value) =>
    typeof value === "string"
  );
  return { type: "tool_call", tool, kind: kinds[tool], target };
}
