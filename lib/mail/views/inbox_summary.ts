/** Summarizes a chat's inbox. Separate from the wake modules so that hooks load less code. */
import type { StoreReader } from "../../kv/types.ts";
import type { Chat } from "../model/chat.ts";
import type { Counters } from "../model/counters.ts";
import { getChatName } from "../model/ids.ts";
import { countReadyJobs } from "../storage/queues.ts";

/** The only data that a wake or hook may output. It contains no peer-controlled text. */
export interface InboxSummary {
  readonly name: string;
  readonly unread: number;
  readonly owed: number;
  readonly newest: number;
  /** Number of jobs that the chat can claim, capped at one page. Absent if there are none. */
  readonly jobs?: number;
}

export async function buildInboxSummary(
  reader: StoreReader,
  chat: Chat,
  { unread, owed, newest, claimed }: Counters,
): Promise<InboxSummary> {
  return {
    name: getChatName(chat.id),
    unread,
    owed,
    newest,
    jobs: claimed ? undefined : await countReadyJobs(reader, chat),
  };
}
