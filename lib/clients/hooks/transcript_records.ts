/**
 * The transcript paths that hooks have reported. The records are private local files and never enter the mailbox, so
 * that access to a mailbox can neither reveal a path nor select a file to read.
 */
import { isAbsolute } from "node:path";
import { type CallContext, findRunIdentity } from "../../mail/model/call_context.ts";
import type { HookEvent } from "../../mail/model/hook_event.ts";
import { readOptionalFile } from "../../util/private_file.ts";
import type { ClientAdapter, HookInput } from "../client_adapter.ts";

/** Claude Code and Gemini CLI delete a transcript after this time. */
const RECORD_TTL_MS = 30 * 24 * 60 * 60_000;
/** Keeps a record's file name below the file system's limit of 255 bytes. */
const MAX_ENCODED_KEY_CHARS = 200;
/** The hooks around a tool call can run in a sub-agent, or in a shell that hides the client process. */
const RECORDED_EVENTS: readonly HookEvent["event"][] = ["start", "prompt", "stop", "failure"];

export interface TranscriptLocation {
  /** The `ClientAdapter.id` of the client that writes the transcript. */
  readonly client: string;
  /** The absolute path that the client's hook named. The file may not exist. */
  readonly path: string;
  /** The client's settings directory in that hook's environment, which a server or a terminal may not share. */
  readonly settingsDirectory?: string;
  /** The client's working directory, as that hook reported it. */
  readonly directory?: string;
  /** The timestamp of that hook. */
  readonly at: number;
}

interface TranscriptRecord extends TranscriptLocation {
  /** The full key, of which the file name may have only a suffix. */
  readonly key: string;
}

/** Records the transcript path in a hook's `input`, by conversation and by client process. */
export function recordTranscript(
  stateDirectory: string,
  { id: client, hooks }: ClientAdapter,
  input: HookInput,
  { event, conversation, clientProcess }: HookEvent,
  settingsDirectory?: string,
): void {
  const processKeys = clientProcess === undefined ? [] : [`process ${clientProcess}`];
  // A client process that starts or ends a conversation must not keep the record of the previous one.
  if (event === "start" || event === "end") {
    for (const key of processKeys) removeRecord(getRecordPath(stateDirectory, key));
  }
  const path = hooks?.getTranscriptPath ? hooks.getTranscriptPath(input, settingsDirectory) : input.transcript_path;
  if (!RECORDED_EVENTS.includes(event) || typeof path !== "string" || !isAbsolute(path)) return;
  Deno.mkdirSync(getRecordDirectory(stateDirectory), { recursive: true, mode: 0o700 });
  if (event === "start") removeExpiredRecords(stateDirectory);
  const directory = typeof input.cwd === "string" && isAbsolute(input.cwd) ? input.cwd : undefined;
  for (const key of [`conversation ${conversation}`, ...processKeys]) {
    const recordPath = getRecordPath(stateDirectory, key);
    const record: TranscriptRecord = { key, client, path, settingsDirectory, directory, at: Date.now() };
    // The rename is atomic, so a concurrent reader never sees a partial record.
    Deno.writeTextFileSync(`${recordPath}.${Deno.pid}`, JSON.stringify(record), { mode: 0o600 });
    Deno.renameSync(`${recordPath}.${Deno.pid}`, recordPath);
  }
}

/**
 * Finds the transcript of the conversation that makes a call on a stdio server. Returns `undefined` for an HTTP
 * session, an agent's run, a sub-agent and a connection that several conversations share.
 */
export function findCallerTranscript(stateDirectory: string, context: CallContext): TranscriptLocation | undefined {
  const { session, client: { processId, conversation, isShared, subagentId } } = context;
  if (session.kind !== "process" || findRunIdentity(context) || isShared || subagentId) return undefined;
  // The conversation id in a server's environment is stale after the conversation is cleared.
  if (processId !== undefined) return readRecord(stateDirectory, `process ${processId}`);
  return findLatestTranscript(stateDirectory, conversation === undefined ? [] : [conversation]);
}

/** Finds the transcript that a hook of any of `conversations` named last. */
export function findLatestTranscript(
  stateDirectory: string,
  conversations: readonly string[],
): TranscriptLocation | undefined {
  return conversations.flatMap((id) => readRecord(stateDirectory, `conversation ${id}`) ?? [])
    .sort((a, b) => a.at - b.at).at(-1);
}

function readRecord(stateDirectory: string, key: string): TranscriptLocation | undefined {
  const text = readOptionalFile(getRecordPath(stateDirectory, key));
  const record: TranscriptRecord | undefined = text && JSON.parse(text);
  return record?.key === key ? record : undefined;
}

function removeExpiredRecords(stateDirectory: string): void {
  const directory = getRecordDirectory(stateDirectory);
  for (const { name } of Deno.readDirSync(directory)) {
    const path = `${directory}/${name}`;
    removeRecord(path, () => Date.now() - Number(Deno.statSync(path).mtime) > RECORD_TTL_MS);
  }
}

/** Ignores a missing file, which a concurrent hook may have removed. */
function removeRecord(path: string, shouldRemove: () => boolean = () => true): void {
  try {
    if (shouldRemove()) Deno.removeSync(path);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

function getRecordDirectory(stateDirectory: string): string {
  return `${stateDirectory}/transcripts`;
}

function getRecordPath(stateDirectory: string, key: string): string {
  const encodedKey = encodeURIComponent(key.toWellFormed()).replaceAll("*", "%2A").slice(-MAX_ENCODED_KEY_CHARS);
  return `${getRecordDirectory(stateDirectory)}/${encodedKey}.json`;
}
