import { getContentText, removeElements, type TranscriptFormat, type TranscriptMessage } from "../transcript_format.ts";

const INJECTED_TAG_NAMES = [
  ...["system-reminder", "task-notification", "ide_selection", "ide_opened_file"],
  ...["local-command-stdout", "local-command-stderr", "local-command-caveat", "bash-stdout", "bash-stderr"],
];

interface ClaudeCodeRecord {
  readonly type?: string;
  readonly parentUuid?: string | null;
  readonly isSidechain?: boolean;
  readonly isMeta?: boolean;
  readonly isCompactSummary?: boolean;
  readonly isApiErrorMessage?: boolean;
  readonly message?: { readonly content?: unknown };
  /** A prompt that the user typed during a turn is an attachment of the type `queued_command`. */
  readonly attachment?: { readonly type?: string; readonly commandMode?: string; readonly prompt?: unknown };
}

export const claudeCodeFormat: TranscriptFormat<ClaudeCodeRecord> = {
  directory: "projects",
  parseMessages(records) {
    const messages: (TranscriptMessage & Pick<ClaudeCodeRecord, "parentUuid">)[] = [];
    for (const record of records) {
      const { type, parentUuid, message } = record;
      if (record.isSidechain || record.isMeta || record.isCompactSummary || record.isApiErrorMessage) continue;
      if (type === "assistant") messages.push({ role: "assistant", text: getContentText(message?.content) });
      const text = getPromptText(record);
      if (!text) continue;
      // After a rewind, the next prompt has the same parent as the first discarded prompt.
      const rewindIndex = parentUuid ? messages.findIndex((earlier) => earlier.parentUuid === parentUuid) : -1;
      if (rewindIndex >= 0) messages.length = rewindIndex;
      messages.push({ role: "user", text, parentUuid });
    }
    return messages;
  },
};

function getPromptText({ type, message, attachment }: ClaudeCodeRecord): string {
  const isQueuedPrompt = attachment?.type === "queued_command" && attachment.commandMode === "prompt";
  const content = isQueuedPrompt ? attachment.prompt : type === "user" ? message?.content : undefined;
  const blocks = Array.isArray(content) ? content : [{ text: content }];
  if (blocks.some((block) => block?.type === "tool_result")) return "";
  return blocks.map((block) => removeElements(getContentText([block]), INJECTED_TAG_NAMES)).join("\n").trim();
}
