import type { ChatView } from "../../mail/commands/chats/list_chats.ts";
import { formatBlockedState } from "../../mail/model/chat_activity.ts";
import { formatPause } from "../../mail/model/agent_pause.ts";
import type { DeclareEditsResult } from "../../mail/views/edit_summary.ts";
import { formatDuration, quoteString } from "../../util/format.ts";

export function formatChatLine(chat: ChatView): string {
  const { name, groups, cwd, branch, description, agent, ...files } = chat;
  const details = [
    ...agent
      ? [
        agent.paused ? formatPause(agent.paused, Date.now()) : "starts on demand",
        agent.edits ? "may edit" : "read-only",
      ]
      : formatChatActivity(chat),
    groups.map((group) => `${name.slice(0, name.indexOf("/") + 1)}#${group}`).join(" "),
    cwd && !agent && `in ${quoteString(cwd)}`,
    branch && !agent && `branch ${quoteString(branch)}`,
    description && quoteString(description),
    files.editing && `editing ${formatPaths(files.editing)}`,
    files.overlaps && `overlaps your ${formatPaths(files.overlaps)}`,
  ];
  return `${name}: ${details.filter(Boolean).join(", ")}`;
}

function formatChatActivity({ status, activity, activity_since, api_error, last_seen, wakes }: ChatView): string[] {
  if (!last_seen) return [];
  const state = api_error ? formatBlockedState(api_error) : activity ?? status;
  const duration = formatDuration(Date.now() - Date.parse(activity_since ?? last_seen));
  const text = state === "active" || state === "busy" ? state : `${state} for ${duration}`;
  return status === "inactive" || api_error ? [text] : [text, wakes ? "wakes" : "does not wake"];
}

export function formatOverlapLines({ overlaps = [] }: DeclareEditsResult): string {
  return overlaps.map((overlap) => `\n${overlap.chat} is also changing ${formatPaths(overlap.paths)}.`).join("");
}

function formatPaths(paths: readonly string[]): string {
  return paths.map(quoteString).join(" ");
}
