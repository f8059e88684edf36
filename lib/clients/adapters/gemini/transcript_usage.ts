/** Reads the tokens of a run that has no response log from Gemini CLI's transcript. */
import { join } from "node:path";
import type { RunOptions } from "../../run_adapter.ts";
import type { UsageEvent } from "../../run_events.ts";
import { listGlobMatches } from "../common/toolchain.ts";
import { readTranscriptRecords } from "../common/transcript.ts";

/** A transcript's name ends with this many characters of its session id. */
const ID_PREFIX_LENGTH = 8;

interface MessageRecord {
  readonly id?: string;
  readonly timestamp?: string;
  readonly tokens?: { readonly total?: number } | null;
}

/** Counts the responses since `startedAt`, in epoch milliseconds. */
export function readGeminiTranscriptUsage(run: RunOptions, conversationId: string, startedAt: number): UsageEvent {
  const glob = `tmp/*/chats/session-*-${conversationId.slice(0, ID_PREFIX_LENGTH)}.jsonl`;
  const messages = [run.settingsDirectory, join(run.conversationDirectory, ".gemini")]
    .flatMap((directory) => listGlobMatches(directory, [glob]))
    .flatMap((path) => readTranscriptRecords<MessageRecord>(path, '"tokens"'))
    .filter(({ timestamp = "", tokens }) => tokens && Date.parse(timestamp) >= startedAt);
  // Each update of a message appends another record with its id.
  const tokensById = new Map(messages.map(({ id, tokens }) => [id, tokens?.total ?? 0]));
  const tokens = tokensById.values().reduce((sum, count) => sum + count, 0);
  return { type: "usage", scope: "run", tokens };
}
