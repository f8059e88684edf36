import { getContentText, type TranscriptFormat, type TranscriptMessage } from "../transcript_format.ts";

/** Older versions write `user_message` and `agent_message` events instead of items. */
const ROLES_BY_TYPE: ReadonlyMap<unknown, TranscriptMessage["role"]> = new Map([
  ["UserMessage", "user"],
  ["AgentMessage", "assistant"],
  ["user_message", "user"],
  ["agent_message", "assistant"],
]);

interface CodexRecord {
  readonly type?: string;
  readonly payload?: {
    readonly type?: string;
    readonly message?: unknown;
    readonly num_turns?: number;
    readonly item?: { readonly type?: string; readonly content?: unknown };
  };
}

export const codexFormat: TranscriptFormat<CodexRecord> = {
  directory: "sessions",
  parseMessages(records) {
    const messages: TranscriptMessage[] = [];
    // A `response_item` with the role `user` may be injected context, so only events are read.
    for (const { payload } of records.filter(({ type }) => type === "event_msg")) {
      const item = payload?.type === "item_completed" ? payload.item : { ...payload, content: payload?.message };
      const role = ROLES_BY_TYPE.get(item?.type);
      if (role) messages.push({ role, text: getContentText(item?.content) });
      if (payload?.type === "thread_rolled_back" && payload.num_turns) {
        const promptIndexes = messages.flatMap(({ role }, index) => role === "user" ? [index] : []);
        messages.length = promptIndexes.at(-payload.num_turns) ?? 0;
      }
    }
    return messages;
  },
};
