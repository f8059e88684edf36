/** Reads the caller's own conversation for a send with `context`. */
import { type CallContext, findRunIdentity, MAIN_AGENT_ID } from "../../mail/model/call_context.ts";
import { type Environment, getHomeDirectory, getStateDirectory } from "../../util/environment.ts";
import { claudeCodeAdapter } from "../adapters/claude_code/client_adapter.ts";
import { opencodeAdapter } from "../adapters/opencode/client_adapter.ts";
import { findCallerTranscript, findLatestTranscript, type TranscriptLocation } from "../hooks/transcript_records.ts";
import { type ConversationExcerpt, createConversationExcerpt } from "./conversation.ts";
import { createTranscriptError, readTranscriptFile } from "./transcript_file.ts";
import type { TranscriptMessage } from "./transcript_format.ts";

/** The caller of a tool on a stdio server. */
export interface ToolCaller {
  readonly context: CallContext;
  /** The conversation id that a shared server's client sent with the call. */
  readonly conversation?: unknown;
}

/** Throws `no_transcript` unless a transcript is known to be that of `caller`. */
export async function readToolCallerConversation(
  caller: ToolCaller,
  exchangeCount: number,
  env: Environment,
): Promise<ConversationExcerpt> {
  return createConversationExcerpt(await readCallerMessages(caller, env), exchangeCount);
}

/** Reads the conversation of the Codex thread `threadId`, for a command in that thread's shell. */
export async function readCodexThreadConversation(
  threadId: string,
  exchangeCount: number,
  env: Environment,
): Promise<ConversationExcerpt> {
  const messages = await readRecordedMessages(env, (stateDirectory) => {
    const location = findLatestTranscript(stateDirectory, [threadId]);
    return location?.client === "codex" ? location : undefined;
  });
  return createConversationExcerpt(messages, exchangeCount);
}

async function readCallerMessages(
  { context, conversation }: ToolCaller,
  env: Environment,
): Promise<readonly TranscriptMessage[]> {
  const { name = "", subagentId, isShared } = context.client;
  if (findRunIdentity(context)) throw createTranscriptError("an agent's run has no transcript");
  if (subagentId) throw createTranscriptError("a sub-agent has no transcript of its own");
  if (opencodeAdapter.mcpName.test(name) && typeof conversation === "string") {
    return (await import("./opencode_database.ts")).readOpencodeMessages(conversation, env);
  }
  if (isShared) throw createTranscriptError("several conversations share this server, and the call identifies none");
  if (claudeCodeAdapter.mcpName.test(name) && subagentId !== MAIN_AGENT_ID) {
    throw createTranscriptError(
      'no hook reported whether a sub-agent made this call. "mcpmessage setup" adds the hook',
    );
  }
  return await readRecordedMessages(env, (stateDirectory) => findCallerTranscript(stateDirectory, context));
}

async function readRecordedMessages(
  env: Environment,
  findLocation: (stateDirectory: string) => TranscriptLocation | undefined,
): Promise<readonly TranscriptMessage[]> {
  const home = getHomeDirectory(env);
  const location = home && findLocation(getStateDirectory(home));
  if (!location) {
    throw createTranscriptError('no hook has named this chat\'s transcript. "mcpmessage doctor" checks the hooks');
  }
  const { messages, hasActiveSubagent } = await readTranscriptFile(location);
  if (hasActiveSubagent) throw createTranscriptError("a sub-agent is running, and may have made this call");
  return messages;
}
