import type { RecordKind } from "./kind.ts";
import { chatRecordKind } from "./kinds/chats.ts";
import { messageRecordKind } from "./kinds/messages.ts";
import { moveRecordKind, projectRecordKind } from "./kinds/projects.ts";
import { idempotencyRecordKind } from "./kinds/idempotency_records.ts";
import { runRecordKind } from "./kinds/run_records.ts";
import { tokenRecordKind } from "./kinds/tokens.ts";

/** All record kinds in export order, keyed by the plural of their line `type`. */
export const RECORD_KINDS = {
  projects: projectRecordKind,
  moves: moveRecordKind,
  chats: chatRecordKind,
  tokens: tokenRecordKind,
  messages: messageRecordKind,
  send_keys: idempotencyRecordKind,
  runs: runRecordKind,
} as const;

export type KindName = keyof typeof RECORD_KINDS;

export function listRecordKinds(): [KindName, RecordKind<{ type: string }, unknown>][] {
  return Object.entries(RECORD_KINDS) as unknown as [KindName, RecordKind<{ type: string }, unknown>][];
}
