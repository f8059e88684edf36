/** One text message of a conversation. */
export interface TranscriptMessage {
  readonly role: "user" | "assistant";
  readonly text: string;
}

/** The JSON Lines transcript of one client. No client documents its format, so every field may be absent. */
export interface TranscriptFormat<TranscriptRecord = never> {
  /** The subdirectory of the client's settings directory that contains its transcripts. */
  readonly directory: string;
  /** Returns the user and assistant text in `records`, oldest first, without tool calls and tool results. */
  parseMessages(records: readonly TranscriptRecord[]): TranscriptMessage[];
  /** For a client whose sub-agents' calls are indistinguishable from its own: whether a sub-agent is running. */
  hasActiveSubagent?(records: readonly TranscriptRecord[]): boolean;
}

/** Returns `content` if it is a string. Otherwise joins its text parts, except for the model's reasoning. */
export function getContentText(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.filter((part) => typeof part?.text === "string" && !part.thought).map(({ text }) => text).join("\n");
}

/** Removes the elements with one of `tagNames`, in which a client wraps injected context or a command's output. */
export function removeElements(text: string, tagNames: readonly string[]): string {
  // The match extends to the last closing tag, because the wrapped output can itself contain that tag.
  return text.replace(new RegExp(`<(${tagNames.join("|")})>(?:[^]*</\\1>|[^]*)`, "g"), "");
}
