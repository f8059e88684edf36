/** Stores the files that each running chat edits. The record expires with the session and is not exported. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { createFieldMapper } from "../../util/field_mapper.ts";
import type { Chat } from "../model/chat.ts";
import {
  type ChatEdits,
  dropExpiredFiles,
  evictOldestFiles,
  type TrackedFile,
  type WorktreeEdits,
} from "../model/edits/chat_edits.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";
import { createRecordCodec, type RecordCodec } from "./record_codec.ts";

export const editsCodec: RecordCodec<ChatEdits> = createRecordCodec<ChatEdits>({
  sessionId: "holder",
  worktrees: [
    "areas",
    createFieldMapper<WorktreeEdits>({
      fingerprints: "marks",
      files: ["files", createFieldMapper<TrackedFile>({ reportedConflicts: "told" })],
    }),
  ],
});

export async function getEdits(
  reader: StoreReader,
  { now }: Mailbox,
  chat: Chat,
  sessionId = chat.session?.id,
): Promise<ChatEdits> {
  const edits = await editsCodec.get(reader, keys.chatEdits(chat));
  return edits && edits.sessionId === sessionId
    ? dropExpiredFiles(edits, now())
    : { chat: chat.id, sessionId, worktrees: [] };
}

export function saveEdits(tx: Transaction, chat: Chat, edits: ChatEdits): void {
  evictOldestFiles(edits);
  if (edits.worktrees.length > 0) editsCodec.set(tx, keys.chatEdits(chat), edits);
  else tx.delete(keys.chatEdits(chat));
}
