/** Reads one conversation from opencode's SQLite database, which also has credentials and is never read in full. */
import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { createTranscriptError } from "./transcript_file.ts";
import type { TranscriptMessage } from "./transcript_format.ts";

const MAX_TEXT_PARTS = 2_000;

/** A `synthetic` part is injected context, such as a referenced file. A `summary` message is a compaction's result. */
const VERSION_1_QUERY = `
  SELECT message.data ->> 'role' AS role, part.data ->> 'text' AS text
  FROM message JOIN part ON part.message_id = message.id
  WHERE message.session_id = ? AND role IN ('user', 'assistant') AND json_type(message.data, '$.summary') IS NOT 'true'
    AND part.data ->> 'type' = 'text' AND json_type(part.data, '$.text') = 'text'
    AND part.data ->> 'synthetic' IS NOT 1 AND part.data ->> 'ignored' IS NOT 1
  ORDER BY message.time_created DESC, message.id DESC, part.id DESC LIMIT ${MAX_TEXT_PARTS}`;

/** A user message has its text in `text`, and an assistant message has parts in `content`. */
const VERSION_2_QUERY = `
  SELECT message.type AS role, coalesce(part.value ->> 'text', message.data ->> 'text') AS text
  FROM session_message AS message LEFT JOIN json_each(message.data, '$.content') AS part
  WHERE message.session_id = ? AND text IS NOT NULL
    AND (role = 'user' OR (role = 'assistant' AND part.value ->> 'type' = 'text'))
  ORDER BY message.seq DESC, part.key DESC LIMIT ${MAX_TEXT_PARTS}`;

/** By the table that each query needs. An upgraded database may have both, and only the newer one is current. */
const QUERIES_BY_TABLE = { session_message: VERSION_2_QUERY, message: VERSION_1_QUERY } as const;

/** Returns the text messages of the session `sessionId`, oldest first. */
export function readOpencodeMessages(sessionId: string, env: Environment): TranscriptMessage[] {
  const path = `${env.XDG_DATA_HOME || `${getHomeDirectory(env)}/.local/share`}/opencode/opencode.db`;
  if (!existsSync(path)) throw createTranscriptError(`opencode's database ${path} does not exist`);
  try {
    using database = new DatabaseSync(path, { readOnly: true });
    const tableQuery = database.prepare("SELECT 1 FROM sqlite_master WHERE name = ?");
    const rows = Object.entries(QUERIES_BY_TABLE).filter(([table]) => tableQuery.get(table))
      .map(([, query]) => database.prepare(query).all(sessionId)).find(({ length }) => length > 0) ?? [];
    return rows.reverse()
      .map(({ role, text }) => ({ role: role === "user" ? "user" : "assistant", text: String(text) }));
  } catch (error) {
    throw createTranscriptError("opencode's database is unreadable or has an unknown format", error);
  }
}
