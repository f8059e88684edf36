/** Collects a chat's conversation and uncommitted changes on this machine. No path from the mailbox is read unverified. */
import { findLatestTranscript, type TranscriptLocation } from "../../clients/hooks/transcript_records.ts";
import { createConversationExcerpt, shortenText } from "../../clients/transcripts/conversation.ts";
import { readOpencodeMessages } from "../../clients/transcripts/opencode_database.ts";
import { createTranscriptError, readTranscriptFile } from "../../clients/transcripts/transcript_file.ts";
import { createDiff } from "../../data/files/diff.ts";
import { type EncodedFile, encodeFile } from "../../data/source.ts";
import { MAX_DATA_BYTES } from "../../limits.ts";
import type { HandoffSource } from "../../mail/commands/handoff/handoff_source.ts";
import { wrapInCodeFence } from "../../tools/text/common.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { quoteString } from "../../util/format.ts";
import { findBranch, findRealPath, findRepository } from "../../util/git_repository.ts";
import { requireStateDirectory } from "../mailbox_location.ts";

/** Leaves room for `conversation.md` and `mail.md` within a message's size limit. */
const MAX_DIFF_BYTES = MAX_DATA_BYTES - 2 * 2 ** 20;
const MAX_QUOTED_PROMPT_CHARS = 2_000;
const OPENCODE_SESSION_PREFIX = "ses_";

export interface ChatStateOptions {
  readonly source: HandoffSource;
  /** The ids of the chat's conversations, oldest first. */
  readonly conversations: readonly string[];
  readonly exchangeCount: number;
  readonly workingDirectory: string;
  readonly env: Environment;
}

export interface ChatState {
  /** Absent if the chat has no directory, like one that connects over HTTP. */
  readonly directory?: string;
  readonly files: EncodedFile[];
  /** The sentences that describe `files`, or state why one is missing. */
  readonly notes: string[];
  /** The text for the recipient: `notes` and the last prompt. */
  readonly description: string;
}

interface StatePart {
  readonly file?: EncodedFile;
  readonly note: string;
  readonly lastPrompt?: string;
}

export async function collectChatState(options: ChatStateOptions): Promise<ChatState> {
  const transcript = findLatestTranscript(requireStateDirectory(options.env), options.conversations);
  const directory = resolveChatDirectory(options, transcript);
  const parts = [await readConversation(options, transcript), await readChanges(directory, options.env)];
  const [{ lastPrompt }, notes] = [parts[0], parts.map(({ note }) => note)];
  const quote = lastPrompt &&
    `The last prompt in its conversation:\n${wrapInCodeFence(shortenText(lastPrompt, MAX_QUOTED_PROMPT_CHARS))}`;
  const description = [quote, ...notes].filter(Boolean).join("\n");
  return { directory, files: parts.flatMap(({ file }) => file ?? []), notes, description };
}

/**
 * Any client of the mailbox can store a `cwd`. It is used only if it is in the checkout that the chat's hook reported
 * on this machine or, without such a report, in the checkout in which the user runs the command.
 */
function resolveChatDirectory(
  { source: { address, cwd }, workingDirectory, env }: ChatStateOptions,
  transcript: TranscriptLocation | undefined,
): string | undefined {
  const findRoot = (path: string | undefined): string | undefined =>
    path && (findRepository(path, getHomeDirectory(env))?.root ?? findRealPath(path));
  const hookDirectory = transcript?.directory && findRealPath(transcript.directory);
  if (cwd === undefined) return hookDirectory;
  if (findRoot(cwd) === findRoot(hookDirectory ?? workingDirectory)) return findRealPath(cwd);
  if (hookDirectory) return hookDirectory;
  throw new AppError(
    "forbidden_path",
    `Nothing was sent: no hook on this machine has reported the directory of "${address}". ` +
      `Run this command on that chat's machine, in ${quoteString(cwd)}.`,
  );
}

async function readConversation(
  { conversations, exchangeCount, env }: ChatStateOptions,
  transcript: TranscriptLocation | undefined,
): Promise<StatePart> {
  if (exchangeCount === 0) return { note: "Its conversation is not attached." };
  try {
    const opencodeId = conversations.at(-1)?.startsWith(OPENCODE_SESSION_PREFIX) && conversations.at(-1);
    if (opencodeId) return createConversationExcerpt(readOpencodeMessages(opencodeId, env), exchangeCount);
    if (!transcript) throw createTranscriptError("no hook on this machine has named its transcript");
    return createConversationExcerpt((await readTranscriptFile(transcript)).messages, exchangeCount);
  } catch (error) {
    const { code, message } = toAppError(error);
    if (code !== "no_transcript") throw error;
    return { note: message };
  }
}

async function readChanges(directory: string | undefined, env: Environment): Promise<StatePart> {
  if (!directory) return { note: "No diff is attached, because that chat has no recorded directory." };
  const home = getHomeDirectory(env);
  const [repository, branch] = [findRepository(directory, home), findBranch(directory, home)];
  const location = `It worked in ${quoteString(directory)}${branch ? `, on the branch ${quoteString(branch)}` : ""}.`;
  if (!repository) return { note: `${location} That is in no git repository, so no diff is attached.` };
  try {
    const { bytes, note = "" } = await createDiff(repository.root, undefined, env, MAX_DIFF_BYTES);
    return {
      file: encodeFile({ name: "changes.diff", bytes }),
      note: `${location} changes.diff has its uncommitted changes, which are already in that checkout. ${note}`.trim(),
    };
  } catch (error) {
    const { code, message } = toAppError(error);
    if (code === "internal") throw error;
    if (code !== "no_changes") return { note: `${location} Its uncommitted changes are not attached: ${message}` };
    // The hint about the argument `diff` does not apply to a handoff.
    return { note: `${location} ${message.replace(/ For committed ones[^.]*\./, "")}` };
  }
}
