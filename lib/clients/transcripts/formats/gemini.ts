import { getContentText, removeElements, type TranscriptFormat, type TranscriptMessage } from "../transcript_format.ts";

const INJECTED_TAG_NAMES = ["session_context", "hook_context", "state_snapshot"];
/** Gemini CLI records the output of the user's `!command` as a prompt with this prefix. */
const SHELL_OUTPUT_PREFIX = "I ran the following shell command:";

interface GeminiRecord {
  readonly id?: string;
  readonly type?: string;
  readonly content?: unknown;
  /** The prompt as the user typed it, if `content` also has the files that the prompt references. */
  readonly displayContent?: unknown;
  readonly $rewindTo?: string;
}

export const geminiFormat: TranscriptFormat<GeminiRecord> = {
  directory: "tmp",
  // `$patch` records are ignored: they also remove the messages of a failed turn and those that compression replaces.
  parseMessages(records) {
    // Each update of a message appends another record with its id.
    const messagesById = new Map<string | undefined, TranscriptMessage>();
    for (const record of records) {
      const { id, type, content, $rewindTo } = record;
      if (type === "user") messagesById.set(id, { role: "user", text: getPromptText(record) });
      if (type === "gemini") messagesById.set(id, { role: "assistant", text: getContentText(content) });
      if ($rewindTo === undefined) continue;
      const ids = [...messagesById.keys()];
      for (const discardedId of ids.slice(Math.max(0, ids.indexOf($rewindTo)))) messagesById.delete(discardedId);
    }
    return [...messagesById.values()];
  },
};

function getPromptText({ content, displayContent = content }: GeminiRecord): string {
  if (Array.isArray(content) && content.some((part) => part?.functionResponse)) return "";
  const [text] = getContentText(displayContent).split("--- Content from referenced files ---");
  return text.startsWith(SHELL_OUTPUT_PREFIX) ? "" : removeElements(text, INJECTED_TAG_NAMES);
}
