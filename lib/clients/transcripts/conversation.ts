/** Formats the end of a conversation as the attachment `conversation.md`. */
import { type EncodedFile, encodeFile } from "../../data/source.ts";
import { wrapInCodeFence } from "../../tools/text/common.ts";
import { formatCount } from "../../util/format.ts";
import { isWakePrompt } from "../hooks/wake_prompts.ts";
import { createTranscriptError } from "./transcript_file.ts";
import type { TranscriptMessage } from "./transcript_format.ts";

export const MAX_CONVERSATION_CHARS = 100_000;
export const MAX_MESSAGE_CHARS = 20_000;
/** The allowance for a message's heading and fences, so that many short messages also reach the limit. */
const MESSAGE_OVERHEAD_CHARS = 30;

export interface ConversationExcerpt {
  readonly file: EncodedFile;
  /** A sentence that states how many exchanges `file` has, and what was omitted. */
  readonly note: string;
  readonly lastPrompt?: string;
}

/** An exchange is one prompt by the user and the assistant text up to the next. Throws if `transcript` has no text. */
export function createConversationExcerpt(
  transcript: readonly TranscriptMessage[],
  exchangeCount: number,
): ConversationExcerpt {
  const messages = transcript.map(({ role, text }) => ({ role, text: text.trim() }))
    .filter(({ role, text }) => text !== "" && !(role === "user" && isWakePrompt(text)));
  if (messages.length === 0) {
    throw createTranscriptError("its transcript has no user or assistant text in a known format");
  }
  const promptIndexes = messages.flatMap(({ role }, index) => role === "user" ? [index] : []);
  const requested = messages.slice(promptIndexes.at(-exchangeCount) ?? 0);
  const selected = selectMessages(requested.map(({ role, text }) => ({ role, text: shortenText(text) })));
  const prompts = selected.filter(({ role }) => role === "user");
  const isShortened = selected.length < requested.length ||
    requested.some(({ text }) => text.length > MAX_MESSAGE_CHARS);
  const summary = `the last ${formatCount(Math.max(1, prompts.length), "exchange")}` +
    (isShortened ? ", shortened to the size limit" : "");
  // Fences prevent a message from imitating the heading of another role.
  const text = [
    `# Conversation\n\nThis is ${summary}, oldest first, without tool calls and tool results.`,
    ...selected.map(({ role, text }) => `## ${role === "user" ? "User" : "Assistant"}\n\n${wrapInCodeFence(text)}`),
  ].join("\n\n");
  return {
    file: encodeFile({ name: "conversation.md", bytes: new TextEncoder().encode(`${text}\n`) }),
    note: `conversation.md has ${summary}.`,
    lastPrompt: prompts.at(-1)?.text,
  };
}

/** Returns the newest messages that fit `MAX_CONVERSATION_CHARS`, always including the last prompt. */
function selectMessages(messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  const lastPrompt = messages.findLast(({ role }) => role === "user");
  let remainingChars = MAX_CONVERSATION_CHARS - (lastPrompt?.text.length ?? 0);
  return messages.toReversed().filter((message) =>
    message === lastPrompt || (remainingChars -= message.text.length + MESSAGE_OVERHEAD_CHARS) >= 0
  ).reverse();
}

/** Keeps both ends of a text that exceeds `maxChars`, because an instruction can precede or follow pasted content. */
export function shortenText(text: string, maxChars: number = MAX_MESSAGE_CHARS): string {
  if (text.length <= maxChars) return text;
  const [start, end] = [text.slice(0, maxChars / 2), text.slice(-maxChars / 2)];
  return `${start}\n[${text.length - maxChars} characters omitted]\n${end}`.toWellFormed();
}
